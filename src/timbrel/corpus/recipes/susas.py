"""SUSAS: `speech/simulated/<speaker>/<style>/<word><n>.sph`, and `speech/actual/<task>/...` likewise."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names

# The speaking style is used as the emotion, and the word as the sentence.
NAME = r"(?i:simulated|actual/[^/]+)/(?P<speaker>[^/]+)/(?P<emotion>[^/]+)/(?P<sentence>[A-Za-z]+)\w*"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    return parse_names([file for file in files if file.lower().endswith(".sph")], NAME)


RECIPE = Recipe(
    CorpusInfo(
        "SUSAS",
        licence="Licensed by its publisher: your agreement applies.",
        citation="Hansen and Bou-Ghazale (1997). Getting started with SUSAS: a speech under simulated and "
        "actual stress database. Eurospeech.",
    ),
    read,
)
