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

# Collections such as MUSAN hold many hours, and all that is drawn from stays in memory.
MOST_RECORDINGS = 500
MOST_NOISE_SECONDS = 1800
RESPONSE_SECONDS = 2
SIMULATED_IN_TRAINING = 0.5
"""A few recordings should not be all that a model ever meets, so made-up ones stay beside them."""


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
    """By their hashes and in that order, so that their names change nothing."""
    if not folder.is_dir() or not (paths := find_audio([folder])):
        raise SettingsError(f"params.yaml: the folder {folder.name!r} is missing or holds no recordings.")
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
