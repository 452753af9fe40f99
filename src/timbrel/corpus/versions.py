"""Versions of one recording, such as `anna/1.wav`, `anna/1.mp3` and `noisy/anna/1.wav`.

Their samples differ, so only their names show that they belong together. Names can mislead, so all the
versions are used, and are only kept in one split.
"""

import re

import pandas as pd

VERSION_FOLDER = (
    r"clean|noisy|raw|processed|original|augmented|audios?|videos?|wavs?|mp3|flac|ogg|opus|m4a|aac"
)
VERSION_PARTS = re.compile(rf"(?<![^/])(?:{VERSION_FOLDER})/|\.[^./]*$", re.IGNORECASE)
SHARED_LABELS = ("speaker", "sentence", "session")


def recording_keys(clips: pd.DataFrame) -> pd.Series:
    """A key that is equal for files with the same `SHARED_LABELS` whose paths differ only in version."""
    columns = (clips[name].tolist() for name in ("file", *SHARED_LABELS))
    keys = ["\n".join([VERSION_PARTS.sub("", file), *labels]) for file, *labels in zip(*columns, strict=True)]
    return pd.Series(keys, clips.index, dtype=str)


def clip_keys(clips: pd.DataFrame) -> pd.Series:
    """A key that is equal for the same segment and channel of such files."""
    return recording_keys(clips) + "\n" + segments_of(clips)


def segments_of(clips: pd.DataFrame) -> pd.Series:
    """The end of each clip's id, such as `@1.5-4.0#0`, or empty for a whole file."""
    segments = map(str.removeprefix, clips["id"].tolist(), clips["file"].tolist())
    return pd.Series(segments, clips.index, dtype=str)
