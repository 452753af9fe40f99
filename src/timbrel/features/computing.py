"""From a recording's bytes to its clips' features. The cache key covers this and all that it imports."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE, cut
from timbrel.features.catalogue import front_end, parse_view
from timbrel.support.errors import AudioError, CorpusError
from timbrel.support.files import hash_bytes

Segments = dict[str, tuple[float, float]]
"""Start and end, by cache key."""


@dataclass(frozen=True)
class Recording:
    """One file with its uncached clips, decoded once for all of them by a worker that needs no disk."""

    path: Path
    content: str
    data: bytes
    segments: Segments


def compute(view: str, samples: np.ndarray) -> np.ndarray:
    """One clip's features. Training and prediction both come through here."""
    name, speed = parse_view(view)
    if speed != 1:
        samples = decoding.conform(samples, round(SAMPLE_RATE * speed))
    return front_end(name)(samples)


def compute_recording(view: str, recording: Recording) -> dict[str, np.ndarray]:
    if hash_bytes(recording.data) != recording.content:
        raise CorpusError(f"{recording.path} changed after it was checked. Run `dvc repro` again.")
    try:
        samples = decoding.load(io.BytesIO(recording.data))
        return {key: compute(view, cut(samples, *times)) for key, times in recording.segments.items()}
    except AudioError as error:
        raise CorpusError(f"{recording.path}: {error}") from error
