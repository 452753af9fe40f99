"""Converting every kind of audio input that the Python API accepts to a `Recording`."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio, passed_over
from timbrel.support.errors import AudioError
from timbrel.support.progress import note

PathLike = str | os.PathLike[str]
One = PathLike | bytes | BinaryIO | np.ndarray | tuple[np.ndarray, int]
Source = One | Iterable[One]

ACCEPTED = "Pass a path, bytes, a file opened with 'rb', (samples, rate), or a list of these."


@dataclass(frozen=True)
class Encoded:
    """A recording in a file, or in a file's bytes."""

    name: str
    data: Path | bytes | BinaryIO

    def channel_count(self) -> int:
        return decoding.channel_count(self._readable())

    def blocks(self, channel: int | None = None) -> Iterator[np.ndarray]:
        return decoding.stream(self._readable(), channel=channel)

    def _readable(self) -> Path | BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data


@dataclass(frozen=True)
class Samples:
    name: str
    samples: np.ndarray
    rate: int

    def channel_count(self) -> int:
        return max(1, min(np.atleast_2d(self.samples).shape))

    def blocks(self, channel: int | None = None) -> Iterator[np.ndarray]:
        yield decoding.conform(self.samples, self.rate, channel)


Recording = Encoded | Samples


def recordings_of(source: Any, rate: int | None = None) -> list[Recording]:
    """The recordings in `source`. A list's items that have no name are called `#0`, `#1` and so on.

    `rate` is the sample rate of any array that is given without one.
    """
    if _is_pair(source) and _is_list_of_arrays(source[0]):
        source, rate = source
    items = {"": source} if _is_one(source) else {f"#{place}": item for place, item in enumerate(source)}
    recordings = [recording for name, item in items.items() for recording in _opened(name, item, rate)]
    paths = [Path(item) for item in items.values() if isinstance(item, str | os.PathLike)]
    skipped = passed_over(paths)
    if not recordings:
        place = ", ".join(map(str, paths)) or "an empty list"
        raise AudioError(f"There are no recordings in {place}. {skipped}".strip())
    if skipped:
        note(skipped)
    return recordings


def is_open_file(recording: Recording) -> bool:
    return isinstance(recording, Encoded) and hasattr(recording.data, "read")


def shares_a_file(recordings: list[Recording]) -> bool:
    """Whether one open file is listed twice. It has a single position, so two threads cannot read it."""
    files = [id(each.data) for each in recordings if isinstance(each, Encoded) and is_open_file(each)]
    return len(set(files)) < len(files)


def _opened(name: str, item: Any, rate: int | None) -> list[Recording]:
    if isinstance(item, str | os.PathLike):
        return [Encoded(str(file), file) for file in find_audio([Path(item)])]
    if isinstance(item, bytes | bytearray | memoryview):
        return [Encoded(name, bytes(item))]
    if hasattr(item, "read"):
        return [_from_file(name, item)]
    if _is_pair(item) and not isinstance(item[0], str | os.PathLike | bytes | Real):
        return [Samples(name, np.asarray(item[0]), item[1])]
    if not _is_array(item):
        raise AudioError(f"{name or 'The audio'} is of type {type(item).__name__}. {ACCEPTED}")
    if rate is None:
        raise AudioError("An array needs its sample rate. Pass, for example, rate=16000 or (samples, 16000).")
    return [Samples(name, np.asarray(item), rate)]


def _from_file(name: str, file: Any) -> Encoded:
    name = own if isinstance(own := getattr(file, "name", None), str) else name
    if getattr(file, "closed", False) or isinstance(file, io.TextIOBase):
        raise AudioError(f"{name or 'The file'} is closed, or open as text. Open it with 'rb'.")
    # The decoder seeks, which a pipe or a download cannot.
    return Encoded(name, file if hasattr(file, "seekable") and file.seekable() else file.read())


def _is_one(source: Any) -> bool:
    whole = isinstance(source, str | bytes | bytearray | memoryview | Mapping) or hasattr(source, "read")
    return whole or _is_pair(source) or _is_array(source) or not isinstance(source, Iterable)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Real)


def _is_array(item: Any) -> bool:
    """Whether this is an array of numbers. An array or a column of paths is treated as a list instead."""
    return hasattr(item, "__array__") and np.asarray(item).dtype.kind not in "OUST"


def _is_list_of_arrays(items: Any) -> bool:
    return isinstance(items, list | tuple) and all(_is_array(item) and np.ndim(item) for item in items)
