"""The Berlin Database of Emotional Speech: `wav/03a01Fa.wav` is speaker, sentence, emotion, take."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names

# German initials: A is Angst and F is Freude.
EMOTIONS = {
    "W": "angry",
    "L": "bored",
    "E": "disgusted",
    "A": "fearful",
    "F": "happy",
    "T": "sad",
    "N": "neutral",
}
NAME = r"(?P<speaker>\d\d)(?P<sentence>[ab]\d\d)(?P<emotion>[WLEAFTN])[a-z]"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = parse_names(files, NAME)
    return None if rows is None else rows.replace({"emotion": EMOTIONS})


RECIPE = Recipe(
    CorpusInfo(
        "EmoDB",
        licence="CC BY 4.0 on Zenodo; CC0 as published by audEERING.",
        citation="Burkhardt, Paeschke, Rolfes, Sendlmeier and Weiss (2005). "
        "A database of German emotional speech. Interspeech.",
    ),
    read,
    test_sentences=("b01", "b02", "b03", "b09", "b10"),
)
