"""The adapted cascade's first stage: each clip, and its noisy copies, reduced once to GMM statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.models import spectra
from timbrel.models.noise_bank import NoiseBank
from timbrel.models.supervectors import Background, Stream, supervectors
from timbrel.parallel import on_all_cores
from timbrel.progress import track
from timbrel.tasks.speaker.workshop import Clips

BACKGROUND_FRAMES = 40_000


def streams(mixtures: int) -> list[Stream]:
    """Three streams for the voice and two for the spectrum's fine structure. The first holds the tags."""
    voice = partial(Stream, resolution="short", cepstra=40)
    fine = partial(
        Stream, resolution="long", cepstra=spectra.LONG.bands, deltas=0, assigned_by=12, mixtures=4
    )
    return [
        voice(deltas=40, assigned_by=40, mixtures=mixtures, learns_noise=False),
        voice(deltas=20, assigned_by=16, mixtures=mixtures),
        voice(deltas=20, assigned_by=20, mixtures=(mixtures + 1) // 2, loud_frames=True),
        fine(learns_noise=False),
        fine(loud_frames=True),
    ]


@dataclass(frozen=True)
class Heard:
    """Clips along the first axis; along the second, each as recorded and then its noisy copies."""

    statistics: list[Tensor]
    """By stream, `[clips, versions, K, columns + 1]`."""
    conditions: np.ndarray
    """`[clips, versions, 3]`, as `spectra.conditions` gives them."""

    @classmethod
    def of(
        cls, backgrounds: Sequence[Background], clips: Clips, noise: NoiseBank | None = None, copies: int = 0
    ) -> Self:
        shapes = [(len(model.means), model.means.shape[1] + 1) for model in backgrounds]
        statistics = [torch.empty(len(clips), 1 + copies, *shape) for shape in shapes]
        conditions = np.empty((len(clips), 1 + copies, 3), np.float32)

        def listen(clip: int) -> None:
            for version, power in enumerate(_versions(clips[clip], noise, copies)):
                frames = spectra.logarithm(power)
                conditions[clip, version] = spectra.conditions(power)
                for sums, background in zip(statistics, backgrounds, strict=True):
                    sums[clip, version] = background.statistics(frames)

        if len(clips) == 1:
            listen(0)
        else:
            list(track(on_all_cores(listen, range(len(clips))), "speaker statistics", len(clips)))
        return cls(statistics, conditions)

    def supervectors(self, relevance: float) -> list[Tensor]:
        """By stream, `[clips, versions, size]`."""
        return [supervectors(sums, relevance) for sums in self.statistics]


def fit_backgrounds(
    clips: Clips, mixtures: int, noise: NoiseBank, copies: int, seed: int
) -> list[Background]:
    """Each stream's background model, from a sample of the clips both clean and noisy."""
    shuffled = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    # A few seconds from many clips, so that one long recording cannot fill the sample.
    pieces = [clip[len(clip) // 2 - min(len(clip) // 2, 125) :][:250] for clip in shuffled]
    count = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), BACKGROUND_FRAMES) + 1
    sample = [
        spectra.logarithm(power)
        for clip in pieces[:count]
        for power in _versions(clip, noise, min(copies, 1))
    ]
    return [Background.fit(stream, sample, seed + index) for index, stream in enumerate(streams(mixtures))]


def _versions(clip: np.ndarray, noise: NoiseBank | None, copies: int) -> list[np.ndarray]:
    power = spectra.energies(clip)
    return [power, *(noise.copies(power, copies) if noise else [])]
