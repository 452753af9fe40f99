"""Whether the labels that have changed since a champion was trained were corrected or corrupted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.metrics.bootstrap import compare
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.labels import labels_of, same_audio
from timbrel.tasks.measures import judged

MAX_CLIPS = 200
RATING_TOLERANCE = 1e-5
"""Ratings this close count as unchanged, since bundle format 1 kept them in single precision."""


@dataclass(frozen=True)
class Outdated:
    """Why a challenger may replace the champion without being better, provided that it is not worse."""

    reason: str
    certain: bool = True
    """If so, the challenger's score may be lower by up to the margin. If not, it may not be lower at all."""


def relabelled(champion: Bundle[Any], development: pd.DataFrame) -> pd.Series:
    """For each training clip whose label has changed, the old label that the champion was trained on."""
    label, taught = champion.target.label, champion.training_labels
    if taught is None:
        return pd.Series()
    clips = development[is_labelled(development, label)]
    before = same_audio(labels_of(clips, ""), taught[is_labelled(taught, label)])[label]
    now = clips.loc[before.index, label]
    if champion.task.metric.discrete:
        return before[before != now]
    return before[~np.isclose(before, now, RATING_TOLERANCE)]


def correction(
    challenger: Bundle[Any],
    champion: Bundle[Any],
    clips: pd.DataFrame,
    before: pd.Series,
    predict: Callable[[Bundle[Any], pd.DataFrame], pd.DataFrame],
    confidence: float,
) -> Outdated | None:
    """Judge the new labels of `clips`, whose old labels are `before`. None if they look corrupted.

    A model fits true labels more easily than false ones, since the other clips agree with them. So each
    model is scored on these clips against the labels that it was trained on, and the two fits are compared.
    """
    changed = "a label that has" if len(clips) == 1 else f"{len(clips)} labels that have"
    reason = f"the champion was trained on {changed} since changed"
    if len(clips) < 2:
        return Outdated(reason, certain=False)
    metric, target = challenger.task.metric, challenger.target
    sample = clips.sort_values("sound")[:MAX_CLIPS]
    labels = [sample[target.label].to_numpy(), before[sample.index].to_numpy()]
    answers = [
        judged(metric, target, sample, predict(model, sample)).to_numpy() for model in (challenger, champion)
    ]
    statistic = metric.in_slice(np.concatenate(labels))

    def fits(rows: np.ndarray) -> np.ndarray:
        return np.array(
            [[statistic(truth[rows], answer[rows])] for truth, answer in zip(labels, answers, strict=True)]
        )

    (gain,) = compare(fits, np.arange(len(sample)), confidence, metric.discrete)
    return None if gain.high < 0 else Outdated(reason, certain=gain.low > 0)
