"""One stack of networks for several attributes. Trials, final fits and studies all train through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from timbrel.models.dense import Networks
from timbrel.models.dense_losses import ccc_loss
from timbrel.models.dense_training import Training
from timbrel.tasks.attributes.labels import emotion_indicators, implied_ratings
from timbrel.tasks.attributes.model import AttributeModel, RatingScale
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.dense.examples import Examples, fixed_sample, standardised
from timbrel.tasks.dense.stacks import design_of, schedule_of

CALIBRATION_CLIPS = 2000


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    losses: np.ndarray
    """`[attributes, seeds]`. A joint network has one loss, which is repeated for each attribute."""
    predictions: np.ndarray | None
    """`[attributes, seeds, held-out clips]` on the corpus's scale, or None if this epoch is not checked."""


class Fit:
    """Trains a stack of networks as it is iterated, and yields a checkpoint after each epoch.

    A joint stack holds one network for each seed. Otherwise it holds all the seeds of the first attribute,
    then all those of the second, and so on.
    """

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
        rating_outputs = len(attributes) if settings.joint else 1

        def by_network(values: np.ndarray) -> np.ndarray:
            values = examples.for_each_input(values)
            return values[None] if settings.joint else values.T.repeat(settings.seeds, 0)[..., None]

        targets = by_network(standardised(examples.clips[attributes]))
        if settings.emotion_weight:
            emotions = examples.for_each_input(emotion_indicators(examples.clips))
            targets = np.concatenate([targets, np.tile(emotions, (len(targets), 1, 1))], 2)
        design = design_of(settings, inputs=examples.inputs.shape[1], outputs=targets.shape[2])
        if settings.category_weight:
            implied = implied_ratings(examples.clips, attributes)
            targets = (
                targets if np.isnan(implied).all() else np.concatenate([targets, by_network(implied)], 2)
            )
        count = settings.seeds * len(attributes) // rating_outputs
        seeds = np.random.SeedSequence(seed).generate_state(count).tolist()

        # Sample each attribute's rated clips separately, since an attribute may have few ratings.
        rated = [np.flatnonzero(examples.clips[attribute].notna()) for attribute in attributes]
        samples = [rows[fixed_sample(len(rows), CALIBRATION_CLIPS)] for rows in rated]
        self.calibration_rows = np.unique(np.concatenate(samples))
        self.calibration_inputs = examples.inputs[self.calibration_rows]
        watch = None if held_out is None else np.concatenate([self.calibration_inputs, held_out])

        loss = partial(_loss, rating_outputs, settings)
        self.training = Training(
            design, schedule_of(settings, examples), loss, examples.inputs, targets, seeds, watch, check_every
        )

    def __iter__(self) -> Iterator[Checkpoint]:
        for epoch in self.training:
            losses = np.stack([epoch.loss[self._place(name)[0]] for name in self.attributes])
            predictions = None
            if epoch.watched is not None:
                predictions = np.stack([self._held_out(name, epoch.watched) for name in self.attributes])
            yield Checkpoint(epoch.number, losses, predictions)

    def model(self, attribute: str, stretch: float) -> AttributeModel:
        """One attribute's model. Call this after the last checkpoint."""
        members, output = self._place(attribute)
        networks, outputs = self._joint if self.settings.joint else self._finished(members, 1)
        scale = self._scale(attribute, outputs[..., output], stretch)
        return AttributeModel(self.settings.view, self.examples.scaler, networks, attribute, scale, output)

    @cached_property
    def _joint(self) -> tuple[Networks, np.ndarray]:
        """Every attribute's model holds these same networks, so that they are stored and run once."""
        return self._finished(slice(None), len(self.attributes))

    def _finished(self, members: slice, outputs: int) -> tuple[Networks, np.ndarray]:
        """The networks without their auxiliary outputs, and their predictions for the calibration rows."""
        networks = self.training.networks.take(members, outputs)
        return networks, networks.predict(self.calibration_inputs)

    def _place(self, attribute: str) -> tuple[slice, int]:
        """The networks that predict an attribute, and which of their outputs does."""
        index, seeds = self.attributes.index(attribute), self.settings.seeds
        return (slice(None), index) if self.settings.joint else (slice(index * seeds, (index + 1) * seeds), 0)

    def _held_out(self, attribute: str, watched: np.ndarray) -> np.ndarray:
        members, output = self._place(attribute)
        calibration, held_out = np.split(watched[members, :, output], [len(self.calibration_rows)], 1)
        return self._scale(attribute, calibration, self.settings.stretch)(held_out)

    def _scale(self, attribute: str, outputs: np.ndarray, stretch: float) -> RatingScale:
        """The map from `outputs` `[seeds, calibration rows]` to ratings.

        Networks learn to rank clips long before their outputs have the right spread, which calibration
        restores.
        """
        ratings = self.examples.clips[attribute]
        centre, spread = 0.0, 1.0
        if self.settings.calibrate:
            rated = outputs.mean(0)[ratings.notna().to_numpy()[self.calibration_rows]]
            centre, spread = float(rated.mean()), max(float(rated.std()), 1e-3)
        slope = stretch * float(ratings.std(ddof=0)) / spread
        offset = float(ratings.mean()) - slope * centre
        return RatingScale(slope, offset, float(ratings.min()), float(ratings.max()))


def _loss(ratings: int, settings: AttributeSettings, outputs: Tensor, targets: Tensor) -> Tensor:
    """The weighted mean of the CCC losses for ratings, emotion indicators and implied ratings.

    The first `ratings` outputs are attributes, and the rest are emotions. Columns of `targets` beyond the
    outputs hold the ratings that an unrated clip's emotion implies.
    """
    count = outputs.shape[-1]
    loss, weight = ccc_loss(outputs[..., :ratings], targets[..., :ratings]), 1.0
    if count > ratings:
        loss = loss + settings.emotion_weight * ccc_loss(outputs[..., ratings:], targets[..., ratings:count])
        weight += settings.emotion_weight
    if targets.shape[-1] > count:
        loss = loss + settings.category_weight * ccc_loss(outputs[..., :ratings], targets[..., count:])
        weight += settings.category_weight
    return loss / weight
