"""Scores with their intervals: overall, by slice of the clips, and as differences between two models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.corpus.slices import slices
from timbrel.metrics.bootstrap import Statistic, compare, interval
from timbrel.metrics.metric import Metric
from timbrel.metrics.scores import accuracy, auc, uar
from timbrel.tasks.contract import Target
from timbrel.tasks.dataset import speaker_groups

ALL_CLIPS = "all"
SCORE_COLUMNS = ["slice", "measure", "value", "low", "high", "clips"]
ONE_SIDE_OF_95 = 0.975
SHARES = (accuracy, auc, uar)


@dataclass(frozen=True)
class Measure:
    name: str
    statistic: Statistic
    truth: pd.Series
    answers: pd.Series
    """Both are indexed by the clips that they cover."""


class Measured(NamedTuple):
    measures: list[Measure]
    notes: list[str]
    """Sentences on what was mapped or left out. If there are no measures, they say why."""


def judged(metric: Metric, target: Target, clips: pd.DataFrame, predictions: pd.DataFrame) -> pd.Series:
    """The prediction column that the metric reads, with missing predictions filled in.

    A missing class counts as wrong and a missing rating as the mean, so that no model gains by not answering.
    """
    labelled = clips.loc[is_labelled(clips, target.label), target.label].to_numpy()
    if metric.discrete:
        return predictions[target.judged].fillna("")
    return predictions[target.judged].fillna(metric.trivial(labelled) if len(labelled) else 0)


def headline_measure(
    metric: Metric, target: Target, clips: pd.DataFrame, predictions: pd.DataFrame
) -> Measure:
    truth = clips.loc[is_labelled(clips, target.label), target.label]
    answers = judged(metric, target, clips, predictions)[truth.index]
    return Measure(metric.name, metric.statistic, truth, answers)


def score_rows(measure: Measure, clips: pd.DataFrame, by: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """`SCORE_COLUMNS` for all the clips and for each slice. The 95% interval resamples speakers."""
    for name, some in _parts(clips.loc[measure.truth.index], by):
        truth, answers = _as_numbers(measure.truth[some.index], measure.answers[some.index])
        if not np.isnan(value := float(measure.statistic(truth, answers))):
            bounds = interval(measure.statistic, truth, answers, pd.factorize(speaker_groups(some))[0])
            yield dict(zip(SCORE_COLUMNS, (name, measure.name, value, *bounds, len(some)), strict=True))


def difference_rows(
    one: Measure, other: Measure, clips: pd.DataFrame, by: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """Like `score_rows`, for `one` minus `other`. It pairs the clips that have the same truth in both."""
    shared = one.truth.index.intersection(other.truth.index)
    for name, some in _parts(clips.loc[shared[one.truth[shared] == other.truth[shared]]], by):
        truth, *answers = _as_numbers(*(each[some.index] for each in (one.truth, one.answers, other.answers)))
        both = np.stack(answers)

        def scores(rows: np.ndarray, truth: np.ndarray = truth, both: np.ndarray = both) -> np.ndarray:
            return one.statistic(truth[rows], both[:, rows])[:, None]

        if not np.isnan(scores(np.arange(len(truth)))).any():
            (gain,) = compare(scores, pd.factorize(speaker_groups(some))[0], ONE_SIDE_OF_95, False)
            bounds = (
                np.clip([gain.low, gain.high], -1, 1) if one.statistic in SHARES else (gain.low, gain.high)
            )
            values = name, one.name, gain.challenger - gain.champion, *map(float, bounds), len(some)
            yield dict(zip(SCORE_COLUMNS, values, strict=True))


def _parts(clips: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """All the clips and then each slice. A part with only one clip is skipped, since it has no interval."""
    parts = {ALL_CLIPS: clips} | {name: clips[mask] for name, mask in slices(clips, by).items()}
    return ((name, some) for name, some in parts.items() if len(some) >= 2)


def _as_numbers(*columns: pd.Series) -> list[np.ndarray]:
    """The columns as numeric arrays. Class names become whole numbers, which compare far faster."""
    if all(map(pd.api.types.is_numeric_dtype, columns)):
        return [column.to_numpy(float) for column in columns]
    return np.split(pd.factorize(np.concatenate(columns))[0], len(columns))
