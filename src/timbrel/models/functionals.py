"""Scaling and selecting a clip's thousands of statistics before a regressor reads them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

Outliers = Literal["zero", "clip"]

TAIL = 0.025
DEVIATIONS_ALLOWED = {"zero": 10, "clip": 3}
BLOCK_VALUES = 2**24


@dataclass(frozen=True)
class TrimmedScaler:
    columns: np.ndarray
    """A mask of the features that are kept."""
    mean: np.ndarray
    gain: np.ndarray
    """One over the deviation, or 0 for a constant feature."""
    outliers: Outliers

    @classmethod
    def fit(cls, values: np.ndarray, outliers: Outliers) -> Self:
        """Estimate each feature's mean and deviation from the central 95% of `values` `[clips, features]`."""
        tail = int(TAIL * len(values))
        moments = []
        for block in np.array_split(values.T, 1 + values.size // BLOCK_VALUES):
            central = np.sort(np.ascontiguousarray(block))[:, tail : len(values) - tail]
            moments.append([central.mean(1, np.float64), central.std(1, np.float64)])
        mean, deviation = np.concatenate(moments, 1)
        varies = deviation > 1e-6 * np.abs(mean) + 1e-30  # beyond float32's rounding
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(np.ones(len(mean), bool), mean.astype(np.float32), gain.astype(np.float32), outliers)

    def keeping(self, kept: np.ndarray) -> Self:
        """The scaler for only some features. `kept` is a mask over all of them."""
        return replace(self, columns=kept, mean=self.mean[kept], gain=self.gain[kept])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (values.compress(self.columns, 1) - self.mean) * self.gain
        limit = DEVIATIONS_ALLOWED[self.outliers]
        if self.outliers == "clip":
            scaled = scaled.clip(-limit, limit)
        return np.where(np.abs(scaled) <= limit, scaled, 0)

    def fill(self, scaled: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Write `values[rows]`, scaled, into `scaled` without ever holding a second copy of them."""
        step = 1 + BLOCK_VALUES // values.shape[1]
        for start in range(0, len(rows), step):
            scaled[start : start + step] = self(values[rows[start : start + step]])
        return scaled


def relevance(scaled: np.ndarray, ratings: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """The share of each feature's variance that the ratings explain within speakers.

    `scaled` is `[clips, features]`, `ratings` `[clips, attributes]` with NaN where unrated, and `speakers`
    `[clips]` integers. A feature that only separates calm speakers from lively ones scores zero.
    """
    rated, values = ~np.isnan(ratings), np.nan_to_num(ratings)
    totals, counts = np.zeros((2, speakers.max() + 1, ratings.shape[1]))
    np.add.at(totals, speakers, values)
    np.add.at(counts, speakers, rated)
    # A speaker with one rating has no within-speaker variation, so that rating is compared with the overall
    # mean.
    means = np.where(counts > 1, totals / counts.clip(1), totals.sum(0) / counts.sum(0).clip(1))
    within = ((values - means[speakers]) * rated).astype(np.float32)
    covariance = within.T @ scaled
    explained = (covariance * (np.linalg.pinv(within.T @ within, 1e-5) @ covariance)).sum(0)
    return explained / (len(scaled) * scaled.var(0) + 1e-6)
