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
from timbrel.corpus.versions import VERSION_PARTS

EMOTION_NAMES = vocabulary(EMOTIONS)
# A folder such as `f1` or `female_02` names one person, so a trailing number does not match.
SEX = re.compile(r"([0-9]+[ _.-]*)?(males?|females?|m|f|man|men|woman|women|boys?|girls?|other|unknown)")
SUBSET = re.compile(
    r"(sub)?(set|part|batch|fold|shard|chunk|split|session|disc|disk|cd|vol|volume|day|group)"
    r"([ _-]*[0-9]+|[ _-][a-z])"
    r"|eval(uation)?|enrol+(ment)?"
)
# Any other subfolder may be a sentence or a speaking style. To call it a session would hide the warning that
# the test clips share a session with the training clips.
SESSION = re.compile(
    r"(?<![a-z])(session|sess?|sitting|day|week|visit|call|meeting|interview|chapter)"
    r"([ _-]*[0-9]+|[ _-][a-z]\b)"
    r"|(?<![a-z])(mon|tues|wednes|thurs|fri|satur|sun)day(?![a-z])"
    r"|(?<![0-9])((19|20)[0-9]{2}[_.-]?[01][0-9][_.-]?[0-3][0-9]|([0-9]{1,2}[_.-]){2}(19|20)[0-9]{2})(?![0-9])"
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
    # Without their version folders, `anna/1.wav` and `noisy/anna/1.wav` have their speaker at one level.
    folders = [VERSION_PARTS.sub("", file).split("/")[:-1] for file in files]
    levels = pd.DataFrame([dict(enumerate(each)) for each in folders], dtype=str).fillna("")
    levels = levels.iloc[:, len(posixpath.commonprefix(folders)) :]
    columns: dict[str, pd.Series] = {}
    for _, level in levels.items():
        names = sorted(set(level.unique()) - {""})
        found = _labels(names)
        # Folders such as `call1` are the speakers unless an earlier level has named those.
        if not found or (list(found) == ["speaker"] and "speaker" in columns):
            found = _sessions(names)
        for column, labels in found.items():
            columns.setdefault(column, level.map(labels).fillna(""))
    if not columns.keys() - {"session"}:
        return None
    return pd.DataFrame({"file": files, "speaker": "", **columns}, dtype=str)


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


def _sessions(names: list[str]) -> dict[str, dict[str, str]]:
    # Only the matching words count, so that `day1` and `day1_mic2` are one session.
    words = {name: [match[0] for match in SESSION.finditer(comparable(name))] for name in names}
    sessions = {name: " ".join(found) for name, found in words.items() if found}
    return {"session": sessions} if _most([name in sessions for name in names]) else {}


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
