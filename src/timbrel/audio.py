"""The one path from a recording to samples: decode, mix to mono, resample."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr

from timbrel.errors import AudioError

SAMPLE_RATE = 16_000
MIN_SECONDS = 0.2
AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".webm", ".sph"})


def stream(source: Path | BinaryIO) -> Iterator[np.ndarray]:
    """Mono float32 blocks at `SAMPLE_RATE`, in memory that does not grow with the recording."""
    try:
        with av.open(str(source) if isinstance(source, Path) else source, "r") as container:
            planar = av.AudioResampler("fltp")
            resampler = soxr.ResampleStream(container.streams.audio[0].rate, SAMPLE_RATE, 1)
            for frame in container.decode(audio=0):
                for converted in planar.resample(frame):
                    yield resampler.resample_chunk(converted.to_ndarray().mean(0))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except av.FFmpegError as error:
        raise AudioError(str(error)) from error


def load(source: Path | BinaryIO) -> np.ndarray:
    return np.concatenate(list(stream(source)))


def conform(samples: np.ndarray, rate: int) -> np.ndarray:
    """An array that a user holds, as `load` would return it from a file."""
    return soxr.resample(np.asarray(samples, np.float32), rate, SAMPLE_RATE)


def cut(samples: np.ndarray, start: float, end: float) -> np.ndarray:
    """The segment between two times in seconds; NaN means the recording's own edge."""
    first, last = (None if np.isnan(time) else round(time * SAMPLE_RATE) for time in (start, end))
    return samples[first:last]


def is_silent(samples: np.ndarray) -> bool:
    return bool(np.abs(samples).max(initial=0) < 1e-4)


def require_length(samples: np.ndarray) -> None:
    if len(samples) < MIN_SECONDS * SAMPLE_RATE:
        raise AudioError(f"it lasts under {MIN_SECONDS} s, too short to describe.")


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the recordings below the named folders in sorted order."""
    found: list[Path] = []
    for path in paths:
        inside = sorted(file for file in path.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES)
        found += inside if path.is_dir() else [path]
    return found
