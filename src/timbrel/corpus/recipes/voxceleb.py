"""VoxCeleb 1 and 2: `wav/id10001/<video>/00001.wav`, or `aac/id00012/<video>/00001.m4a`."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names

NAME = r"(?P<speaker>id\d{5})/(?P<session>[^/]+)/\d{5}"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    return parse_names(files, NAME)


RECIPE = Recipe(
    CorpusInfo(
        "VoxCeleb",
        licence="Its publisher's terms apply, and the videos' owners keep their copyright.",
        citation="Nagrani, Chung and Zisserman (2017). VoxCeleb: a large-scale speaker identification "
        "dataset. Interspeech.",
    ),
    read,
    yields_to_tables=True,
)
