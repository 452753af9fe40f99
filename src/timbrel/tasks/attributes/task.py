"""Arousal, valence and dominance, as the task contract asks for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from timbrel.corpus.columns import RATINGS
from timbrel.corpus.requirements import Requirements
from timbrel.metrics.metric import CCC
from timbrel.support.errors import Wording
from timbrel.tasks.attributes.settings import AttributeParams, AttributeSettings
from timbrel.tasks.contract import Column, Target, Task
from timbrel.tasks.exhibits import Exhibits, Scatter
from timbrel.tasks.results import Callback, Evaluation, TrialResult

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.corpus.manifest import CorpusInfo
    from timbrel.tasks.attributes.model import AttributeModel
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.dataset import Dataset
    from timbrel.tasks.measures import Measured

LIMITS: Wording = (
    "It estimates how listeners rated this corpus, not what a person feels. Expect less on other languages, "
    "microphones and speaking styles. Do not use it for decisions about people."
)
SCALE_TOLERANCE = 0.25
"""How far the mean or deviation of the same clips' ratings may move, in deviations, on one scale."""
FEWEST_SHARED_CLIPS = 5


class AttributesTask(Task[AttributeSettings, "AttributeModel"]):
    def trainable(self, clips: pd.DataFrame) -> list[str]:
        from timbrel.tasks.attributes.labels import (
            rated_attributes,
        )

        return rated_attributes(clips)

    def objective(
        self, development: Dataset, seed: int
    ) -> Callable[[AttributeSettings, Callback], TrialResult]:
        from timbrel.tasks.attributes.objective import Objective

        return Objective(development, seed)

    def train(
        self, development: Dataset, settings: Mapping[str, AttributeSettings], seed: int, callback: Callback
    ) -> Mapping[str, AttributeModel]:
        from timbrel.tasks.attributes.training import train

        return train(development, settings, seed, callback)

    def evaluate(
        self,
        models: Mapping[str, AttributeModel],
        predictions: pd.DataFrame,
        development: Dataset,
        test: Dataset,
        settings: Mapping[str, AttributeSettings],
        seed: int,
    ) -> Evaluation:
        from timbrel.tasks.attributes.evaluation import evaluate

        return evaluate(models, predictions, development, test, settings, seed)

    def restore(self, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> AttributeModel:
        from timbrel.tasks.attributes.model import AttributeModel

        return AttributeModel.restore(config, arrays)

    def exhibits(self, evaluation: Evaluation, test: pd.DataFrame, predictions: pd.DataFrame) -> Exhibits:
        predicted = [name for name in self.targets if name in predictions]
        return Exhibits(
            [Scatter(name, test[name], predictions[name]) for name in predicted], evaluation.tables
        )

    def training_record(self, clips: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
        return {"rating": clips[target].to_numpy(np.float32)}

    def measure(
        self,
        bundle: Bundle[AttributeModel],
        clips: pd.DataFrame,
        predictions: pd.DataFrame,
        corpus: CorpusInfo,
    ) -> Measured:
        from timbrel.tasks.attributes.elsewhere import measure

        return measure(bundle, clips, predictions, corpus)

    def card_facts(self, bundle: Bundle[AttributeModel]) -> list[str]:
        low, high = bundle.about.scale or (bundle.model.scale.lowest, bundle.model.scale.highest)
        return [f"Ratings from {low:g} to {high:g}"]

    def obstacle(self, challenger: Bundle[AttributeModel], champion: Bundle[AttributeModel]) -> str:
        return (
            "the two were trained on different rating scales" if _scale_changed(challenger, champion) else ""
        )


def _scale_changed(challenger: Bundle[AttributeModel], champion: Bundle[AttributeModel]) -> bool:
    if challenger.about.scale and champion.about.scale:
        return challenger.about.scale != champion.about.scale
    new, old = challenger.trained_on, champion.trained_on
    _, in_new, in_old = np.intersect1d(new["clip"], old["clip"], return_indices=True)
    now, before = new["rating"], old["rating"]
    rated = ~np.isnan(now[in_new] + before[in_old])
    if rated.sum() >= FEWEST_SHARED_CLIPS:
        now, before = now[in_new[rated]], before[in_old[rated]]
    now, before = now[~np.isnan(now)], before[~np.isnan(before)]
    moved = max(abs(now.mean() - before.mean()), abs(now.std() - before.std()))
    return bool(moved > SCALE_TOLERANCE * max(now.std(), before.std()))


ATTRIBUTES = AttributesTask(
    params=AttributeParams,
    requirements=Requirements("attributes", labels=RATINGS, holds_out="speakers", also_teach="emotion"),
    targets=tuple(Target(name, label=name, columns=(Column(name, float),), judged=name) for name in RATINGS),
    metric=CCC,
    resampled="speaker",
    limits=LIMITS,
)
