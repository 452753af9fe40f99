"""A metric as the gate uses it: overall, within one slice of the clips, and for a trivial predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from timbrel.metrics.bootstrap import Statistic
from timbrel.metrics.scores import accuracy, ccc, rmse, uar


@dataclass(frozen=True)
class Metric:
    name: str
    statistic: Statistic
    """Higher is better. Like those of `scores.py`, it is taken along the last axis."""
    discrete: bool
    """Whether truths are classes rather than amounts. The statistic may then get them as whole numbers."""
    trivial: Callable[[np.ndarray], Any]
    """From the truths, the best answer that ignores the audio."""
    slice_name: str
    in_slice: Callable[[np.ndarray], Statistic]
    """From all the truths, the statistic that judges one slice of the clips, such as an emotion."""


def overall(as_recorded: float, under_conditions: float | None) -> float:
    """The score that the search and the gate use: the mean of the scores as recorded and under conditions."""
    return as_recorded if under_conditions is None else (as_recorded + under_conditions) / 2


def commonest(truth: np.ndarray) -> Any:
    values, counts = np.unique(truth, return_counts=True)
    return values[counts.argmax()]


def _closeness(all_truths: np.ndarray) -> Statistic:
    # Ratings hardly vary within one emotion, which makes CCC there mostly noise.
    deviation = all_truths.std() or 1
    return lambda truth, prediction: -rmse(truth, prediction) / deviation


CCC = Metric("CCC", ccc, False, np.mean, "-RMSE / deviation", _closeness)
ACCURACY = Metric("accuracy", accuracy, True, commonest, "accuracy", lambda _: accuracy)
UAR = Metric("UAR", uar, True, commonest, "UAR", lambda _: uar)
