"""Test clips with interference mixed into their waveforms."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE, cut, is_silent
from timbrel.features.computing import compute_all
from timbrel.features.extraction import channel_of
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.support.errors import AudioError
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.dataset import Dataset

SPEECH_TO_INTERFERENCE = 2
"""The paper's 2:1, read as amplitudes: 6 dB."""
TALKERS = 8
BABBLE_SECONDS = 30


def recorded(files: Iterable[Path]) -> np.ndarray:
    """The recordings joined end to end, each normalised to the same level."""
    parts = []
    for file in files:
        try:
            parts.append(decoding.load(file))
            if is_silent(parts[-1]):
                raise AudioError("it is silent. Remove it from the interference folder.")
        except AudioError as error:
            raise AudioError(f"{file}: {error}") from None
    return np.concatenate([part / _level(part) for part in parts])


def babble(clips: pd.DataFrame, root: Path, seed: int) -> np.ndarray:
    """Babble from several of the corpus's clips at once, reversed so that no clip is mixed with itself."""
    drawn = clips.sample(TALKERS * 10, replace=True, random_state=seed)
    talk = [
        samples[::-1] / _level(samples) for _, rows in drawn.groupby("file") for samples in _load(rows, root)
    ]
    order = np.random.default_rng(seed).permutation(len(talk)).reshape(TALKERS, -1)
    length = BABBLE_SECONDS * SAMPLE_RATE
    return np.sum([np.resize(np.concatenate([talk[turn] for turn in turns]), length) for turns in order], 0)


def mix(speech: np.ndarray, interference: np.ndarray, start: int) -> np.ndarray:
    noise = interference.take(start + np.arange(len(speech)), mode="wrap")
    return speech + noise * np.float32(_level(speech) / _level(noise) / SPEECH_TO_INTERFERENCE)


def interfered(
    clips: pd.DataFrame, root: Path, interference: np.ndarray, views: list[View], seed: int
) -> Dataset:
    """`clips`, each mixed with its own stretch of `interference`."""
    starts = np.random.default_rng(seed).integers(len(interference), size=len(clips))
    files = [rows for _, rows in clips.sort_values("id").assign(offset=starts).groupby("file")]

    def features_of(rows: pd.DataFrame) -> list[list[np.ndarray]]:
        mixed = (
            mix(speech, interference, start)
            for speech, start in zip(_load(rows, root), rows["offset"], strict=True)
        )
        return [list(compute_all(views, samples).values()) for samples in mixed]

    found = [
        clip
        for file in track(on_all_cores(features_of, files), "mixing", len(files), "file")
        for clip in file
    ]
    ids = [clip for rows in files for clip in rows["id"]]
    sets = {view: FeatureSet.of(ids, [clip[index] for clip in found]) for index, view in enumerate(views)}
    return Dataset(clips, sets)


def _load(rows: pd.DataFrame, root: Path) -> list[np.ndarray]:
    """The clips of one file."""
    load = cache(decoding.load)
    clips = rows.to_dict("records")
    return [
        cut(load(root / clip["file"], channel=channel_of(clip)), clip["start"], clip["end"]) for clip in clips
    ]


def _level(samples: np.ndarray) -> float:
    return max(float(samples.std()), 1e-9)
