"""From labelled clips to the arrays that a network trains on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from timbrel.features.view import View
from timbrel.models.functionals import TrimmedScaler, relevance
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.settings import DenseSettings

# More clips than this change the scaler little, and sorting them takes memory.
SCALER_CLIPS = 16_000
FEWEST_FEATURES = 512

Labels = Callable[[pd.DataFrame], pd.DataFrame]
"""Gives the clips' training targets, with NaN where unknown. Features are selected by relevance to them."""


def fixed_sample(count: int, most: int) -> np.ndarray:
    """A random sample of at most `most` positions below `count`, sorted. It is the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def subsample(dataset: Dataset, most: int) -> Dataset:
    """At most `most` of the clips, the same ones on every call."""
    count = len(dataset.clips)
    return dataset.where(np.isin(np.arange(count), fixed_sample(count, most)))


def scaled(dataset: Dataset, views: list[View], scaler: TrimmedScaler) -> np.ndarray:
    """Scaled features `[rows, features]`, each view's clips in turn. Half precision halves the memory."""
    parts = [_rows(dataset.where(dataset.has(view)), view) for view in views]
    edges = np.cumsum([len(rows) for _, rows in parts])
    inputs = np.empty((edges[-1], len(scaler.mean)), np.float16)
    for part, (values, rows) in zip(np.split(inputs, edges[:-1]), parts, strict=True):
        scaler.fill(part, values, rows)
    return inputs


def fit_scaler(dataset: Dataset, settings: DenseSettings, labels: Labels) -> TrimmedScaler:
    values, rows = _rows(dataset, settings.view)
    sample = fixed_sample(len(rows), SCALER_CLIPS)
    values, clips = values[rows[sample]], dataset.clips.iloc[sample]
    scaler = TrimmedScaler.fit(values, settings.outliers)
    count = max(FEWEST_FEATURES, round(len(rows) * (settings.features_per_clip or values.shape[1])))
    if count >= values.shape[1]:
        return scaler
    scores = relevance(scaler(values), standardised(labels(clips)), pd.factorize(clips["speaker"])[0])
    return scaler.keeping(np.argsort(-scores, kind="stable").argsort() < count)


@dataclass(frozen=True)
class Examples:
    scaler: TrimmedScaler
    inputs: np.ndarray
    """The scaled features of the clips as recorded, then of their augmented and speed-perturbed copies."""
    clips: pd.DataFrame
    clip_of_input: np.ndarray
    epoch_rows: int
    """How many inputs make an epoch. Augmented copies add variety to the epochs without lengthening them."""

    @staticmethod
    def key(settings: DenseSettings) -> tuple[object, ...]:
        """Settings with equal keys make the same examples."""
        return *settings.training_views(), settings.outliers, settings.features_per_clip

    @classmethod
    def of(cls, dataset: Dataset, settings: DenseSettings, labels: Labels) -> Self:
        dataset = dataset.in_id_order()
        scaler = fit_scaler(dataset, settings, labels)
        views = settings.training_views()
        clip_of_input = np.concatenate([np.flatnonzero(dataset.has(view)) for view in views])
        epoch_rows = len(dataset.clips) * sum(view.condition is None for view in views)
        return cls(scaler, scaled(dataset, views, scaler), dataset.clips, clip_of_input, epoch_rows)

    def for_each_input(self, values: np.ndarray) -> np.ndarray:
        """Expands `values` from a row for each clip to a row for each input."""
        return values[self.clip_of_input]


def _rows(dataset: Dataset, view: View) -> tuple[np.ndarray, np.ndarray]:
    """A view's values and each clip's row in them. `Dataset.features` would copy gigabytes."""
    features = dataset.feature_sets[view]
    return features.values, features.positions(dataset.clips["id"])


def standardised(frame: pd.DataFrame) -> np.ndarray:
    deviation = frame.std(ddof=0).where(frame.max() > frame.min(), np.inf)
    return ((frame - frame.mean()) / deviation).to_numpy(np.float32)
