"""A plain folder per speaker: `anna/1.wav`, or `anna/monday/1.wav`."""

import posixpath
from pathlib import Path

import pandas as pd

from timbrel.corpus.labels import SPLIT_NAMES
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe

SPLIT_FOLDERS = {name for split, aliases in SPLIT_NAMES.items() for name in (split, *aliases.split())}


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    """Speakers are the first folders that tell recordings apart, below `train/` and `test/` if those are there."""
    files = [file for file in files if "/" in file]
    if not files:
        return None
    folders = [file.split("/")[:-1] for file in files]
    shared = len(posixpath.commonprefix(folders))
    folders = [parts[shared:] or [""] for parts in folders]
    rows = pd.DataFrame({"file": files, "speaker": [parts[0] for parts in folders]}, dtype=str)
    if set(rows["speaker"].str.lower()) <= SPLIT_FOLDERS:
        return rows.assign(split=rows["speaker"], speaker=[[*parts, ""][1] for parts in folders])
    return rows if rows["speaker"].ne("").any() else None


RECIPE = Recipe(CorpusInfo("speaker folders"), read)
