"""Computing a clip's features from its samples. The cache key covers this module and all that it imports."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from timbrel.audio import conditions, decoding, profile
from timbrel.audio.samples import SAMPLE_RATE, cut
from timbrel.audio.speech import LEVEL, Speech, find_speech
from timbrel.features.catalogue import entry, front_end
from timbrel.features.view import PROFILE, Condition, View
from timbrel.support.errors import AudioError, CorpusError
from timbrel.support.files import hash_bytes

WINDOW_SECONDS = 4
"""A long clip's vector is the mean over windows of at most this length, so it resembles a short clip's."""

SourcesOf = Mapping[Condition, conditions.Sources]


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    keys: dict[View, str]
    """The cache key of each view that is to be computed for this segment."""


@dataclass(frozen=True)
class Recording:
    """A file and its uncached clips. It holds the file's bytes, so a worker needs no access to the disk."""

    path: Path
    content: str
    data: bytes
    channel: int | None
    segments: list[Segment]


def compute(view: View, samples: np.ndarray) -> np.ndarray:
    return compute_all([view], samples)[view]


def compute_all(
    views: Iterable[View], samples: np.ndarray, sources: SourcesOf | None = None
) -> dict[View, np.ndarray]:
    """Compute these views of one clip. Training and prediction both use this function.

    `sources` holds the noise and impulse responses of each condition that names folders of them.
    """

    @cache
    def audio(condition: Condition | None, speed: float) -> np.ndarray:
        changed = under(condition, samples, sources or {}) if condition else samples
        return changed if speed == 1 else decoding.conform(changed, round(SAMPLE_RATE * speed))

    @cache
    def speech(condition: Condition | None, speed: float) -> Speech:
        return find_speech(audio(condition, speed))

    features = {}
    for view in views:
        version = view.condition, view.speed
        if view.front_end == PROFILE.front_end:
            features[view] = np.array([profile.measure(audio(*version), speech(*version))], np.float32)
        elif view.preparation == "none":
            features[view] = front_end(view.front_end)(audio(*version))
        else:
            features[view] = _of_speech(view, speech(*version))
    return features


def under(condition: Condition, samples: np.ndarray, sources: SourcesOf) -> np.ndarray:
    """Apply a condition. The random draws depend on the clip's samples, not on its name or its corpus."""
    seed = hash_bytes(f"{condition.purpose} {condition.name} {hash_bytes(samples.tobytes())}".encode())
    random = np.random.default_rng(int(seed, 16))
    drawn_from = (
        sources[condition] if condition.folders.named() else conditions.Sources(snr_range=condition.snr_range)
    )
    return conditions.apply(
        samples, condition.recipes[random.integers(len(condition.recipes))], random, drawn_from
    )


def compute_recording(sources: SourcesOf, recording: Recording) -> dict[str, np.ndarray]:
    """Decode a file once, and return the features of all its segments by cache key."""
    if hash_bytes(recording.data) != recording.content:
        raise CorpusError(f"{recording.path} changed after it was checked. Run `dvc repro` again.")
    try:
        samples = decoding.load(io.BytesIO(recording.data), channel=recording.channel)
        found: dict[str, np.ndarray] = {}
        for segment in recording.segments:
            features = compute_all(segment.keys, cut(samples, segment.start, segment.end), sources)
            found |= {key: features[view] for view, key in segment.keys.items()}
        return found
    except AudioError as error:
        raise CorpusError(f"{recording.path}: {error}") from error


def _of_speech(view: View, speech: Speech) -> np.ndarray:
    extract = front_end(view.front_end).for_speech()
    gain = (LEVEL / speech.rms).astype(np.float32) if view.preparation == "speech" else np.float32(1)
    if entry(view.front_end).output == "frames":
        return extract(speech.joined() * gain)
    return speech.mean_over_windows(WINDOW_SECONDS, lambda window: extract(window * gain))
