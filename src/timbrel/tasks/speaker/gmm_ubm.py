"""The field's standard baseline: one background model whose means are MAP-adapted to each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.models import gmm
from timbrel.support.progress import track
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.training_set import Clips, EpochCallback, TrainingSet, Utterances

EM_ITERATIONS = 20
FRAMES_PER_MIXTURE = 2000


@dataclass(frozen=True)
class GmmUbm:
    background: gmm.Mixtures
    relevance: float
    shifts: Tensor
    """`[speakers, K, D]`: each speaker's means less the background's, in deviations."""

    def scores(self, clips: Utterances) -> np.ndarray:
        """The mean log-likelihood ratio of a frame, with frames assigned to Gaussians by the background."""
        sums = _statistics(self.background, clips.frames)
        offsets, counts = sums[..., :-1].flatten(1), sums[..., -1]
        ratios = offsets @ self.shifts.flatten(1).T - counts @ self.shifts.square().sum(2).T / 2
        return (ratios / counts.sum(1, keepdim=True)).numpy()

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, shifts=self.shifts[list(speakers)])

    def adding(self, clips: Utterances, recorded: int) -> Self:
        added = _adapted(
            _statistics(self.background, clips.frames[:recorded]).sum(0, keepdim=True), self.relevance
        )
        return replace(self, shifts=torch.cat([self.shifts, added]))


def fit(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> GmmUbm:
    def accumulate() -> tuple[gmm.Mixtures, Tensor]:
        step = max(1, sum(map(len, training_set.clips)) // (FRAMES_PER_MIXTURE * settings.mixtures))
        frames = [torch.from_numpy(np.concatenate([clip[::step] for clip in training_set.clips]))]
        model = gmm.fit_scaled(
            frames, settings.mixtures, EM_ITERATIONS, gmm.ADDED_VARIANCE, training_set.seed
        )
        sums = _statistics(model, training_set.clips)
        totals = sums.new_zeros(len(training_set.roster), *sums.shape[1:])
        return model, totals.index_add_(0, torch.from_numpy(training_set.speakers), sums)

    background, totals = training_set.cached("background", settings.mixtures, accumulate)
    return GmmUbm(background, settings.relevance, _adapted(totals, settings.relevance))


def _statistics(background: gmm.Mixtures, clips: Clips) -> Tensor:
    sums = torch.stack(
        [gmm.statistics(background, torch.from_numpy(clip)) for clip in track(clips, "statistics")]
    )
    return gmm.standardised(sums, background.means, background.variances.sqrt())


def _adapted(sums: Tensor, relevance: float) -> Tensor:
    return sums[..., :-1] / (sums[..., -1:] + relevance)
