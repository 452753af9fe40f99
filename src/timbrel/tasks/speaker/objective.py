"""A trial: a system fitted on train, and scored on dev as recorded and under conditions."""

import numpy as np

from timbrel.features.view import View
from timbrel.metrics.identification import named_at
from timbrel.metrics.metric import overall
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.results import SCORE, Callback, TrialResult
from timbrel.tasks.speaker.evaluation import columns_of, emotion_metrics, ranking_metrics
from timbrel.tasks.speaker.settings import TARGET, SpeakerSettings
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.training_set import TrainingSet, Utterances, sampled, utterances


class Objective:
    """The search's objective. It keeps each training set, so that later trials can reuse its statistics."""

    def __init__(self, development: Dataset, seed: int) -> None:
        self.seed = seed
        self.training, self.dev = (
            development.where(development.clips["split"] == name) for name in ("train", "dev")
        )
        self.versions = [self.dev, *map(self.dev.under, self.dev.conditions("dev"))]
        self._sets: dict[tuple[View, ...], TrainingSet] = {}

    def __call__(self, settings: SpeakerSettings, callback: Callback) -> TrialResult:
        training_set, reported = self._training_set(settings), [0]
        speakers = [columns_of(training_set.roster, version.clips) for version in self.versions]

        def summary(scores: np.ndarray) -> dict[str, float]:
            parts = np.split(scores, np.cumsum(list(map(len, speakers)))[:-1])
            recorded, *changed = (
                _measures(own, part, settings) for own, part in zip(speakers, parts, strict=True) if len(own)
            )
            metrics = {f"dev_{name}": value for name, value in recorded.items()}
            metrics |= {
                f"dev_{name}_under_conditions": value for each in changed for name, value in each.items()
            }
            means = [sum(each.values()) / len(each) for each in (recorded, *changed)]
            return metrics | {SCORE: overall(means[0], means[1] if changed else None)}

        def report(epoch: int, loss: float, scores: np.ndarray | None) -> None:
            if scores is not None:
                reported[0] = epoch
                callback(epoch, {"train_loss": loss} | summary(scores))

        # The development set is scored again, because the fit may have dropped the network after its last
        # epoch.
        scores = fit_identifier(training_set, settings, report).scores(training_set.dev)
        callback(reported[0] + 1, metrics := summary(scores))
        recorded = scores[: len(self.dev.clips)]
        detail = ranking_metrics(speakers[0], recorded) | emotion_metrics(
            self.dev.clips, recorded.argmax(1) == speakers[0]
        )
        named = {name: value for name, value in metrics.items() if name != SCORE}
        return TrialResult(
            {TARGET: metrics[SCORE]}, named | {f"dev_{name}": value for name, value in detail.items()}
        )

    def _training_set(self, settings: SpeakerSettings) -> TrainingSet:
        if (key := tuple(settings.training_views())) not in self._sets:
            dev = Utterances.joined([utterances(version, settings.views()) for version in self.versions])
            self._sets[key] = TrainingSet.of(sampled(self.training, settings), settings, self.seed, dev)
        return self._sets[key]


def _measures(speakers: np.ndarray, scores: np.ndarray, settings: SpeakerSettings) -> dict[str, float]:
    """Accuracy alone saturates, so half the score is naming at the false-accept rate."""
    # The score of each clip's best wrong speaker serves as an impostor score.
    impostors = np.where(np.arange(scores.shape[1]) == speakers[:, None], -np.inf, scores).max(1)
    return {
        "accuracy": float(np.mean(scores.argmax(1) == speakers)),
        "named_correctly": named_at(speakers, scores, impostors, settings.false_accept_rate),
    }
