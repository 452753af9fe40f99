"""Arousal, valence and dominance, as the task contract asks for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from timbrel.corpus.columns import RATINGS
from timbrel.corpus.requirements import Requirements
from timbrel.metrics.metric import CCC
from timbrel.support.errors import Wording
from timbrel.tasks.attributes.settings import AttributeParams, AttributeSettings
from timbrel.tasks.contract import Column, Target, Task
from timbrel.tasks.exhibits import Exhibits, Scatter
from timbrel.tasks.results import Callback, Evaluation, TrialResult

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from timbrel.corpus.manifest import CorpusInfo
    from timbrel.tasks.attributes.model import AttributeModel
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.dataset import Dataset
    from timbrel.tasks.measures import Measured

LIMITS: Wording = (
    "It estimates how listeners rated this corpus, not what a person feels. "
    "Expect lower accuracy on other languages, "
    "microphones and speaking styles. Do not use it for decisions about people."
)


class AttributesTask(Task[AttributeSettings, "AttributeModel"]):
    def trainable(self, clips: pd.DataFrame) -> list[str]:
        from timbrel.tasks.attributes.labels import rated_attributes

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
        from timbrel.tasks.attributes.scales import scale_changed

        return "the two were trained on different rating scales" * scale_changed(challenger, champion)


ATTRIBUTES = AttributesTask(
    params=AttributeParams,
    requirements=Requirements("attributes", labels=RATINGS, holds_out="speakers", also_teach="emotion"),
    targets=tuple(Target(name, label=name, columns=(Column(name, float),), judged=name) for name in RATINGS),
    metric=CCC,
    resampled="speaker",
    limits=LIMITS,
)
