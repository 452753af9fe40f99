"""Whether a champion learnt labels that have since been corrected, rather than spoiled."""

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

MOST_CLIPS = 200
SAME_RATING = 1e-5
"""Format 1 kept ratings in single precision."""


@dataclass(frozen=True)
class Outdated:
    """Why a champion should yield to a challenger that is merely not worse."""

    reason: str
    certain: bool = True
    """Otherwise the challenger's score may not be lower at all."""


def relabelled(champion: Bundle[Any], development: pd.DataFrame) -> pd.Series:
    """The label that the champion learnt, for each of today's training clips that now has another."""
    label, taught = champion.target.label, champion.taught
    if taught is None:
        return pd.Series()
    clips = development[is_labelled(development, label)]
    before = same_audio(labels_of(clips, ""), taught[is_labelled(taught, label)])[label]
    now = clips.loc[before.index, label]
    return before[before != now if champion.task.metric.discrete else ~np.isclose(before, now, SAME_RATING)]


def correction(
    challenger: Bundle[Any],
    champion: Bundle[Any],
    clips: pd.DataFrame,
    before: pd.Series,
    predict: Callable[[Bundle[Any], pd.DataFrame], pd.DataFrame],
    confidence: float,
) -> Outdated | None:
    """For the `clips` whose labels were `before`. None if the new labels look spoiled.

    A model finds true labels easier to learn than false ones, since the other clips agree with them. So
    each model is scored on these clips against the labels that it was taught.
    """
    reason = f"the champion learnt {len(clips)} labels that have since changed"
    if len(clips) < 2:
        return Outdated(reason, certain=False)
    metric, target = challenger.task.metric, challenger.target
    some = clips.sort_values("sound")[:MOST_CLIPS]
    taught = [some[target.label].to_numpy(), before[some.index].to_numpy()]
    answers = [
        judged(metric, target, some, predict(each, some)).to_numpy() for each in (challenger, champion)
    ]
    statistic = metric.in_slice(np.concatenate(taught))

    def fits(rows: np.ndarray) -> np.ndarray:
        return np.array(
            [[statistic(own[rows], said[rows])] for own, said in zip(taught, answers, strict=True)]
        )

    (gain,) = compare(fits, np.arange(len(some)), confidence, metric.discrete)
    return None if gain.high < 0 else Outdated(reason, certain=gain.low > 0)
