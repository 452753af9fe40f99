"""What the paper's networks share: scaled inputs, one schedule, and a vote over a clip's rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax

from timbrel.models.dense import Networks
from timbrel.models.dense_losses import cross_entropy
from timbrel.models.dense_training import Schedule, Training
from timbrel.support.progress import track
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.training_set import EpochCallback, TrainingSet, relu_network

FEWEST_STEPS = 500

Rows = Sequence[np.ndarray]
"""Each clip's inputs `[rows, ...]`: its frames, its segments, or one summary."""


@dataclass(frozen=True)
class Standardiser:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, clips: Rows) -> Self:
        rows = np.concatenate(clips)
        centre, spread = rows.mean(0, np.float64), rows.std(0, np.float64).clip(min=1e-6)
        return cls(centre.astype(np.float32), spread.astype(np.float32))

    def __call__(self, clips: Rows) -> np.ndarray:
        """All the clips' rows in one array."""
        return (np.concatenate(clips) - self.centre) / self.spread


@dataclass(frozen=True)
class Classifier:
    """A ReLU network with one output for each speaker."""

    scaler: Standardiser
    networks: Networks

    @classmethod
    def fit(
        cls,
        training_set: TrainingSet,
        rows: Rows,
        dev: Rows,
        settings: SpeakerSettings,
        report: EpochCallback,
    ) -> Self:
        scaler = Standardiser.fit(rows)
        inputs, labels = scaler(rows), speaker_of_each_row(training_set, rows)
        design = relu_network(settings, inputs.shape[1], len(training_set.roster))
        schedule, watch = schedule_for(settings, len(inputs)), scaler(dev) if dev else None
        training = Training(design, schedule, cross_entropy, inputs, labels[None], [training_set.seed], watch)
        for epoch in track(training, "speaker network", schedule.epochs, "epoch"):
            report(
                epoch.number,
                float(epoch.loss[0]),
                None if epoch.watched is None else vote(epoch.watched[0], dev),
            )
        return cls(scaler, training.networks)

    def scores(self, rows: Rows) -> np.ndarray:
        return vote(self.networks.predict(self.scaler(rows))[0], rows)


def schedule_for(settings: SpeakerSettings, rows: int) -> Schedule:
    batch_size = int(np.clip(rows / 200, 32, 1024))
    epochs = max(settings.paper.epochs, math.ceil(FEWEST_STEPS / math.ceil(rows / batch_size)))
    return Schedule(epochs=epochs, batch_size=batch_size, learning_rate=settings.learning_rate)


def speaker_of_each_row(training_set: TrainingSet, rows: Rows) -> np.ndarray:
    return np.repeat(training_set.speakers, [len(clip) for clip in rows])


def vote(logits: np.ndarray, rows: Rows) -> np.ndarray:
    """Each clip's mean log posterior over its rows."""
    clips = np.split(logits, np.cumsum([len(clip) for clip in rows])[:-1])
    return np.stack([log_softmax(clip, 1).mean(0) for clip in clips])
