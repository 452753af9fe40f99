"""A user's folders of noise, room responses and microphone responses, read for the conditions."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from timbrel.audio import decoding
from timbrel.audio.conditions import Sources
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE, is_silent
from timbrel.features.view import Condition
from timbrel.support.errors import AudioError, SettingsError
from timbrel.support.files import hash_file

# Collections such as MUSAN hold many hours, and the recordings are kept in memory, so they are limited.
MOST_RECORDINGS = 500
MOST_NOISE_SECONDS = 1800
RESPONSE_SECONDS = 2
SIMULATED_IN_TRAINING = 0.5
"""The share of training draws that stay simulated, so that a model does not overfit a few recordings."""


def load_sources(condition: Condition, home: Path) -> Sources:
    def read(folder: str | None, seconds: float | None) -> list[np.ndarray]:
        return _read(home / folder, tuple(recordings_in(home / folder).items()), seconds) if folder else []

    folders = condition.folders
    return Sources(
        read(folders.noise, None),
        read(folders.rooms, RESPONSE_SECONDS),
        read(folders.microphones, RESPONSE_SECONDS),
        SIMULATED_IN_TRAINING if condition.purpose == "train" else 0,
        condition.snr_range,
    )


def recordings_in(folder: Path) -> dict[str, Path]:
    """The recordings in a folder by their hashes, and in hash order, so that renaming them has no effect."""
    if not folder.is_dir() or not (paths := find_audio([folder])):
        raise SettingsError(
            f"params.yaml: the folder {folder.name!r} is missing or holds no recordings. "
            f"Put recordings in {folder}, or correct the setting."
        )
    return dict(sorted((_hash(path, path.stat().st_mtime_ns), path) for path in paths))


@cache
def _hash(path: Path, modified: int) -> str:
    return hash_file(path)


@lru_cache(8)
def _read(folder: Path, recordings: tuple[tuple[str, Path], ...], seconds: float | None) -> list[np.ndarray]:
    paths = [path for _, path in recordings[:MOST_RECORDINGS]]
    length, read = round((seconds or MOST_NOISE_SECONDS / len(paths)) * SAMPLE_RATE), []
    for path in paths:
        try:
            read.append(decoding.load(path)[:length].copy())
            if is_silent(read[-1]):
                raise AudioError(f"it is silent. Remove it from {folder.name}.")
        except AudioError as error:
            raise SettingsError(f"{path}: {error}") from None
    return read
