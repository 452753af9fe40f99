"""The one interface through which search, training, evaluation and serving use both tasks."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from timbrel.features.feature_set import FeatureSet

Callback = Callable[[int, Mapping[str, float]], None]
"""Receives a step and its curve points. A search prunes on `SCORE` by raising from it."""

SCORE = "dev_score"
"""The one number that ranks trials; higher is better."""


@dataclass(frozen=True)
class Dataset:
    clips: pd.DataFrame
    """Manifest rows."""
    feature_sets: Mapping[str, FeatureSet]
    """By view. A set may hold more clips than `clips`, in any order."""
    noise: Mapping[str, FeatureSet] = field(default_factory=dict)
    """By view, the recordings in the settings' noise folders."""

    def features(self, view: str) -> FeatureSet:
        """A view's features in the order of `clips`, joined by id."""
        return self.feature_sets[view].take(self.clips["id"])

    def where(self, mask: Any) -> Self:
        return type(self)(self.clips[mask].reset_index(drop=True), self.feature_sets, self.noise)


@dataclass(frozen=True)
class TrialResult:
    scores: dict[str, float]
    """The dev score of each target, which takes its own best trial. Their mean is `SCORE`."""
    metrics: dict[str, float]
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By target, settings that the trial found for the final fit, such as the epoch it stopped at."""


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]
    """Detail for the report, by name."""


class Model(Protocol):
    """Predicts one target: an attribute, or the speaker."""

    @property
    def views(self) -> list[str]:
        """The front ends that `scores` reads."""

    def scores(self, features: Mapping[str, FeatureSet]) -> np.ndarray:
        """`[clips, k]`, each row independent of the others. A long file's windows are averaged here."""

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """The prediction columns that this model fills."""

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and numeric arrays from which `Task.restore` rebuilds the model."""


class Task(Protocol):
    """Implemented by the module `timbrel.tasks.<name>.task`. `settings` is that task's `ModelSettings`."""

    def objective(self, development: Dataset, seed: int) -> Callable[[Any, Callback], TrialResult]:
        """A function that scores settings on dev, and keeps what later trials can reuse."""

    def targets(self, clips: pd.DataFrame) -> list[str]:
        """The targets that these development clips can train."""

    def train(
        self, development: Dataset, settings: Mapping[str, Any], seed: int, callback: Callback
    ) -> dict[str, Model]:
        """Fit each target on train and dev together, with that target's settings."""

    def evaluate(
        self,
        models: Mapping[str, Model],
        predictions: pd.DataFrame,
        development: Dataset,
        test: Dataset,
        settings: Mapping[str, Any],
        seed: int,
    ) -> Evaluation:
        """Score `predictions`, whose rows match `test.clips`, beside the task's baselines."""

    def restore(self, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Model: ...


def task_module(name: str) -> str:
    return f"timbrel.tasks.{name}.task"


def get_task(name: str) -> Task:
    return importlib.import_module(task_module(name))
