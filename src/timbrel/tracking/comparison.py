"""A paired bootstrap of two models' predictions on the same clips."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from timbrel.metrics import MIN_BOOTSTRAP_GROUPS, resamples

RESAMPLES = 1000

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Comparison:
    challenger: float
    champion: float
    low: float
    high: float
    """`low` and `high` each bound the gain from one side, with the confidence asked for."""
    clips: int


def compare(
    statistic: Statistic,
    truth: np.ndarray,
    challenger: np.ndarray,
    champion: np.ndarray,
    speakers: np.ndarray,
    confidence: float,
) -> Comparison:
    """Bounds on `statistic(truth, challenger) - statistic(truth, champion)`, from two clips or more.

    Percentiles of a bootstrap over a handful of speakers promote equal models about twice as often as they
    should, so the bootstrap gives the standard error and Student's t gives the bounds.
    """
    gains = [
        statistic(truth[rows], challenger[rows]) - statistic(truth[rows], champion[rows])
        for rows in resamples(speakers, RESAMPLES)
    ]
    units = len(np.unique(speakers))
    units = units if units >= MIN_BOOTSTRAP_GROUPS else len(truth)
    reach = stdtrit(units - 1, confidence) * np.std(gains) * np.sqrt(units / (units - 1))
    if truth.dtype.kind != "f" and confidence > 0.5:
        reach += 0.5 / len(truth)  # a continuity correction, since counts move in whole clips
    ours, theirs = float(statistic(truth, challenger)), float(statistic(truth, champion))
    return Comparison(ours, theirs, float(ours - theirs - reach), float(ours - theirs + reach), len(truth))
