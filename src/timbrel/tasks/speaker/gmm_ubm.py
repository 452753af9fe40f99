"""The field's standard baseline: one background model whose means are MAP-adapted to each speaker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.models import gmm
from timbrel.support.progress import track
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.training_set import Clips, EpochCallback, TrainingSet, Utterances

CLIPS_PER_BATCH = 1024
EM_ITERATIONS = 20
FRAMES_PER_MIXTURE = 2000


@dataclass(frozen=True)
class GmmUbm:
    background: gmm.Mixtures
    relevance: float
    shifts: Tensor
    """`[speakers, K, D]`: each speaker's means minus the background model's, in standard deviations."""

    def scores(self, clips: Utterances) -> np.ndarray:
        """The mean log-likelihood ratio of a frame, with frames assigned to Gaussians by the background."""
        linear, squares, scores = self.shifts.flatten(1).T, self.shifts.square().sum(2).T / 2, []
        for _, sums in _statistics(self.background, clips.frames):
            offsets, counts = sums[..., :-1].flatten(1), sums[..., -1]
            scores.append((offsets @ linear - counts @ squares) / counts.sum(1, keepdim=True))
        return torch.cat(scores).numpy()

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, shifts=self.shifts[list(speakers)])

    def adding(self, clips: Utterances, recorded: int) -> Self:
        totals = _totals(self.background, clips.frames[:recorded], np.zeros(recorded, np.int64))
        added = _adapted(totals, self.relevance)
        return replace(self, shifts=torch.cat([self.shifts, added]))


def fit(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> GmmUbm:
    def accumulate() -> tuple[gmm.Mixtures, Tensor]:
        step = max(1, sum(map(len, training_set.clips)) // (FRAMES_PER_MIXTURE * settings.mixtures))
        frames = [torch.from_numpy(np.concatenate([clip[::step] for clip in training_set.clips]))]
        model = gmm.fit_scaled(
            frames, settings.mixtures, EM_ITERATIONS, gmm.ADDED_VARIANCE, training_set.seed
        )
        return model, _totals(model, training_set.clips, training_set.speakers)

    background, totals = training_set.cached("background", settings.mixtures, accumulate)
    return GmmUbm(background, settings.relevance, _adapted(totals, settings.relevance))


def _statistics(background: gmm.Mixtures, clips: Clips) -> Iterator[tuple[slice, Tensor]]:
    """Yield the statistics a batch of clips at a time, since a large corpus's would take gigabytes."""
    for first in track(range(0, len(clips), CLIPS_PER_BATCH), "statistics", unit="batch"):
        batch = slice(first, first + CLIPS_PER_BATCH)
        sums = torch.stack([gmm.statistics(background, torch.from_numpy(clip)) for clip in clips[batch]])
        yield batch, gmm.standardised(sums, background.means, background.variances.sqrt())


def _totals(background: gmm.Mixtures, clips: Clips, speakers: np.ndarray) -> Tensor:
    mixtures, dimensions = background.means.shape[1:]
    totals = torch.zeros(speakers.max() + 1, mixtures, dimensions + 1)
    for batch, sums in _statistics(background, clips):
        totals.index_add_(0, torch.from_numpy(speakers[batch]), sums)
    return totals


def _adapted(sums: Tensor, relevance: float) -> Tensor:
    return sums[..., :-1] / (sums[..., -1:] + relevance)
