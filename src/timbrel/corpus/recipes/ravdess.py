"""RAVDESS: `03-01-05-01-02-01-01.wav` is modality, channel, emotion, intensity, statement, take, actor."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names, with_traits

EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgusted", "surprised")
NAME = r"\d\d-(?P<vocal>\d\d)-(?P<emotion>0[1-8])-\d\d-(?P<sentence>\d\d)-\d\d-(?P<speaker>\d\d)"
SPEECH = "01"  # the other vocal channel is song


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = parse_names(files, NAME)
    if rows is None:
        return None
    emotions = rows["emotion"].map(lambda code: EMOTIONS[int(code) - 1])
    sexes = rows["speaker"].map(lambda actor: "male" if int(actor) % 2 else "female")
    return with_traits(rows.assign(emotion=emotions), sex=sexes, language="English")[rows["vocal"] == SPEECH]


RECIPE = Recipe(
    CorpusInfo(
        "RAVDESS",
        licence="CC BY-NC-SA 4.0: no commercial use.",
        citation="Livingstone and Russo (2018). The Ryerson Audio-Visual Database of Emotional Speech "
        "and Song (RAVDESS). PLoS ONE.",
    ),
    read,
)
