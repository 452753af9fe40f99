"""The Berlin Database of Emotional Speech: `wav/03a01Fa.wav` is speaker, sentence, emotion, take."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names, with_traits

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
SEXES = dict.fromkeys(["03", "10", "11", "12", "15"], "male")
SEXES |= dict.fromkeys(["08", "09", "13", "14", "16"], "female")
NAME = r"(?P<speaker>\d\d)(?P<sentence>[ab]\d\d)(?P<emotion>[WLEAFTN])[a-z]"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = parse_names(files, NAME)
    if rows is None:
        return None
    return with_traits(rows.replace({"emotion": EMOTIONS}), sex=rows["speaker"].map(SEXES), language="German")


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
