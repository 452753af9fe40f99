"""Emotion categories, as the task contract asks for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from timbrel.corpus.requirements import Requirements
from timbrel.metrics.metric import UAR
from timbrel.support.errors import Wording
from timbrel.tasks.contract import Column, Target, Task
from timbrel.tasks.emotion.columns import CONFIDENCE, probability_column
from timbrel.tasks.emotion.settings import TARGET, EmotionParams, EmotionSettings
from timbrel.tasks.exhibits import Bars, Confusions, Exhibits
from timbrel.tasks.results import Callback, Evaluation, TrialResult

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.corpus.manifest import CorpusInfo
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.dataset import Dataset
    from timbrel.tasks.emotion.model import EmotionModel
    from timbrel.tasks.measures import Measured

LIMITS: Wording = (
    "It says which of this corpus's labels the speech sounds most like, not what a person feels. "
    "Expect lower accuracy "
    "on other languages and speaking styles, above all on real emotion if the corpus is acted. Do not use it "
    "for decisions about people."
)


class EmotionTask(Task[EmotionSettings, "EmotionModel"]):
    def objective(
        self, development: Dataset, seed: int
    ) -> Callable[[EmotionSettings, Callback], TrialResult]:
        from timbrel.tasks.emotion.objective import Objective

        return Objective(development, seed)

    def train(
        self, development: Dataset, settings: Mapping[str, EmotionSettings], seed: int, callback: Callback
    ) -> Mapping[str, EmotionModel]:
        from timbrel.tasks.emotion.training import train

        return {TARGET: train(development, settings[TARGET], seed, callback)}

    def evaluate(
        self,
        models: Mapping[str, EmotionModel],
        predictions: pd.DataFrame,
        development: Dataset,
        test: Dataset,
        settings: Mapping[str, EmotionSettings],
        seed: int,
    ) -> Evaluation:
        from timbrel.tasks.emotion.evaluation import evaluate

        return evaluate(predictions, development, test, settings[TARGET], seed)

    def restore(self, config: dict[str, Any], arrays: Mapping[str, Any]) -> EmotionModel:
        from timbrel.tasks.emotion.model import EmotionModel

        return EmotionModel.restore(config, arrays)

    def exhibits(self, evaluation: Evaluation, test: pd.DataFrame, predictions: pd.DataFrame) -> Exhibits:
        tables = {name: table for name, table in evaluation.tables.items() if name != "confusion"}
        recall = Bars("Recall by emotion", tables["by_emotion"].set_index("emotion")["recall"])
        return Exhibits([Confusions("emotion", test["emotion"], predictions[TARGET]), recall], tables)

    def target_of(self, name: str, model: EmotionModel) -> Target:
        probabilities = (Column(probability_column(emotion), float) for emotion in model.classes)
        return replace(self.targets[name], columns=(*self.targets[name].columns, *probabilities))

    def measure(
        self, bundle: Bundle[EmotionModel], clips: pd.DataFrame, predictions: pd.DataFrame, corpus: CorpusInfo
    ) -> Measured:
        from timbrel.tasks.emotion.elsewhere import measure

        return measure(bundle, clips, predictions)

    def common_ground(self, clips: pd.DataFrame, corpora: pd.Series) -> pd.Series:
        return corpora.groupby(clips["emotion"]).transform("nunique") == corpora.nunique()

    def card_facts(self, bundle: Bundle[EmotionModel]) -> list[str]:
        return [f"Classes: {', '.join(bundle.model.classes)}"]

    def classes(self, model: EmotionModel) -> set[str]:
        return set(model.classes)

    def outdated(self, challenger: Bundle[EmotionModel], champion: Bundle[EmotionModel]) -> str:
        new, old = challenger.about, champion.about
        on_purpose = (new.merged, new.emotions) != (old.merged, old.emotions)
        if on_purpose and challenger.model.classes != champion.model.classes:
            return "the champion has other classes than those now asked for"
        return ""


EMOTION = EmotionTask(
    params=EmotionParams,
    requirements=Requirements("emotion", labels=("emotion",), holds_out="speakers", classes="emotion"),
    targets=(
        Target(
            TARGET, label="emotion", columns=(Column(TARGET, str), Column(CONFIDENCE, float)), judged=TARGET
        ),
    ),
    metric=UAR,
    resampled="speaker",
    limits=LIMITS,
)
