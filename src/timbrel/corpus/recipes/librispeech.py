"""LibriSpeech: `test-clean/2094/142345/2094-142345-0007.flac` is reader, chapter, utterance."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names, with_traits

# The published subsets have different readers, so they cannot serve as a split for speaker identification.
NAME = r"(?P<speaker>\d+)/(?P<session>\d+)/(?P=speaker)-(?P=session)-\d+"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = parse_names(files, NAME)
    return None if rows is None else with_traits(rows, language="English")


RECIPE = Recipe(
    CorpusInfo(
        "LibriSpeech",
        licence="CC BY 4.0.",
        citation="Panayotov, Chen, Povey and Khudanpur (2015). LibriSpeech: an ASR corpus based on public "
        "domain audio books. ICASSP.",
    ),
    read,
    yields_to_tables=True,
)
