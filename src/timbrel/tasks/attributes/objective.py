"""A trial: one seed of every attribute's network, scored on speakers that it has not heard."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from timbrel.metrics.metric import overall
from timbrel.metrics.scores import ccc
from timbrel.tasks.attributes.examples import Examples, in_id_order, rated_attributes, scaled, speaker_folds
from timbrel.tasks.attributes.fitting import Fit
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.results import SCORE, Callback, TrialResult

# Above this, the dev split alone gives a stable choice, and folds would only multiply the time.
SMALL_CORPUS = 3000
CHECK_EVERY = 5
# An earlier epoch must win by more than this: the last ones, at a falling rate, are the steadier.
NOISE = 0.01
# Predictions that barely vary are not worth magnifying.
MOST_STRETCH = 1.5
CACHE_BYTES = 2**30


@dataclass(frozen=True)
class ValidationFold:
    examples: Examples
    attributes: list[str]
    """Those that its training clips have ratings for."""
    held_out: np.ndarray
    truth: pd.DataFrame
    """The clip of each held-out row: first as recorded, then those that are `under_conditions`."""


@dataclass(frozen=True)
class Check:
    epoch: int
    as_recorded: float
    under_conditions: float | None
    stretch: float

    @property
    def score(self) -> float:
        return overall(self.as_recorded, self.under_conditions)


class Objective:
    """Keeps each fold's scaled features, so that a trial that changes only the network starts at once."""

    def __init__(self, development: Dataset, seed: int) -> None:
        self.development, self.seed = in_id_order(development), seed
        self.attributes = rated_attributes(development.clips)
        self.means = self.development.clips[self.attributes].mean()
        self._folds: dict[object, list[ValidationFold]] = {}

    def __call__(self, settings: AttributeSettings, callback: Callback) -> TrialResult:
        folds = self.folds(settings)
        trial = settings.changed({"seeds": 1, "stretch": 1})
        fits = [
            Fit(fold.examples, fold.attributes, trial, self.seed, fold.held_out, CHECK_EVERY)
            for fold in folds
        ]
        checks: dict[str, list[Check]] = {attribute: [] for attribute in self.attributes}
        truth = pd.concat([fold.truth for fold in folds], ignore_index=True)
        # The folds advance together, so that each epoch has one pooled score to prune and stop on.
        for checkpoints in zip(*fits, strict=True):
            epoch = checkpoints[0].epoch
            curves = {"train_loss": float(np.mean([point.losses.mean() for point in checkpoints]))}
            predictions = [
                pd.DataFrame(point.predictions[:, 0].T, columns=fold.attributes)
                for point, fold in zip(checkpoints, folds, strict=True)
                if point.predictions is not None
            ]
            if not predictions:
                callback(epoch, curves)
                continue
            pooled = pd.concat(predictions, ignore_index=True).reindex(columns=self.attributes)
            for attribute, history in checks.items():
                history.append(
                    _check(epoch, truth, attribute, pooled[attribute], self.means[attribute], settings)
                )
            latest = {attribute: history[-1] for attribute, history in checks.items()}
            score = float(np.mean([check.score for check in latest.values()]))
            callback(epoch, curves | _metrics(latest) | {SCORE: score})
            if all(epoch - _best(history).epoch >= settings.patience for history in checks.values()):
                break
        return _result({attribute: _best(history) for attribute, history in checks.items()}, settings)

    def folds(self, settings: AttributeSettings) -> list[ValidationFold]:
        key = Examples.key(settings), settings.search_folds
        if key not in self._folds:
            kept = sum(fold.examples.inputs.nbytes for each in self._folds.values() for fold in each)
            if kept > CACHE_BYTES:
                self._folds.clear()
            self._folds[key] = [self._fold(mask, settings) for mask in self._masks(settings.search_folds)]
        return self._folds[key]

    def _masks(self, count: int) -> list[np.ndarray]:
        clips = self.development.clips
        masks = speaker_folds(clips, count) if len(clips) < SMALL_CORPUS else []
        usable = [mask for mask in masks if rated_attributes(clips[~mask])]
        return usable or [(clips["split"] == "dev").to_numpy()]

    def _fold(self, mask: np.ndarray, settings: AttributeSettings) -> ValidationFold:
        examples = Examples.of(self.development.where(~mask), settings)
        held_out, views = self.development.where(mask), [settings.view]
        views += [settings.view.under(condition) for condition in held_out.conditions("dev")]
        truth = pd.concat(
            [
                held_out.clips[held_out.has(view)].assign(under_conditions=bool(view.condition))
                for view in views
            ]
        )
        inputs = scaled(held_out, views, examples.scaler)
        return ValidationFold(examples, rated_attributes(examples.clips), inputs, truth)


def _check(
    epoch: int,
    truth: pd.DataFrame,
    attribute: str,
    predicted: pd.Series,
    mean: float,
    settings: AttributeSettings,
) -> Check:
    """The CCC that these predictions get once they are as widely spread as the ratings."""
    pairs = pd.concat([truth[attribute], predicted], axis=1)
    recorded, changed = (
        pairs[truth["under_conditions"] == wanted].dropna().to_numpy().T for wanted in (False, True)
    )
    if recorded.shape[1] < 2:
        return Check(epoch, 0.0, None, settings.stretch)
    stretch = settings.stretch
    if settings.calibrate:
        stretch = float(np.clip(recorded[0].std() / max(recorded[1].std(), 1e-9), 1, MOST_STRETCH))

    def score(ratings: np.ndarray, predictions: np.ndarray) -> float:
        return float(ccc(ratings, mean + stretch * (predictions - mean)))

    return Check(epoch, score(*recorded), score(*changed) if changed.shape[1] >= 2 else None, stretch)


def _metrics(checks: dict[str, Check]) -> dict[str, float]:
    metrics = {f"dev_ccc_{attribute}": check.as_recorded for attribute, check in checks.items()}
    metrics["dev_ccc_mean"] = float(np.mean(list(metrics.values())))
    for attribute, check in checks.items():
        if check.under_conditions is not None:
            metrics[f"dev_ccc_{attribute}_under_conditions"] = check.under_conditions
    return metrics


def _best(history: list[Check]) -> Check:
    highest = max(check.score for check in history)
    return next(check for check in reversed(history) if check.score >= highest - NOISE)


def _result(best: dict[str, Check], settings: AttributeSettings) -> TrialResult:
    scores = {attribute: check.score for attribute, check in best.items()}
    learned = {
        attribute: {
            "stop_epoch": check.epoch if check.epoch < settings.epochs else None,
            "stretch": check.stretch,
        }
        for attribute, check in best.items()
    }
    return TrialResult(scores, _metrics(best), learned)
