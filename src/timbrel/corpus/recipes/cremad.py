"""CREMA-D: `AudioWAV/1001_DFA_ANG_XX.wav` is actor, sentence, emotion, level."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names

RESPELT = {"1040_ITH_SAD_XX": "1040_ITH_SAD_X"}  # the list of names, and the published file
NAME = r"(?P<speaker>\d{4})_(?P<sentence>[A-Z]{3})_(?P<emotion>ANG|DIS|FEA|HAP|NEU|SAD)_(?:LO|MD|HI|XX?)"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    # The official repository holds every clip again under AudioMP3.
    return parse_names([file for file in files if "AudioWAV/" in file] or files, NAME)


RECIPE = Recipe(
    CorpusInfo(
        "CREMA-D",
        licence="Open Database License (ODbL).",
        citation="Cao and others (2014). CREMA-D: Crowd-sourced Emotional Multimodal Actors Dataset. "
        "IEEE Transactions on Affective Computing.",
    ),
    read,
    test_sentences=("IWW", "MTI", "TAI", "TIE", "TSI", "WSI"),
)
