"""One stack of networks for several attributes. Trials, final fits and studies all train through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from timbrel.models.dense import Design
from timbrel.models.dense_losses import ccc_loss
from timbrel.models.dense_training import Schedule, Training
from timbrel.tasks.attributes.examples import Examples, spread_over
from timbrel.tasks.attributes.model import AttributeModel, RatingScale
from timbrel.tasks.attributes.settings import AttributeSettings

CALIBRATION_CLIPS = 2000


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    losses: np.ndarray
    """`[attributes, seeds]`. A joint network's one loss stands for each of its attributes."""
    predictions: np.ndarray | None
    """`[attributes, seeds, held-out clips]` on the corpus's scale, at the epochs that make them."""


class Fit:
    """Iterating trains. A joint stack holds one network for each seed; else, each attribute's in turn."""

    def __init__(
        self,
        examples: Examples,
        attributes: list[str],
        settings: AttributeSettings,
        seed: int,
        held_out: np.ndarray | None = None,
        check_every: int = 1,
    ) -> None:
        self.examples, self.attributes, self.settings = examples, attributes, settings
        ratings = examples.ratings(attributes)
        rating_outputs = len(attributes) if settings.joint else 1
        targets = ratings[None] if settings.joint else ratings.T.repeat(settings.seeds, 0)[..., None]
        if settings.emotion_weight:
            targets = np.concatenate([targets, np.tile(examples.emotions(), (len(targets), 1, 1))], 2)
        count = settings.seeds * len(attributes) // rating_outputs
        seeds = np.random.SeedSequence(seed).generate_state(count).tolist()

        # Each attribute's own rated clips, since some may be rated on few.
        rated = [np.flatnonzero(examples.clips[attribute].notna()) for attribute in attributes]
        samples = [rows[spread_over(len(rows), CALIBRATION_CLIPS)] for rows in rated]
        self.calibration_rows = np.unique(np.concatenate(samples))
        self.calibration_inputs = examples.inputs[self.calibration_rows]
        watch = None if held_out is None else np.concatenate([self.calibration_inputs, held_out])

        design = _design(settings, inputs=examples.inputs.shape[1], outputs=targets.shape[2])
        loss = partial(_loss, rating_outputs, settings.emotion_weight)
        self.training = Training(
            design, _schedule(settings, examples), loss, examples.inputs, targets, seeds, watch, check_every
        )

    def __iter__(self) -> Iterator[Checkpoint]:
        for epoch in self.training:
            losses = np.stack([epoch.loss[self._place(name)[0]] for name in self.attributes])
            predictions = None
            if epoch.watched is not None:
                predictions = np.stack([self._held_out(name, epoch.watched) for name in self.attributes])
            yield Checkpoint(epoch.number, losses, predictions)

    def model(self, attribute: str, stretch: float) -> AttributeModel:
        """After the last checkpoint, one attribute's part of the stack."""
        networks = self.training.networks.take(*self._place(attribute))
        scale = self._scale(attribute, networks.predict(self.calibration_inputs)[..., 0], stretch)
        return AttributeModel(attribute, self.settings.view, self.examples.scaler, networks, scale)

    def _place(self, attribute: str) -> tuple[slice, int]:
        """The networks that predict an attribute, and which of their outputs does."""
        index, seeds = self.attributes.index(attribute), self.settings.seeds
        return (slice(None), index) if self.settings.joint else (slice(index * seeds, (index + 1) * seeds), 0)

    def _held_out(self, attribute: str, watched: np.ndarray) -> np.ndarray:
        members, output = self._place(attribute)
        calibration, held_out = np.split(watched[members, :, output], [len(self.calibration_rows)], 1)
        return self._scale(attribute, calibration, self.settings.stretch)(held_out)

    def _scale(self, attribute: str, outputs: np.ndarray, stretch: float) -> RatingScale:
        """`outputs` is `[seeds, calibration rows]`. Networks learn their order long before their spread."""
        ratings = self.examples.clips[attribute]
        centre, spread = 0.0, 1.0
        if self.settings.calibrate:
            rated = outputs.mean(0)[ratings.notna().to_numpy()[self.calibration_rows]]
            centre, spread = float(rated.mean()), max(float(rated.std()), 1e-3)
        slope = stretch * float(ratings.std(ddof=0)) / spread
        offset = float(ratings.mean()) - slope * centre
        return RatingScale(slope, offset, float(ratings.min()), float(ratings.max()))


def _design(settings: AttributeSettings, inputs: int, outputs: int) -> Design:
    return Design(
        inputs=inputs,
        outputs=outputs,
        depth=settings.depth,
        width=settings.width,
        activation=settings.activation,
        normalisation=settings.normalisation,
        residual=settings.residual,
        batch_norm_momentum=settings.batch_norm_momentum,
        input_dropout=settings.input_dropout,
        dropout=settings.dropout,
    )


def _schedule(settings: AttributeSettings, examples: Examples) -> Schedule:
    return Schedule(
        epochs=settings.epochs,
        stop_epoch=settings.stop_epoch,
        epoch_rows=examples.epoch_rows,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        max_norm=settings.max_norm,
        precision=settings.precision,
    )


def _loss(ratings: int, emotion_weight: float, outputs: Tensor, targets: Tensor) -> Tensor:
    """The first `ratings` outputs are attributes, and any others emotions."""
    loss = ccc_loss(outputs[..., :ratings], targets[..., :ratings])
    if outputs.shape[-1] == ratings:
        return loss
    emotion_loss = ccc_loss(outputs[..., ratings:], targets[..., ratings:])
    return (loss + emotion_weight * emotion_loss) / (1 + emotion_weight)
