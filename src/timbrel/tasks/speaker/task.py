"""The speaker task, as `timbrel.tasks.interface.Task` describes it."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import pandas as pd

from timbrel.models.open_set import named_at
from timbrel.tasks.interface import SCORE, Callback, Dataset, Evaluation, TrialResult
from timbrel.tasks.speaker.evaluation import columns_of, emotion_metrics, evaluate_model, ranking_metrics
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings, view_of
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.workshop import Workshop, frames_of

TARGET = "speaker"

restore = SpeakerModel.restore


def targets(clips: pd.DataFrame) -> list[str]:
    return [TARGET]


def objective(development: Dataset, seed: int) -> Callable[[SpeakerSettings, Callback], TrialResult]:
    training, dev = (development.where(development.clips["split"] == split) for split in ("train", "dev"))

    @cache
    def workshop_for(view: str) -> Workshop:
        return Workshop.of(training, view, seed, frames_of(dev, view))

    def trial(settings: SpeakerSettings, callback: Callback) -> TrialResult:
        workshop, latest = workshop_for(view_of(settings.system)), list[np.ndarray]()
        speakers = columns_of(workshop.roster, dev.clips)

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

        identifier = fit_identifier(workshop, settings, report)
        if not latest:
            latest.append(identifier.scores(workshop.dev))
            callback(1, summary(latest[0]))
        scores = latest[0]
        detail = ranking_metrics(speakers, scores) | emotion_metrics(dev.clips, scores.argmax(1) == speakers)
        metrics = summary(scores) | {f"dev_{name}": value for name, value in detail.items()}
        return TrialResult({TARGET: metrics.pop(SCORE)}, metrics)

    return trial


def train(
    development: Dataset, settings: Mapping[str, SpeakerSettings], seed: int, callback: Callback
) -> dict[str, SpeakerModel]:
    def report(epoch: int, loss: float, scores: np.ndarray | None) -> None:
        callback(epoch, {"train_loss": loss})

    return {TARGET: SpeakerModel.fit(development, settings[TARGET], seed, report)}


def evaluate(
    models: Mapping[str, SpeakerModel],
    predictions: pd.DataFrame,
    development: Dataset,
    test: Dataset,
    settings: Mapping[str, SpeakerSettings],
    seed: int,
) -> Evaluation:
    return evaluate_model(models[TARGET], predictions, development, test, settings[TARGET], seed)
