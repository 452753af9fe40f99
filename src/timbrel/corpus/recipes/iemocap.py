"""IEMOCAP: a line per turn in `Session1/dialog/EmoEvaluation/`, and audio in `Session1/sentences/wav/`."""

import re
from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, numbered_lines, with_traits

# In `Ses01F_impro01_M000`, F is the actor who wore the motion-capture markers, and M is the speaker.
TURN = re.compile(
    r"\[[^\]]*\]\s+(?P<turn>(?P<dialog>(?P<pair>Ses\d\d)\w+)_(?P<sex>[FM])\w+)\s+(?P<emotion>\w+)\s+"
    r"\[(?P<valence>[^,]*),(?P<arousal>[^,]*),(?P<dominance>[^\]]*)\]"
)


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = [
        {
            "origin": f"{path.name} line {number}",
            "file": f"{path.parents[2].name}/sentences/wav/{turn['dialog']}/{turn['turn']}.wav",
            "speaker": turn["pair"] + turn["sex"],
            **turn.groupdict(),
        }
        for path in sorted(root.glob("Session?/dialog/EmoEvaluation/Ses*.txt"))
        for number, line in numbered_lines(path)
        if (turn := TURN.match(line))
    ]
    if not rows:
        return None
    table = pd.DataFrame(rows, dtype=str)
    return with_traits(table, sex=table["sex"].map({"F": "female", "M": "male"}), language="English")


RECIPE = Recipe(
    CorpusInfo(
        "IEMOCAP",
        licence="Licensed by its publisher: your agreement applies.",
        citation="Busso and others (2008). IEMOCAP: Interactive emotional dyadic motion capture database. "
        "Language Resources and Evaluation.",
        scale=(1, 5),
    ),
    read,
)
