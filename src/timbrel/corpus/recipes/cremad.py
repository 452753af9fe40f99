"""CREMA-D: `AudioWAV/1001_DFA_ANG_XX.wav` is actor, sentence, emotion, level."""

import re
from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, numbered_lines, parse_names, with_traits

# One clip is published under another name than the list of clips gives it.
RESPELT = {"1040_ITH_SAD_XX": "1040_ITH_SAD_X"}
ACTOR = re.compile(r'"?(\d{4})"?,"?\d+"?,"?(Male|Female)')
NAME = r"(?P<speaker>\d{4})_(?P<sentence>[A-Z]{3})_(?P<emotion>ANG|DIS|FEA|HAP|NEU|SAD)_(?:LO|MD|HI|XX?)"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    # The official repository holds every clip again under AudioMP3.
    rows = parse_names([file for file in files if "AudioWAV/" in file] or files, NAME)
    if rows is None:
        return None
    if (table := root / "VideoDemographics.csv").is_file():
        sexes = {
            actor[1]: actor[2].lower() for _, line in numbered_lines(table) if (actor := ACTOR.match(line))
        }
        rows = with_traits(rows, sex=rows["speaker"].map(sexes))
    return with_traits(rows, language="English")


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
