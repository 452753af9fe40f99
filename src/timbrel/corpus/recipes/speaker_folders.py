"""A plain folder per speaker: `anna/1.wav`, `anna/monday/1.wav` or `train/anna/angry/1.wav`."""

import posixpath
import re
from pathlib import Path

import pandas as pd

from timbrel.audio.finding import CORPUS_SUFFIXES, suffix
from timbrel.corpus.labels import EMOTIONS, split_in_name, vocabulary
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.names import comparable
from timbrel.corpus.recipes.recipe import Recipe

EMOTION_NAMES = vocabulary(EMOTIONS)
# A folder such as `f1` or `female_02` names one person, so a trailing number does not match.
SEX = re.compile(r"([0-9]+[ _.-]*)?(males?|females?|m|f|man|men|woman|women|boys?|girls?|other|unknown)")
SUBSET = re.compile(
    r"(sub)?(set|part|batch|fold|shard|chunk|split|session|disc|disk|cd|vol|volume|day|group)"
    r"([ _-]*[0-9]+|[ _-][a-z])"
    r"|eval(uation)?|enrol+(ment)?|clean|noisy|raw|processed|original|augmented|audios?|videos?|wavs?|mp3|flac"
)


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    """The speaker is the first level of folders that varies and names no split, emotion, sex or subset."""
    # A video beside the WAV that was made from it is the same recording.
    converted = {file.rpartition(".")[0] for file in files if suffix(file) in CORPUS_SUFFIXES}
    files = [
        file
        for file in files
        if "/" in file and (suffix(file) in CORPUS_SUFFIXES or file.rpartition(".")[0] not in converted)
    ]
    folders = [file.split("/")[:-1] for file in files]
    levels = pd.DataFrame(folders, dtype=str).fillna("").iloc[:, len(posixpath.commonprefix(folders)) :]
    columns: dict[str, pd.Series] = {}
    for _, level in levels.items():
        for column, labels in _labels(sorted(set(level.unique()) - {""})).items():
            columns.setdefault(column, level.map(labels).fillna(""))
    return pd.DataFrame({"file": files, "speaker": "", **columns}, dtype=str) if columns else None


def _labels(names: list[str]) -> dict[str, dict[str, str]]:
    """The columns that one level of folders gives, and each folder's value in them."""
    if all(map(split_in_name, names)):
        return {"split": {name: split_in_name(name) for name in names}}
    if all(comparable(name) in EMOTION_NAMES for name in names):
        return {"emotion": {name: name for name in names}}
    if _most([bool(_emotion_in(name)) for name in names]):
        return _emotions(names)
    if all(SEX.fullmatch(comparable(name)) for name in names):
        return {}
    if _most([bool(SUBSET.fullmatch(comparable(name)) or split_in_name(name)) for name in names]):
        return {}
    return {"speaker": {name: name for name in names}}


def _emotions(names: list[str]) -> dict[str, dict[str, str]]:
    """The labels in folder names such as `01Angry`, or `anna_angry` and `bo_angry`, which add a speaker."""
    parts = {name: re.split(r"[ _-]+", name, maxsplit=1) for name in names}
    first = {name: words[0] for name, words in parts.items() if len(words) > 1 and not _emotion_in(words[0])}
    prefixed = len(first) == len(names) and len({comparable(word) for word in first.values()}) < len(names)
    rest = {name: parts[name][1] if prefixed else name for name in names}
    labels = {
        "emotion": {name: _emotion_in(text) or text.strip("0123456789 _-.") for name, text in rest.items()}
    }
    people = sorted(set(first.values()))
    return labels | (
        {"speaker": first} if prefixed and len(people) > 1 and "speaker" in _labels(people) else {}
    )


def _emotion_in(name: str) -> str:
    words = re.findall(r"[^\W\d_]+", comparable(name))
    return next(filter(None, map(EMOTION_NAMES.get, words)), "")


def _most(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


RECIPE = Recipe(CorpusInfo("speaker folders"), read)
