"""The bootstrap, and with it the paired difference between two models on the same clips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000
# With fewer groups than this, a bootstrap over groups has too few distinct samples to trust.
MIN_BOOTSTRAP_GROUPS = 5

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class PairedDifference:
    challenger: float
    champion: float
    low: float
    high: float
    """`low` and `high` are one-sided confidence bounds on the challenger's score minus the champion's."""
    clips: int


def resamples(groups: ArrayLike, count: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Row indices of bootstrap samples: of whole groups where there are enough, else of single rows."""
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    rows = np.arange(len(group_of_row))
    if len(names) < MIN_BOOTSTRAP_GROUPS:
        group_of_row = rows
    size = group_of_row.max() + 1
    random = np.random.default_rng(seed)
    for _ in range(count):
        times_drawn = np.bincount(random.integers(size, size=size), minlength=size)
        yield np.repeat(rows, times_drawn[group_of_row])


def interval(
    statistic: Statistic, truth: np.ndarray, prediction: np.ndarray, groups: ArrayLike, seed: int = 0
) -> tuple[float, float]:
    """The 95% percentile interval of a statistic, over bootstrap samples of the groups."""
    values = [statistic(truth[rows], prediction[rows]) for rows in resamples(groups, RESAMPLES, seed)]
    low, high = np.nanquantile(values, (0.025, 0.975))
    return float(low), float(high)


def compare(
    scores: Callable[[np.ndarray], np.ndarray], groups: np.ndarray, confidence: float, discrete: bool
) -> list[PairedDifference]:
    """Bounds on the challenger's gain in each of several scores, from two clips or more.

    `scores` takes the rows of a sample of the clips, and gives `[2, scores]`: the challenger's and then the
    champion's. It may give NaN for a score that the sample has no clips for.

    Percentiles of a bootstrap over a handful of speakers promote equal models about twice as often as they
    should, so the bootstrap gives the standard error and Student's t gives the bounds.
    """
    from scipy.special import stdtrit

    gains = [np.subtract(*scores(rows)) for rows in resamples(groups, RESAMPLES)]
    clips, units = len(groups), len(np.unique(groups))
    units = units if units >= MIN_BOOTSTRAP_GROUPS else clips
    half_widths = stdtrit(units - 1, confidence) * np.nanstd(gains, 0) * np.sqrt(units / (units - 1))
    if discrete and confidence > 0.5:
        half_widths += 0.5 / clips  # a continuity correction, since counts move in whole clips
    return [
        PairedDifference(new, old, new - old - width, new - old + width, clips)
        for new, old, width in zip(*scores(np.arange(clips)).tolist(), half_widths.tolist(), strict=True)
    ]
