"""From the text that a table or a layout gives to typed labels in one vocabulary."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from timbrel.corpus.columns import RATINGS, UNKNOWN_SPEAKER
from timbrel.corpus.manifest import Checked, Finding, row_findings
from timbrel.corpus.names import comparable, person, tidy

# Each emotion, and its other names. An emotion that is not listed keeps its own name, in lower case.
EMOTIONS = {
    "angry": "anger ang",
    "bored": "boredom",
    "calm": "calmness",
    "contemptuous": "contempt",
    "disgusted": "disgust dis",
    "excited": "excitement exc",
    "fearful": "fear fea afraid scared",
    "frustrated": "frustration fru",
    "happy": "happiness hap joy joyful",
    "neutral": "neu",
    "sad": "sadness",
    "surprised": "surprise sur",
    "": "xxx oth other unknown",
}
SPLIT_NAMES = {
    "train": "training trn",
    "dev": "development devel validation valid val",
    "test": "testing tst",
}
NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]{1,2})?"


def map_distinct(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    """`column.map(convert)`, called once per distinct value."""
    return column.map({value: convert(value) for value in column.unique().tolist()})


def parse_labels(rows: pd.DataFrame) -> Checked:
    """Tidy the text columns of `rows`."""
    speakers, findings = _identifiers(rows["speaker"], "speaker")
    sentences, more = _identifiers(rows["sentence"], "sentence")
    sessions, _ = _identifiers(rows["session"], "session")
    parsed = rows.assign(
        session=sessions.mask(sessions.str.lower() == "unknown", ""),
        speaker=speakers.mask(speakers.str.lower() == UNKNOWN_SPEAKER, ""),
        sentence=sentences,
        emotion=_keywords(rows["emotion"], EMOTIONS),
        split=_keywords(rows["split"], SPLIT_NAMES),
    )
    return parsed, findings + more


def parse_numbers(rows: pd.DataFrame, column: str) -> tuple[pd.Series, list[Finding]]:
    """Floats written with a decimal point or comma; NaN where there is none."""
    text = map_distinct(rows[column], comparable)
    valid = text.str.fullmatch(NUMBER)
    values = text.where(valid).str.replace(",", ".").astype(float)
    remedy = "skip this rating" if column in RATINGS else f"use the recording's {column}"
    expected = "a number" if column in RATINGS else "seconds or a time such as 1:02.5"
    findings = row_findings(
        rows[~valid & ~text.isin(NO_VALUE)],
        "error",
        "not a number",
        lambda row: (
            f'{column} is "{row[column]}", expected {expected}. Correct it, or leave it empty to {remedy}.'
        ),
    )
    # In a column that also has 2.5, the comma of "1,234" may be a thousands separator, and so may the point
    # of "1.234" in a column that has 2,5.
    for mark, other in (",.", ".,"):
        if (valid & text.str.contains(other, regex=False)).any():
            findings += row_findings(
                rows[text.str.fullmatch(rf"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")],
                "error",
                "ambiguous number",
                lambda row: (
                    f'{column} is "{row[column]}", and the column mixes decimal points and commas, '
                    "so this may be a thousands separator. Use one decimal mark throughout."
                ),
            )
    return values, findings


def rating_limits(scale: tuple[float, float], slack: float = 1 / 8) -> tuple[float, float]:
    """A scale widened at each end. By default, raters may overshoot 1 to 5 by half a point."""
    low, high = scale
    return low - slack * (high - low), high + slack * (high - low)


def rescaled(ratings: pd.Series, scale: Sequence[float], to: Sequence[float]) -> pd.Series:
    """Map ratings linearly, so that the ends of `scale` become the ends of `to`."""
    return to[0] + (ratings - scale[0]) * (to[1] - to[0]) / (scale[1] - scale[0])


def emotion_name(text: str) -> str:
    """An emotion's name as the manifest spells it, such as `angry` for `Anger`."""
    return _keywords(pd.Series([text]), EMOTIONS)[0]


def off_scale(ratings: pd.Series, scale: tuple[float, float] | None) -> pd.Series:
    """Which ratings lie far from the declared scale or, without one, from the other ratings."""
    # The quartiles are of distinct values, so that a code such as -999 stands out however often it is used.
    distinct = ratings.dropna().unique()
    if scale:
        low, high = rating_limits(scale)
    elif len(distinct) >= 4:
        lower, upper = np.quantile(distinct, (0.25, 0.75), method="nearest")
        low, high = rating_limits((lower, upper), slack=5)
    else:
        low, high = -np.inf, np.inf
    return (ratings < low) | (ratings > high)


def vocabulary(names: dict[str, str]) -> dict[str, str]:
    """From each name and alias to the name."""
    return {alias: name for name, aliases in names.items() for alias in (name, *aliases.split())}


def split_in_name(name: str) -> str:
    """The one split that a file's or folder's name holds as a word, as `mine_train.csv` does; or empty."""
    known = vocabulary(SPLIT_NAMES)
    words = re.findall(r"([^\W\d_]+)([0-9]?)", comparable(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    # A corpus may have several test sets, which `data.test_sets` chooses from.
    splits = {known[word] + number * (known[word] == "test") for word, number in words if word in known}
    return splits.pop() if len(splits) == 1 else ""


def _keywords(column: pd.Series, names: dict[str, str]) -> pd.Series:
    known = vocabulary(names) | dict.fromkeys(NO_VALUE, "")
    return map_distinct(column, lambda text: known.get(word := comparable(text).rstrip("."), word))


def _identifiers(column: pd.Series, name: str) -> tuple[pd.Series, list[Finding]]:
    """Merge ids that differ only in letter case or typography, under their commonest spelling."""
    column = map_distinct(column, tidy)
    counts = Counter(column.tolist())
    keys = {text: (person if name == "speaker" else comparable)(text) for text in counts}
    spelling: dict[str, str] = {}
    numbers: dict[str, str] = {}
    findings = []
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        number = re.sub(r"^0+(?=[0-9])|\.0$", "", text)  # spreadsheets turn 007 into 7 or 7.0
        if (usual := spelling.setdefault(keys[text], text)) != text:
            findings.append(Finding("note", "spelling", f'The {name} "{text}" is read as "{usual}".'))
        elif (alike := numbers.setdefault(number, text)) != text:
            message = f'"{text}" and "{alike}" count as two {name}s. If they are one, spell them alike.'
            findings.append(Finding("note", "spelling", message))
    return map_distinct(column, lambda text: spelling[keys[text]]), findings
