"""A search trial: one network, scored and calibrated on held-out speakers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from timbrel.metrics.calibration import fit_temperature
from timbrel.metrics.scores import uar
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.validation import CHECK_EVERY, Check, ValidationFolds, best_check, has_stalled
from timbrel.tasks.emotion.fitting import clip_weights, indicators, training_of
from timbrel.tasks.emotion.settings import TARGET, EmotionSettings
from timbrel.tasks.results import DEV_CLIPS, SCORE, Callback, TrialResult


@dataclass(frozen=True)
class EmotionCheck(Check):
    logits: np.ndarray

    @property
    def metrics(self) -> dict[str, float]:
        changed = {} if self.under_conditions is None else {"dev_uar_under_conditions": self.under_conditions}
        return {"dev_uar": self.as_recorded} | changed


class Objective:
    def __init__(self, development: Dataset, seed: int) -> None:
        self.folds, self.seed = ValidationFolds(development, indicators), seed
        self.classes = list(indicators(development.clips))

    def __call__(self, settings: EmotionSettings, callback: Callback) -> TrialResult:
        folds, trial = self.folds(settings), settings.changed({"seeds": 1})
        fits = [
            training_of(fold.examples, self.classes, trial, self.seed, fold.held_out, CHECK_EVERY)
            for fold in folds
        ]
        truth = pd.concat([fold.truth for fold in folds])
        classes = pd.Index(self.classes).get_indexer(pd.Index(truth["emotion"]))
        changed = truth["under_conditions"].to_numpy()
        history: list[EmotionCheck] = []
        # The folds advance together, so that each epoch has one pooled score to prune and stop on.
        for epochs in zip(*fits, strict=True):
            number, curves = epochs[0].number, {"train_loss": float(np.mean([each.loss for each in epochs]))}
            if watched := [each.watched[0] for each in epochs if each.watched is not None]:
                history.append(_check(number, classes, np.concatenate(watched), changed))
                curves |= history[-1].metrics | {SCORE: history[-1].score}
            callback(number, curves)
            if watched and has_stalled(history, settings.patience):
                break
        best = best_check(history)
        weights = clip_weights(truth["emotion"], settings)
        learned = {
            "stop_epoch": best.epoch if best.epoch < settings.epochs else None,
            "temperature": settings.temperature or fit_temperature(classes, best.logits, weights),
        }
        metrics = best.metrics | {DEV_CLIPS: float((~changed).sum())}
        return TrialResult({TARGET: best.score}, metrics, {TARGET: learned})


def _check(epoch: int, classes: np.ndarray, logits: np.ndarray, changed: np.ndarray) -> EmotionCheck:
    def score(rows: np.ndarray) -> float:
        return float(uar(classes[rows], logits[rows].argmax(1)))

    return EmotionCheck(epoch, score(~changed), score(changed) if changed.any() else None, logits)
