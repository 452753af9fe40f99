"""A clip as one long vector: how far its frames pull each Gaussian of a background model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.audio.cepstra import deltas
from timbrel.audio.spectra import Cepstra, Resolution
from timbrel.models import gmm

EM_ITERATIONS = 10
FRAMES_PER_MIXTURE = 500
MOST_FRAMES = 1500
"""A longer clip counts as this many: its frames share one occasion, so they say little more."""


@dataclass(frozen=True, kw_only=True)
class Stream:
    """One choice of cepstra and of the GMM that models them."""

    resolution: Resolution
    deltas: int
    """How many of the leading cepstra bring their slopes."""
    assigned_by: int
    """The leading cepstra that assign a frame to a Gaussian. Few follow the sound, not the voice."""
    mixtures: int
    loud_frames: bool = False
    """Whether frames count by their loudness, which leaves out those that noise fills."""
    learns_noise: bool = True
    """Whether noisy copies count as a speaker's variation. It helps in noise, at a small cost without."""

    def frames(self, clip: Cepstra) -> Tensor:
        static = clip[self.resolution]
        return torch.from_numpy(
            np.hstack([static, deltas(static[:, : self.deltas])]) if self.deltas else static
        )


@dataclass(frozen=True)
class Ubm:
    """The universal background model: speech in general, in one stream."""

    stream: Stream
    mixtures: gmm.Mixtures
    means: Tensor
    """`[K, columns]`, over all of the stream's columns."""
    deviations: Tensor

    @classmethod
    def fit(cls, stream: Stream, clips: Sequence[Cepstra], seed: int) -> Self:
        frames = torch.cat([stream.frames(clip) for clip in clips])
        frames = frames[:: max(1, len(frames) // (FRAMES_PER_MIXTURE * max(stream.mixtures, 16)))]
        leading = [frames[:, : stream.assigned_by]]
        mixtures = gmm.fit_scaled(leading, stream.mixtures, EM_ITERATIONS, gmm.ADDED_VARIANCE, seed)
        sums = gmm.statistics(mixtures, torch.cat([frames, frames**2], 1))
        means, squares = (sums[:, :-1] / sums[:, -1:].clamp(min=1e-6)).chunk(2, 1)
        variances = (squares - means**2).clamp(min=1e-6) + gmm.ADDED_VARIANCE * frames.var(0, correction=0)
        return cls(stream, mixtures, means, variances.sqrt())

    def statistics(self, clip: Cepstra) -> Tensor:
        """`[K, columns + 1]`: the clip's summed offsets from each Gaussian, in deviations, and its count."""
        frames = self.stream.frames(clip)
        weights = frames.new_ones(len(frames))
        if self.stream.loud_frames:
            level = frames[:, 0] - frames[:, 0].mean()
            weights = torch.sigmoid(3 * level / level.square().mean().sqrt().clamp(min=1e-6))
        weights *= min(1, MOST_FRAMES / len(frames))
        return gmm.standardised(gmm.statistics(self.mixtures, frames, weights), self.means, self.deviations)


def supervectors(statistics: Tensor, relevance: float) -> Tensor:
    """`[..., K x columns]`: each MAP shift of the means, over its own standard error."""
    return (statistics[..., :-1] / (statistics[..., -1:].float() + relevance).sqrt()).flatten(-2)
