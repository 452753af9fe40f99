"""A model's answers for the test clips, as recorded and under each condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.features.extraction import Extractor
from timbrel.features.view import Condition
from timbrel.tasks.contract import Target, Task
from timbrel.tasks.measures import judged
from timbrel.tasks.results import AS_RECORDED
from timbrel.tasks.scoring import Bundles, predict_clips, views_of


@dataclass(frozen=True)
class Answers:
    recorded: pd.DataFrame
    """Prediction columns, indexed like the clips."""
    under: dict[str, pd.DataFrame]
    """Prediction columns for each condition. Every condition covers the same subset of the clips."""

    @classmethod
    def of(
        cls, bundles: Bundles, clips: pd.DataFrame, extractor: Extractor, conditions: Sequence[Condition]
    ) -> Self:
        # Extracting every view in one call decodes each file only once.
        extractor.fill(
            [view.under(each) for each in (None, *conditions) for view in views_of(bundles)], clips
        )
        under = {each.name: predict_clips(bundles, clips, extractor, each) for each in conditions}
        return cls(predict_clips(bundles, clips, extractor), under)

    def versions(self) -> dict[str, pd.DataFrame]:
        return {AS_RECORDED: self.recorded} | self.under


def score_versions(
    task: Task[Any, Any], target: Target, clips: pd.DataFrame, answers: Answers
) -> dict[str, dict[str, float]]:
    """As recorded and under each condition: the task's metric and the target's rates, by their names."""
    scores = {}
    for name, predictions in answers.versions().items():
        labelled = clips.loc[predictions.index].pipe(lambda rows: rows[is_labelled(rows, target.label)])
        if len(labelled):
            truth, rows = labelled[target.label].to_numpy(), predictions.loc[labelled.index]
            score = task.metric.statistic(truth, judged(task.metric, target, labelled, rows).to_numpy())
            scores[name] = {task.metric.name: float(score)}
            for rate in target.rates:
                scores[name][rate.name] = float(np.mean(rate.counts(truth, rows[rate.column].to_numpy())))
    return scores
