"""A plain folder per speaker: `anna/1.wav`, `anna/monday/1.wav` or `train/anna/angry/1.wav`."""

import posixpath
from pathlib import Path

import pandas as pd

from timbrel.corpus.labels import EMOTIONS, SPLIT_NAMES, comparable, vocabulary
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    """Speakers are the first level of folders that tells recordings apart and is not splits or emotions."""
    files = [file for file in files if "/" in file]
    folders = [file.split("/")[:-1] for file in files]
    levels = pd.DataFrame(folders, dtype=str).fillna("").iloc[:, len(posixpath.commonprefix(folders)) :]
    columns: dict[str, pd.Series] = {}
    for _, level in levels.items():
        names = set(map(comparable, level.unique())) - {""}
        kinds = {"split": SPLIT_NAMES, "emotion": EMOTIONS}
        kind = next((kind for kind in kinds if names <= vocabulary(kinds[kind]).keys()), "speaker")
        columns.setdefault(kind, level)
    return pd.DataFrame({"file": files, "speaker": "", **columns}, dtype=str) if columns else None


RECIPE = Recipe(CorpusInfo("speaker folders"), read)
