"""Feature streams and their background models, which turn a clip into a GMM supervector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from timbrel.audio import spectra
from timbrel.audio.cepstra import cosine_basis, deltas
from timbrel.audio.spectra import Resolution
from timbrel.models import gmm

SHORT_CEPSTRA = 40
EM_ITERATIONS = 10
FRAMES_PER_MIXTURE = 500
MOST_FRAMES = 1500
"""A longer clip is weighted down to this many frames, since more frames of one recording add little."""


@dataclass(frozen=True, kw_only=True)
class Stream:
    """One choice of cepstra and of the GMM that models them."""

    resolution: Resolution
    band: tuple[float, float] = (0, spectra.NYQUIST)
    """The frequencies that it reads, in hertz."""
    floor: float = spectra.DYNAMIC_RANGE / len(spectra.CENTRES)
    """The floor added to each band, so that all empty bands look alike. The mean frame's energy is 1."""
    cepstra: int | None = None
    """The number of cepstra. By default, 40 for the short window, and all of them for the long one."""
    centred: int = 0
    """The number of leading cepstra whose mean over the clip is subtracted. The first is the level."""
    standardised: bool = False
    """Whether to normalise all the cepstra's mean and variance over the clip, which removes the channel."""
    deltas: int
    """The number of leading cepstra whose deltas are appended."""
    assigned_by: int
    """The number of leading cepstra that assign a frame to a Gaussian.

    With only a few, the assignment depends on the speech sound rather than on the speaker.
    """
    mixtures: int
    loud_frames: bool = False
    """Whether frames are weighted by their loudness, which discounts those that noise dominates."""

    def frames(self, power: np.ndarray) -> Tensor:
        """This stream's `[frames, columns]`, from a clip's `spectra.energies`."""
        logs = np.log(power[:, self._columns] + np.float32(self.floor))
        bands = logs.shape[1]
        static = logs @ cosine_basis(
            bands, self.cepstra or (SHORT_CEPSTRA if self.resolution == "short" else bands)
        )
        static[:, : self.centred] -= static[:, : self.centred].mean(0)
        if self.standardised:
            static = (static - static.mean(0)) / (static.std(0) + np.float32(1e-3))
        return torch.from_numpy(
            np.hstack([static, deltas(static[:, : self.deltas])]) if self.deltas else static
        )

    def padded(self, clips: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """Several clips' frames as `[clips, T, columns]`, and their weights, which are zero for padding."""
        frames = [self.frames(power) for power in clips]
        weights = [self._weights(each[:, 0].numpy()) for each in frames]
        return pad_sequence(frames, batch_first=True), pad_sequence(weights, batch_first=True)

    def _weights(self, levels: np.ndarray) -> Tensor:
        weights = np.full(len(levels), min(1, MOST_FRAMES / len(levels)), np.float32)
        if self.loud_frames:
            weights *= expit(3 * (levels - levels.mean()) / max(levels.std(), 1e-6))
        return torch.from_numpy(weights)

    @cached_property
    def _columns(self) -> slice:
        own = np.arange(len(spectra.CENTRES))[spectra.COLUMNS[self.resolution]]
        within = own[(spectra.CENTRES[own] >= self.band[0]) & (spectra.CENTRES[own] <= self.band[1])]
        return slice(within[0], within[-1] + 1)


def streams(mixtures: int) -> list[Stream]:
    """Three streams for the vocal tract, the first of which has the emotion tags, and one for fine ripple."""
    voice = partial(Stream, resolution="short", floor=1e-7, assigned_by=20, mixtures=mixtures)
    return [
        voice(cepstra=60, deltas=30),
        voice(cepstra=40, deltas=20, standardised=True),
        voice(band=(300, 3400), cepstra=30, deltas=20, centred=1, assigned_by=14),
        Stream(resolution="long", floor=2e-8, deltas=0, assigned_by=12, mixtures=4, loud_frames=True),
    ]


@dataclass(frozen=True)
class Ubm:
    """A universal background model, which describes all speakers' speech in one stream."""

    stream: Stream
    mixtures: gmm.Mixtures
    means: Tensor
    """`[K, columns]`, over all of the stream's columns."""
    deviations: Tensor

    @classmethod
    def fit(cls, stream: Stream, clips: Sequence[np.ndarray], seed: int) -> Self:
        frames = torch.cat([stream.frames(clip) for clip in clips])
        frames = frames[:: max(1, len(frames) // (FRAMES_PER_MIXTURE * max(stream.mixtures, 16)))]
        leading = [frames[:, : stream.assigned_by]]
        mixtures = gmm.fit_scaled(leading, stream.mixtures, EM_ITERATIONS, gmm.ADDED_VARIANCE, seed)
        sums = gmm.statistics(mixtures, torch.cat([frames, frames**2], 1))
        means, squares = (sums[:, :-1] / sums[:, -1:].clamp(min=1e-6)).chunk(2, 1)
        variances = (squares - means**2).clamp(min=1e-6) + gmm.ADDED_VARIANCE * frames.var(0, correction=0)
        return cls(stream, mixtures, means, variances.sqrt())

    def statistics(self, frames: Tensor, weights: Tensor) -> Tensor:
        """`[clips, K, columns + 1]`: the centred and scaled first-order statistics, then the soft counts."""
        return gmm.standardised(gmm.statistics(self.mixtures, frames, weights), self.means, self.deviations)


def supervectors(statistics: Tensor, relevance: float) -> Tensor:
    """`[..., K x columns]`: the MAP shift of each mean, divided by its own standard error."""
    shifts = statistics[..., :-1].to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    return shifts.div_((statistics[..., -1:].float() + relevance).sqrt()).flatten(-2)
