"""A trial: one seed of every attribute's network, scored on speakers that it has not heard."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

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


@dataclass(frozen=True)
class Check:
    epoch: int
    score: float
    stretch: float


class Objective:
    """Keeps each fold's scaled features, so that a trial that changes only the network starts at once."""

    def __init__(self, development: Dataset, seed: int) -> None:
        self.development, self.seed = in_id_order(development), seed
        self.attributes = rated_attributes(development.clips)
        self._folds: dict[object, list[ValidationFold]] = {}

    def __call__(self, settings: AttributeSettings, callback: Callback) -> TrialResult:
        folds = self.folds(settings)
        trial = settings.changed({"seeds": 1, "stretch": 1})
        fits = [
            Fit(fold.examples, fold.attributes, trial, self.seed, fold.held_out, CHECK_EVERY)
            for fold in folds
        ]
        checks: dict[str, list[Check]] = {attribute: [] for attribute in self.attributes}
        # The folds advance together, so that each epoch has one pooled score to prune and stop on.
        for checkpoints in zip(*fits, strict=True):
            epoch = checkpoints[0].epoch
            curves = {"train_loss": float(np.mean([point.losses.mean() for point in checkpoints]))}
            predictions = [
                pd.DataFrame(point.predictions[:, 0].T, fold.truth.index, fold.attributes)
                for point, fold in zip(checkpoints, folds, strict=True)
                if point.predictions is not None
            ]
            if not predictions:
                callback(epoch, curves)
                continue
            pooled = pd.concat(predictions).reindex(columns=self.attributes)
            for attribute, history in checks.items():
                history.append(_check(epoch, self.development.clips[attribute], pooled[attribute], settings))
            scores = {f"dev_ccc_{attribute}": history[-1].score for attribute, history in checks.items()}
            callback(epoch, curves | scores | {SCORE: float(np.mean(list(scores.values())))})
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
        held_out = scaled(self.development.where(mask), [settings.front_end], examples.scaler)
        return ValidationFold(
            examples, rated_attributes(examples.clips), held_out, self.development.clips[mask]
        )


def _check(epoch: int, ratings: pd.Series, predicted: pd.Series, settings: AttributeSettings) -> Check:
    """The CCC that these predictions get once they are as widely spread as the ratings."""
    truth, prediction = pd.concat([ratings, predicted], axis=1).dropna().to_numpy().T
    if len(truth) < 2:
        return Check(epoch, 0.0, settings.stretch)
    stretch = settings.stretch
    if settings.calibrate:
        stretch = float(np.clip(truth.std() / max(prediction.std(), 1e-9), 1, MOST_STRETCH))
    return Check(epoch, float(ccc(truth, ratings.mean() + stretch * (prediction - ratings.mean()))), stretch)


def _best(history: list[Check]) -> Check:
    highest = max(check.score for check in history)
    return next(check for check in reversed(history) if check.score >= highest - NOISE)


def _result(best: dict[str, Check], settings: AttributeSettings) -> TrialResult:
    scores = {attribute: check.score for attribute, check in best.items()}
    metrics = {f"dev_ccc_{attribute}": score for attribute, score in scores.items()}
    learned = {
        attribute: {
            "stop_epoch": check.epoch if check.epoch < settings.epochs else None,
            "stretch": check.stretch,
        }
        for attribute, check in best.items()
    }
    return TrialResult(scores, metrics | {"dev_ccc_mean": float(np.mean(list(scores.values())))}, learned)
