"""From rated clips to the arrays that a regressor trains on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.features.view import View
from timbrel.models.functionals import TrimmedScaler, relevance
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.dataset import Dataset

# More clips than this change the scaler little, and sorting them takes memory.
SCALER_CLIPS = 16_000
FEWEST_FEATURES = 512
MOST_EMOTIONS = 10


def rated_attributes(clips: pd.DataFrame) -> list[str]:
    """The attributes with enough ratings for a CCC."""
    return [attribute for attribute in RATINGS if clips[attribute].count() >= 2]


def spread_over(count: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `count`, the same ones every time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def in_id_order(dataset: Dataset) -> Dataset:
    return Dataset(dataset.clips.sort_values("id", ignore_index=True), dataset.feature_sets)


def speaker_folds(clips: pd.DataFrame, count: int) -> list[np.ndarray]:
    """Each fold's mask: speakers in sorted order, dealt out in turn. Unlabelled clips go by recording."""
    groups, names = pd.factorize(speaker_groups(clips), sort=True)
    return [groups % count == fold for fold in range(min(count, len(names)))]


def speaker_groups(clips: pd.DataFrame) -> pd.Series:
    return clips["speaker"].where(clips["speaker"] != "", clips["content"])


def scaled(dataset: Dataset, views: list[View], scaler: TrimmedScaler) -> np.ndarray:
    """`[rows, features]`: each view's clips in turn. Half precision is ample, and halves the memory."""
    parts = [_rows(dataset.where(dataset.has(view)), view) for view in views]
    edges = np.cumsum([len(rows) for _, rows in parts])
    inputs = np.empty((edges[-1], len(scaler.mean)), np.float16)
    for part, (values, rows) in zip(np.split(inputs, edges[:-1]), parts, strict=True):
        scaler.fill(part, values, rows)
    return inputs


def fit_scaler(dataset: Dataset, settings: AttributeSettings) -> TrimmedScaler:
    values, rows = _rows(dataset, settings.view)
    sample = spread_over(len(rows), SCALER_CLIPS)
    values, clips = values[rows[sample]], dataset.clips.iloc[sample]
    scaler = TrimmedScaler.fit(values, settings.outliers)
    count = max(FEWEST_FEATURES, round(len(rows) * (settings.features_per_clip or values.shape[1])))
    if count >= values.shape[1]:
        return scaler
    ratings = _standardised(clips[rated_attributes(clips)])
    scores = relevance(scaler(values), ratings, pd.factorize(clips["speaker"])[0])
    return scaler.keeping(np.argsort(-scores, kind="stable").argsort() < count)


@dataclass(frozen=True)
class Examples:
    scaler: TrimmedScaler
    inputs: np.ndarray
    """The clips as recorded, and then their copies under conditions and at other speeds."""
    clips: pd.DataFrame
    clip_of_input: np.ndarray
    epoch_rows: int
    """How many inputs make an epoch. Copies under conditions vary the epochs, and do not lengthen them."""

    @staticmethod
    def key(settings: AttributeSettings) -> tuple[object, ...]:
        """Settings with equal keys make the same examples."""
        return *settings.training_views(), settings.outliers, settings.features_per_clip

    @classmethod
    def of(cls, dataset: Dataset, settings: AttributeSettings) -> Self:
        dataset = in_id_order(dataset)
        scaler = fit_scaler(dataset, settings)
        views = settings.training_views()
        clip_of_input = np.concatenate([np.flatnonzero(dataset.has(view)) for view in views])
        epoch_rows = len(dataset.clips) * sum(view.condition is None for view in views)
        return cls(scaler, scaled(dataset, views, scaler), dataset.clips, clip_of_input, epoch_rows)

    def ratings(self, attributes: list[str]) -> np.ndarray:
        """`[inputs, attributes]`, standardised, with NaN where unrated."""
        return self._for_each_input(_standardised(self.clips[attributes]))

    def emotions(self) -> np.ndarray:
        """`[inputs, emotions]`: standardised indicators of the commonest labels, NaN where unlabelled."""
        labels = self.clips["emotion"]
        common = labels[labels != ""].value_counts().sort_index().nlargest(MOST_EMOTIONS).index
        indicators = pd.DataFrame({name: labels == name for name in common}, labels.index, dtype=float)
        varied = indicators[labels != ""].loc[:, lambda frame: frame.std() > 0]
        return self._for_each_input(_standardised(varied.reindex(labels.index)))

    def _for_each_input(self, values: np.ndarray) -> np.ndarray:
        return values[self.clip_of_input]


def _rows(dataset: Dataset, view: View) -> tuple[np.ndarray, np.ndarray]:
    """A view's values and each clip's row in them. `Dataset.features` would copy gigabytes."""
    features = dataset.feature_sets[view]
    return features.values, features.positions(dataset.clips["id"])


def _standardised(frame: pd.DataFrame) -> np.ndarray:
    deviation = frame.std(ddof=0).where(frame.max() > frame.min(), np.inf)
    return ((frame - frame.mean()) / deviation).to_numpy(np.float32)
