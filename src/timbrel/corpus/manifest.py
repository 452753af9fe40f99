"""The table of clips that everything else reads, and what is known about its corpus.

A manifest is a DataFrame with one row per clip, sorted by `id`:

    id         unique text: the file, and the segment if there is one
    file       POSIX path relative to the corpus folder (absolute if it lies outside)
    start end  seconds, NaN for the recording's own edge
    speaker emotion sentence    text, "" when unlabelled
    arousal valence dominance   float, NaN when unrated
    split      train, dev or test
    content    hash of the file's bytes
    sound      hash of the clip's decoded samples: equal for identical audio under two names
    duration   seconds
"""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

TaskName = Literal["attributes", "speaker"]
ATTRIBUTES = ("arousal", "valence", "dominance")
UNKNOWN_SPEAKER = "unknown"


@dataclass(frozen=True)
class CorpusInfo:
    """Facts that follow a corpus into bundles and reports. None of them depends on test labels."""

    layout: str
    synthetic: bool = False
    licence: str = ""
    citation: str = ""
    scale: tuple[float, float] | None = None
    """The ends of the rating scale, where the corpus declares them."""


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "dropped", "note"]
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
