"""A trial: a system fitted on train, and scored on dev."""

from collections.abc import Callable
from functools import cache

import numpy as np

from timbrel.metrics.identification import named_at
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.results import SCORE, Callback, TrialResult
from timbrel.tasks.speaker.evaluation import columns_of, emotion_metrics, ranking_metrics
from timbrel.tasks.speaker.settings import TARGET, SpeakerSettings, view_of
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.training_set import TrainingSet, frames_of


def objective(development: Dataset, seed: int) -> Callable[[SpeakerSettings, Callback], TrialResult]:
    training, dev = (development.where(development.clips["split"] == split) for split in ("train", "dev"))

    @cache
    def training_set_for(view: str) -> TrainingSet:
        return TrainingSet.of(training, view, seed, frames_of(dev, view))

    def trial(settings: SpeakerSettings, callback: Callback) -> TrialResult:
        training_set, latest = training_set_for(view_of(settings.system)), list[np.ndarray]()
        speakers = columns_of(training_set.roster, dev.clips)

        def summary(scores: np.ndarray) -> dict[str, float]:
            # Accuracy alone saturates, so half the score is naming at the false-accept rate. Each clip's best
            # wrong speaker stands for what a stranger would score.
            impostors = np.where(np.arange(scores.shape[1]) == speakers[:, None], -np.inf, scores).max(1)
            accuracy = float(np.mean(scores.argmax(1) == speakers))
            named = named_at(speakers, scores, impostors, settings.false_accept_rate)
            return {SCORE: (accuracy + named) / 2, "dev_accuracy": accuracy, "dev_named_correctly": named}

        def report(epoch: int, loss: float, scores: np.ndarray | None) -> None:
            if scores is not None:
                latest[:] = [scores]
                callback(epoch, {"train_loss": loss} | summary(scores))

        identifier = fit_identifier(training_set, settings, report)
        if not latest:
            latest.append(identifier.scores(training_set.dev))
            callback(1, summary(latest[0]))
        scores = latest[0]
        detail = ranking_metrics(speakers, scores) | emotion_metrics(dev.clips, scores.argmax(1) == speakers)
        metrics = summary(scores) | {f"dev_{name}": value for name, value in detail.items()}
        return TrialResult({TARGET: metrics.pop(SCORE)}, metrics)

    return trial
