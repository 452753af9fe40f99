"""A search trial: one seed of every attribute's network, scored on held-out speakers."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from timbrel.metrics.scores import ccc
from timbrel.tasks.attributes.fitting import Fit
from timbrel.tasks.attributes.labels import rated_attributes, ratings_of
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.validation import CHECK_EVERY, Check, ValidationFolds, best_check, has_stalled
from timbrel.tasks.results import DEV_CLIPS, SCORE, Callback, TrialResult

# The limit on `stretch`, since predictions that barely vary are not worth magnifying.
MOST_STRETCH = 1.5


@dataclass(frozen=True)
class RatingCheck(Check):
    stretch: float


class Objective:
    def __init__(self, development: Dataset, seed: int) -> None:
        self.folds, self.seed = ValidationFolds(development, ratings_of), seed
        self.attributes = rated_attributes(development.clips)
        self.means = self.folds.development.clips[self.attributes].mean()

    def __call__(self, settings: AttributeSettings, callback: Callback) -> TrialResult:
        folds = self.folds(settings)
        trial = settings.changed({"seeds": 1, "stretch": 1})
        fits = [
            Fit(
                fold.examples,
                rated_attributes(fold.examples.clips),
                trial,
                self.seed,
                fold.held_out,
                CHECK_EVERY,
            )
            for fold in folds
        ]
        checks: dict[str, list[RatingCheck]] = {attribute: [] for attribute in self.attributes}
        truth = pd.concat([fold.truth for fold in folds], ignore_index=True)
        # The folds advance together, so that each epoch has one pooled score to prune and stop on.
        for checkpoints in zip(*fits, strict=True):
            epoch = checkpoints[0].epoch
            curves = {"train_loss": float(np.mean([point.losses.mean() for point in checkpoints]))}
            predictions = [
                pd.DataFrame(point.predictions[:, 0].T, columns=fit.attributes)
                for point, fit in zip(checkpoints, fits, strict=True)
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
            if all(has_stalled(history, settings.patience) for history in checks.values()):
                break
        return _result(_best_checks(checks, settings.joint), settings, (~truth["under_conditions"]).sum())


def _check(
    epoch: int,
    truth: pd.DataFrame,
    attribute: str,
    predicted: pd.Series,
    mean: float,
    settings: AttributeSettings,
) -> RatingCheck:
    """The CCC of the predictions after they are stretched towards the standard deviation of the ratings."""
    pairs = pd.concat([truth[attribute], predicted], axis=1)
    recorded, changed = (
        pairs[truth["under_conditions"] == wanted].dropna().to_numpy().T for wanted in (False, True)
    )
    if recorded.shape[1] < 2:
        return RatingCheck(epoch, 0.0, None, settings.stretch)
    stretch = settings.stretch
    if settings.calibrate:
        stretch = float(np.clip(recorded[0].std() / max(recorded[1].std(), 1e-9), 1, MOST_STRETCH))

    def score(ratings: np.ndarray, predictions: np.ndarray) -> float:
        return float(ccc(ratings, mean + stretch * (predictions - mean)))

    return RatingCheck(epoch, score(*recorded), score(*changed) if changed.shape[1] >= 2 else None, stretch)


def _best_checks(checks: dict[str, list[RatingCheck]], joint: bool) -> dict[str, RatingCheck]:
    """Each attribute's best check. The attributes of a joint network share the epoch with the best mean."""
    if not joint:
        return {attribute: best_check(history) for attribute, history in checks.items()}
    means = [
        Check(each[0].epoch, fmean(check.score for check in each), None)
        for each in zip(*checks.values(), strict=True)
    ]
    best = means.index(best_check(means))
    return {attribute: history[best] for attribute, history in checks.items()}


def _metrics(checks: dict[str, RatingCheck]) -> dict[str, float]:
    metrics = {f"dev_ccc_{attribute}": check.as_recorded for attribute, check in checks.items()}
    metrics["dev_ccc_mean"] = float(np.mean(list(metrics.values())))
    for attribute, check in checks.items():
        if check.under_conditions is not None:
            metrics[f"dev_ccc_{attribute}_under_conditions"] = check.under_conditions
    return metrics


def _result(best: dict[str, RatingCheck], settings: AttributeSettings, clips: int) -> TrialResult:
    scores = {attribute: check.score for attribute, check in best.items()}
    learned = {
        attribute: {
            "stop_epoch": check.epoch if check.epoch < settings.epochs else None,
            "stretch": check.stretch,
        }
        for attribute, check in best.items()
    }
    return TrialResult(scores, _metrics(best) | {DEV_CLIPS: float(clips)}, learned)
