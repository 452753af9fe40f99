"""The speaker folds that a trial is scored on, and the epoch that it chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from timbrel.metrics.metric import overall
from timbrel.tasks.dataset import Dataset, speaker_folds, speaker_groups
from timbrel.tasks.dense.examples import Examples, Labels, scaled
from timbrel.tasks.dense.settings import DenseSettings

# With this many clips the dev split alone gives a stable choice, and folds would only multiply the time.
SMALL_CORPUS = 3000
CHECK_EVERY = 5
# An earlier epoch must win by more than this, since the last epochs, at a falling learning rate, are more
# stable.
NOISE = 0.01
CACHE_BYTES = 2**30


@dataclass(frozen=True)
class ValidationFold:
    examples: Examples
    held_out: np.ndarray
    truth: pd.DataFrame
    """The manifest row for each row of `held_out`. Degraded copies come last, marked `under_conditions`."""


class ValidationFolds:
    """Keeps each fold's scaled features, so that a trial that changes only the network starts at once."""

    def __init__(self, development: Dataset, labels: Labels) -> None:
        self.development, self.labels = development.in_id_order(), labels
        self._folds: dict[object, list[ValidationFold]] = {}

    def __call__(self, settings: DenseSettings) -> list[ValidationFold]:
        key = Examples.key(settings), settings.search_folds
        if key not in self._folds:
            kept = sum(fold.examples.inputs.nbytes for each in self._folds.values() for fold in each)
            if kept > CACHE_BYTES:
                self._folds.clear()
            self._folds[key] = [self._fold(mask, settings) for mask in self._masks(settings.search_folds)]
        return self._folds[key]

    def _masks(self, count: int) -> list[np.ndarray]:
        """Each fold's mask of held-out clips. A speaker without labels to score on trains in every fold."""
        clips, speakers = self.development.clips, speaker_groups(self.development.clips)
        scored = clips[self.labels(clips).notna().any(axis=1)]
        folds = speaker_folds(scored, count) if len(clips) < SMALL_CORPUS else []
        masks = [speakers.isin(speaker_groups(scored[fold])).to_numpy() for fold in folds]
        usable = [mask for mask in masks if len(self.labels(clips[~mask]).columns)]
        return usable or [(clips["split"] == "dev").to_numpy()]

    def _fold(self, mask: np.ndarray, settings: DenseSettings) -> ValidationFold:
        examples = Examples.of(self.development.where(~mask), settings, self.labels)
        held_out, views = self.development.where(mask), [settings.view]
        views += [settings.view.under(condition) for condition in held_out.conditions("dev")]
        truth = pd.concat(
            [
                held_out.clips[held_out.has(view)].assign(under_conditions=bool(view.condition))
                for view in views
            ]
        )
        return ValidationFold(examples, scaled(held_out, views, examples.scaler), truth)


@dataclass(frozen=True)
class Check:
    """A trial's scores on the held-out speakers after one epoch."""

    epoch: int
    as_recorded: float
    under_conditions: float | None

    @property
    def score(self) -> float:
        return overall(self.as_recorded, self.under_conditions)


TaskCheck = TypeVar("TaskCheck", bound=Check)


def best_check(history: Sequence[TaskCheck]) -> TaskCheck:
    """The latest check whose score is within `NOISE` of the highest."""
    highest = max(check.score for check in history)
    return next(check for check in reversed(history) if check.score >= highest - NOISE)


def has_stalled(history: Sequence[Check], patience: int) -> bool:
    """Whether `patience` epochs have passed without a gain above `NOISE`, so a plateau also ends a trial."""
    improved = history[0]
    for check in history:
        if check.score > improved.score + NOISE:
            improved = check
    return history[-1].epoch - improved.epoch >= patience
