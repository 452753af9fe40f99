"""What a trial, a search and an evaluation find, as the next stage receives it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Callback = Callable[[int, Mapping[str, float]], None]
"""Receives a step and its curve points. A search prunes on `SCORE` by raising from it."""

SCORE = "dev_score"
"""The one number that ranks trials; higher is better."""

DEV_CLIPS = "dev_clips"
"""The name of the metric that counts a trial's dev clips. It tells the search how noisy the scores are."""

AS_RECORDED = "as recorded"


@dataclass(frozen=True)
class TrialResult:
    scores: dict[str, float]
    """Each target's dev score, by which its own best trial is chosen. Their mean is `SCORE`."""
    metrics: dict[str, float]
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By target, settings that the trial found for the final fit, such as the epoch it stopped at."""


@dataclass(frozen=True)
class Choice:
    """One target's best trial."""

    trial: int
    score: float
    values: dict[str, Any]
    """The settings that the final fit uses instead of those in `params.yaml`."""


@dataclass(frozen=True)
class TargetScores:
    headline: float
    """In the task's metric."""
    metrics: dict[str, float]
    """For the model's card, by their names in `metrics.json` and MLflow."""
    versions: dict[str, dict[str, float]] = field(default_factory=dict)
    """The task's metric and the target's rates, for `AS_RECORDED` and then for each condition. The evaluate
    stage fills this in."""
    baselines: dict[str, float] = field(default_factory=dict)
    """Each baseline system's score in the task's metric, by the system's name."""

    @property
    def under_conditions(self) -> dict[str, float]:
        """The mean of each measure over the conditions, or empty if there are no conditions."""
        rows = [row for name, row in self.versions.items() if name != AS_RECORDED]
        return {measure: fmean(row[measure] for row in rows) for measure in rows[0]} if rows else {}


@dataclass(frozen=True)
class Evaluation:
    targets: dict[str, TargetScores]
    """For each target that some test clip has a label for."""
    shared: dict[str, float] = field(default_factory=dict)
    """Metrics that belong to no one model, such as means and baselines."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Detailed tables by name, in the order in which the report shows them."""
    caveats: list[str] = field(default_factory=list)
    """Sentences for the run's summary."""

    def rounded(self, digits: int) -> Evaluation:
        def short(metrics: dict[str, float]) -> dict[str, float]:
            return {name: round(float(value), digits) for name, value in metrics.items()}

        targets = {name: replace(each, metrics=short(each.metrics)) for name, each in self.targets.items()}
        return replace(self, targets=targets, shared=short(self.shared))

    @property
    def metrics(self) -> dict[str, float]:
        own = (target.metrics for target in self.targets.values())
        return self.shared | {name: value for metrics in own for name, value in metrics.items()}
