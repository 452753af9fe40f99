"""The speaker paper's convolutional second stage.

Four convolution and max-pool layers read a segment's frames. They are pretrained as an autoencoder, and then
trained with the dense layers that join their output to the segment's tag scores.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from timbrel.models.dense_training import Schedule
from timbrel.models.hardware import device
from timbrel.support.errors import TrainingError

POOLED_LAYERS = 4
KERNEL = 3
PREDICTION_SEGMENTS = 1024

Layers = list[list[Tensor]]
"""Each layer's weight and bias."""


@dataclass(frozen=True)
class TagConvolution:
    encoder: Layers
    dense: Layers

    @classmethod
    def start(cls, dimensions: int, frames: int, channels: int, sizes: list[int], seed: int) -> Self:
        """`sizes` is the number of tags, each hidden layer's width, and the number of speakers."""
        encoder = _layers([dimensions, *[channels] * POOLED_LAYERS], [KERNEL], seed)
        return cls(
            encoder, _layers([channels * (frames >> POOLED_LAYERS) + sizes[0], *sizes[1:]], [], seed + 1)
        )

    def pretrain(self, segments: np.ndarray, schedule: Schedule, seed: int) -> list[float]:
        """Pretrain as an autoencoder of `[segments, frames, dimensions]`, and return each epoch's loss."""
        channels, dimensions, _ = self.encoder[0][0].shape
        decoder = _layers([*[channels] * POOLED_LAYERS, dimensions], [KERNEL], seed + 2)

        def error(rows: np.ndarray) -> Tensor:
            original = torch.from_numpy(segments[rows]).to(device())
            hidden = self._encode(original)
            for layer, (weight, bias) in enumerate(decoder):
                doubled = (hidden.relu() if layer else hidden).repeat_interleave(2, -1)
                hidden = functional.conv1d(doubled, weight, bias, padding="same")
            return functional.mse_loss(hidden.mT, original)

        return list(_descend(self.encoder + decoder, error, len(segments), schedule, seed))

    def train(
        self,
        segments: np.ndarray,
        tag_scores: np.ndarray,
        speakers: np.ndarray,
        schedule: Schedule,
        seed: int,
    ) -> Iterator[float]:
        """Train every layer to name the speaker, and yield each epoch's loss."""

        def error(rows: np.ndarray) -> Tensor:
            logits = self._forward(torch.from_numpy(segments[rows]), torch.from_numpy(tag_scores[rows]))
            return functional.cross_entropy(logits, torch.from_numpy(speakers[rows]).to(logits.device))

        return _descend(self.encoder + self.dense, error, len(segments), schedule, seed)

    @torch.no_grad()
    def predict(self, segments: np.ndarray, tag_scores: np.ndarray) -> np.ndarray:
        """`[segments, speakers]` logits."""
        parts = (torch.from_numpy(array).split(PREDICTION_SEGMENTS) for array in (segments, tag_scores))
        return torch.cat([self._forward(*part).cpu() for part in zip(*parts, strict=True)]).numpy()

    def _encode(self, segments: Tensor) -> Tensor:
        hidden = segments.mT
        for weight, bias in self.encoder:
            hidden = functional.max_pool1d(functional.conv1d(hidden, weight, bias, padding="same"), 2).relu()
        return hidden

    def _forward(self, segments: Tensor, tag_scores: Tensor) -> Tensor:
        place = self.dense[0][0].device
        hidden = torch.cat([self._encode(segments.to(place)).flatten(1), tag_scores.to(place)], 1)
        for weight, bias in self.dense[:-1]:
            hidden = functional.linear(hidden, weight, bias).relu()
        return functional.linear(hidden, *self.dense[-1])


def _layers(sizes: list[int], kernel: list[int], seed: int) -> Layers:
    random, layers = torch.Generator().manual_seed(seed), []
    for inputs, outputs in pairwise(sizes):
        weight = torch.nn.init.xavier_uniform_(torch.empty(outputs, inputs, *kernel), generator=random)
        layers.append([values.to(device()).requires_grad_() for values in (weight, torch.zeros(outputs))])
    return layers


def _descend(
    layers: Layers, error: Callable[[np.ndarray], Tensor], rows: int, schedule: Schedule, seed: int
) -> Iterator[float]:
    optimiser = torch.optim.Adam([values for layer in layers for values in layer], fused=True)
    for epoch, batches in enumerate(schedule.batches(rows, seed)):
        optimiser.param_groups[0]["lr"] = schedule.rate(epoch)
        losses = []
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            for batch in batches:
                optimiser.zero_grad()
                loss = error(batch)
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
        mean = torch.stack(losses).mean().item()
        if not np.isfinite(mean):
            raise TrainingError(f"Training diverged with learning_rate {schedule.learning_rate:g}. Lower it.")
        yield mean
