"""The task contract: all that differs between tasks. No code outside `tasks/` asks which task it has.

Every command reads `params.yaml` through the tasks, so a task's module imports its heavy code only inside
the methods that use it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from timbrel.tasks.amendments import Amendments, Places
from timbrel.tasks.results import Callback, Evaluation, TargetScores, TrialResult
from timbrel.tasks.settings import ModelSettings, TaskParams

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from timbrel.corpus.manifest import CorpusInfo
    from timbrel.corpus.requirements import Requirements
    from timbrel.features.feature_set import FeatureSet
    from timbrel.features.view import View
    from timbrel.metrics.metric import Metric
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.dataset import Dataset
    from timbrel.tasks.exhibits import Exhibits
    from timbrel.tasks.measures import Measured


class Model(Protocol):
    """Predicts one target."""

    @property
    def views(self) -> list[View]:
        """The features that `scores` reads."""

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """`[clips, k]`, each row independent of the others. A long file gets the mean over its windows."""

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """The target's prediction columns, from `scores`."""

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and numeric arrays from which `Task.restore` rebuilds the model."""


class TellsVoices(Model, Protocol):
    """A model that also gives speaker embeddings, by which a timeline is divided into turns."""

    @property
    def same_voice(self) -> float:
        """The mean cosine similarity above which two groups of embeddings count as one speaker's."""

    def voices(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """`[clips, size]` embeddings of unit length, for known and unknown speakers alike."""


@dataclass(frozen=True)
class Column:
    """A column of predictions, on the command line, in Python and over HTTP."""

    name: str
    kind: type[float] | type[str]
    without_speech: str | None = None
    """Its value for a recording that holds no speech."""


@dataclass(frozen=True)
class Rate:
    """A share of the clips that is shown beside the task's metric, such as those given a wrong name."""

    name: str
    column: str
    counts: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From the true labels and the predictions in `column`, a mask of the clips that count."""


@dataclass(frozen=True)
class Target:
    """What one registered model predicts."""

    name: str
    label: str
    """The manifest column that holds the truth."""
    columns: tuple[Column, ...]
    judged: str
    """The prediction column that is compared with the truth."""
    marks_turns: bool = False
    """Whether its model is a `TellsVoices`, which divides timelines into turns. Its first column then holds
    the speaker's name, or that column's `without_speech` value for an unknown speaker."""
    rates: tuple[Rate, ...] = ()


TaskSettings = TypeVar("TaskSettings", bound=ModelSettings)
TaskModel = TypeVar("TaskModel", bound=Model)


class Task(ABC, Generic[TaskSettings, TaskModel]):
    def __init__(
        self,
        *,
        params: type[TaskParams[TaskSettings]],
        requirements: Requirements,
        targets: tuple[Target, ...],
        metric: Metric,
        resampled: str,
        limits: str,
    ) -> None:
        self.name = requirements.task
        self.params = params
        """Its section of `params.yaml`."""
        self.requirements = requirements
        """The labels that it needs, and its split policy."""
        self.targets = {target.name: target for target in targets}
        self.metric = metric
        """The headline metric, which the gate compares."""
        self.resampled = resampled
        """The manifest column whose groups the gate's bootstrap resamples."""
        self.limits = limits
        """What its model cards warn of."""

    def headline(self, scores: TargetScores | None) -> str:
        return f"{self.metric.name} {scores.headline:.3f}" if scores else "no test clip is labelled"

    def trainable(self, clips: pd.DataFrame) -> list[str]:
        """The targets that these development clips can train."""
        return list(self.targets)

    @abstractmethod
    def objective(self, development: Dataset, seed: int) -> Callable[[TaskSettings, Callback], TrialResult]:
        """A function that scores one trial's settings on dev. It may cache work for later trials."""

    @abstractmethod
    def train(
        self, development: Dataset, settings: Mapping[str, TaskSettings], seed: int, callback: Callback
    ) -> Mapping[str, TaskModel]:
        """Fit each target on train and dev together, with that target's settings. `callback` gets losses."""

    @abstractmethod
    def evaluate(
        self,
        models: Mapping[str, TaskModel],
        predictions: pd.DataFrame,
        development: Dataset,
        test: Dataset,
        settings: Mapping[str, TaskSettings],
        seed: int,
    ) -> Evaluation:
        """Score `predictions`, whose rows match `test.clips`, beside the task's baselines.

        `test` also holds the models' views under each test condition.
        """

    @abstractmethod
    def restore(self, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TaskModel:
        """A model from its `state`, as this or any earlier release stored it."""

    @abstractmethod
    def exhibits(self, evaluation: Evaluation, test: pd.DataFrame, predictions: pd.DataFrame) -> Exhibits:
        """The report's figures and tables, from the test clips and their predictions."""

    def target_of(self, name: str, model: TaskModel) -> Target:
        """The target, with any columns that depend on the model, such as a probability for each class."""
        return self.targets[name]

    def measure(
        self, bundle: Bundle[TaskModel], clips: pd.DataFrame, predictions: pd.DataFrame, corpus: CorpusInfo
    ) -> Measured:
        """What `timbrel evaluate` can measure on a corpus whose labels may differ from the model's."""
        from timbrel.tasks.measures import Measured, headline_measure

        return Measured([headline_measure(self.metric, bundle.target, clips, predictions)], [])

    def common_ground(self, clips: pd.DataFrame, corpora: pd.Series) -> pd.Series:
        """A mask of the clips whose labels mean the same in every corpus. `corpora` names each clip's."""
        return corpora.notna()

    def resampling_units(self, clips: pd.DataFrame) -> pd.Series:
        """Each test clip's group in the gate's bootstrap. Another test set would have other such groups."""
        return clips[self.resampled].where(clips[self.resampled] != "", clips["id"])

    def card_facts(self, bundle: Bundle[TaskModel]) -> list[str]:
        """Lines about the training data, for the model card."""
        return []

    def classes(self, model: TaskModel) -> set[str]:
        """The answers that a model chooses among, if it has such a list."""
        return set()

    def renamed(self, challenger: Bundle[TaskModel], champion: Bundle[TaskModel]) -> dict[str, str]:
        """For each of the champion's classes that the challenger has under another name, that name."""
        return {}

    def obstacle(self, challenger: Bundle[TaskModel], champion: Bundle[TaskModel]) -> str:
        """Why the gate cannot compare the two models fairly, or an empty string if it can."""
        return ""

    def outdated(self, challenger: Bundle[TaskModel], champion: Bundle[TaskModel]) -> str:
        """Why a challenger that is merely no worse should replace the champion, or an empty string."""
        return ""

    def amendments(self, places: Places) -> Amendments:
        """What users have changed in this task's models, in one project."""
        return Amendments()
