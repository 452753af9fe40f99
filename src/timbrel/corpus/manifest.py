"""The table of clips that everything else reads, and what is known about its corpus.

A manifest is a DataFrame with one row per clip, sorted by `id`:

    id         unique text: the file, and the segment and channel if there are any
    file       POSIX path relative to the corpus folder (absolute if it lies outside)
    start end  seconds, NaN for the start or end of the recording
    channel    float: the index from 0, NaN for the mix
    speaker emotion sentence session    text, "" when unlabelled
    arousal valence dominance   float, NaN when unrated
    split      train, dev or test
    content    hash of the file's bytes
    sound      hash of the clip's decoded samples: equal for identical audio under two names
    duration   seconds, as measured
    peak rms   of the decoded samples, where 1 is full scale
    other:*    text: the table's other columns
    corpus     the name of the clip's corpus, only where a task has several
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from timbrel.corpus.columns import CLIP_COLUMNS, OTHER
from timbrel.support.files import hash_bytes

Severity = Literal["error", "dropped", "note"]
SYNTHETIC_MARKER = "SYNTHETIC.txt"
"""A corpus folder that holds this file is labelled synthetic wherever it shows."""
SYNTHETIC_SCALE = (1.0, 5.0)


@dataclass(frozen=True)
class CorpusInfo:
    """Facts that follow a corpus into bundles and reports. None of them depends on test labels."""

    layout: str
    synthetic: bool = False
    licence: str = ""
    citation: str = ""
    scale: tuple[float, float] | None = None
    """The ends of the rating scale, where the corpus declares them."""
    name: str = ""
    """The corpus's name in the project, if the project uses it."""
    parts: dict[str, str] = field(default_factory=dict)
    """For joined corpora, the citation of each by its name, starting with the task's first corpus."""


@dataclass(frozen=True)
class Finding:
    severity: Severity
    """An error stops the run; a dropped clip is left out and counted; a note qualifies the results."""
    kind: str
    message: str
    """Names the row or file, the value found and the remedy."""
    file: str = ""


@dataclass(frozen=True)
class Prepared:
    """A corpus as one task sees it."""

    clips: pd.DataFrame
    """The usable clips that carry this task's labels, split."""
    findings: list[Finding]
    info: CorpusInfo
    whole: pd.DataFrame | None = None
    """Every usable clip. It is set for callers that go on to filter `clips`."""


Checked = tuple[pd.DataFrame, list[Finding]]
"""The rows that pass a step, and what it found."""


def other_columns(clips: pd.DataFrame) -> list[str]:
    return [name for name in clips.columns if name.startswith(OTHER)]


def has_errors(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def is_labelled(clips: pd.DataFrame, column: str) -> pd.Series:
    return clips[column].notna() & (clips[column] != "")


def row_findings(
    rows: pd.DataFrame, severity: Severity, kind: str, explain: Callable[[dict[Any, Any]], str]
) -> list[Finding]:
    """One finding per row, naming its file and, while a corpus is being read, its `origin` in the table."""
    return [
        Finding(severity, kind, f"{place(row)}: {explain(row)}", row["file"])
        for row in rows.to_dict("records")
    ]


def place(row: dict[Any, Any]) -> str:
    return (
        f"{row['origin']} ({row['file']})" if row["origin"] and row["file"] else row["origin"] or row["file"]
    )


def some(names: list[str], limit: int = 8) -> str:
    """The start of a list, for a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def data_hash(clips: pd.DataFrame) -> str:
    """A hash of the clips, their audio, labels and splits, which is the same on every machine."""
    # Stored models hold hashes from before these two columns existed. The columns count only when they are
    # filled, so that such a corpus keeps its hash.
    absent = [
        name for name in ("channel", "session") if name not in clips or not is_labelled(clips, name).any()
    ]
    identity = ["id", "content", *(name for name in CLIP_COLUMNS if name not in ("file", *absent))]
    return hash_bytes(clips[identity].to_csv(index=False, lineterminator="\n").encode())
