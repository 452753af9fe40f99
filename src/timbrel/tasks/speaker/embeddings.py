"""The adapted cascade's first stage: each clip, and its noisy copies, reduced once to GMM statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.audio import spectra
from timbrel.audio.noise_bank import NoiseBank
from timbrel.models.gallery import Gallery
from timbrel.models.whitening import Whitening
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.speaker.streams import Stream, Ubm, supervectors
from timbrel.tasks.speaker.training_set import Clips, TrainingSet

BACKGROUND_FRAMES = 40_000
PIECE_FRAMES = 250
HALF = torch.finfo(torch.float16).max


def streams(mixtures: int) -> list[Stream]:
    """Three streams for the voice and two for the spectrum's fine structure. The first holds the tags."""
    voice = partial(Stream, resolution="short")
    fine = partial(Stream, resolution="long", deltas=0, assigned_by=12, mixtures=4)
    return [
        voice(deltas=40, assigned_by=40, mixtures=mixtures, learns_noise=False),
        voice(deltas=20, assigned_by=16, mixtures=mixtures),
        voice(deltas=20, assigned_by=20, mixtures=(mixtures + 1) // 2, loud_frames=True),
        fine(learns_noise=False),
        fine(loud_frames=True),
    ]


@dataclass(frozen=True)
class BaumWelchStatistics:
    """Clips along the first axis; along the second, each as recorded and then its noisy copies."""

    backgrounds: Sequence[Ubm]
    sums: Sequence[Tensor]
    """By background, `[clips, versions, K, columns + 1]`, in half precision to save memory."""
    quality: np.ndarray
    """`[clips, versions, 3]`, as `spectra.quality` gives them."""

    @classmethod
    def of(cls, backgrounds: Sequence[Ubm], clips: Clips, noise: NoiseBank | None = None) -> Self:
        versions = len(clips), 1 + (noise.copies if noise else 0)
        shapes = [(*versions, len(model.means), model.means.shape[1] + 1) for model in backgrounds]
        statistics = [torch.empty(shape, dtype=torch.float16) for shape in shapes]
        quality = np.empty((*versions, 3), np.float32)

        def accumulate(clip: int) -> None:
            for version, power in enumerate(_versions(clips[clip], noise)):
                cepstra = spectra.cepstra(power)
                quality[clip, version] = spectra.quality(power)
                for sums, background in zip(statistics, backgrounds, strict=True):
                    sums[clip, version] = background.statistics(cepstra).clamp_(-HALF, HALF)

        if len(clips) == 1:
            accumulate(0)
        else:
            list(track(on_all_cores(accumulate, range(len(clips))), "speaker statistics", len(clips)))
        return cls(backgrounds, statistics, quality)

    def split(self, parts: int) -> list[Self]:
        """The statistics under each of several equal sets of background models."""
        size = len(self.backgrounds) // parts
        runs = (slice(first, first + size) for first in range(0, len(self.backgrounds), size))
        return [type(self)(self.backgrounds[run], self.sums[run], self.quality) for run in runs]


@dataclass(frozen=True)
class EmbeddingExtractor:
    """From statistics to one embedding for each stream."""

    relevance: float
    whitenings: list[Whitening]

    @classmethod
    def fit(
        cls, training_set: TrainingSet, statistics: BaumWelchStatistics, clips: np.ndarray, relevance: float
    ) -> Self:
        speakers, whitenings = torch.from_numpy(training_set.speakers[clips]), []
        for background, sums in zip(statistics.backgrounds, statistics.sums, strict=True):
            versions = sums[:, : None if background.stream.learns_noise else 1]
            whitenings.append(
                Whitening.fit(supervectors(versions[clips], relevance), speakers, training_set.seed)
            )
        return cls(relevance, whitenings)

    def embed(
        self, statistics: BaumWelchStatistics, clips: np.ndarray | slice = slice(None), version: int = 0
    ) -> list[Tensor]:
        vectors = (supervectors(sums[:, version][clips], self.relevance) for sums in statistics.sums)
        return [whitening.embed(rows) for whitening, rows in zip(self.whitenings, vectors, strict=True)]

    def gallery(
        self, training_set: TrainingSet, statistics: BaumWelchStatistics, clips: np.ndarray
    ) -> Gallery:
        """Voiceprints come from clean clips alone: noisy ones would blur them."""
        labels = (
            torch.from_numpy(numbers[clips]) for numbers in (training_set.speakers, training_set.emotions)
        )
        return Gallery.fit(self.embed(statistics, clips), *labels)


def fit_backgrounds(clips: Clips, mixtures: int, noise: NoiseBank, seed: int) -> list[Ubm]:
    """Each stream's background model, from a sample of the clips both clean and noisy."""
    shuffled = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    # The middle seconds of many clips, so that one long recording cannot fill the sample.
    pieces = [clip[max(len(clip) - PIECE_FRAMES, 0) // 2 :][:PIECE_FRAMES] for clip in shuffled]
    count = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), BACKGROUND_FRAMES) + 1
    one_copy = replace(noise, copies=min(noise.copies, 1))
    sample = [spectra.cepstra(power) for clip in pieces[:count] for power in _versions(clip, one_copy)]
    return [Ubm.fit(stream, sample, seed + index) for index, stream in enumerate(streams(mixtures))]


def _versions(clip: np.ndarray, noise: NoiseBank | None) -> list[np.ndarray]:
    power = spectra.energies(clip)
    return [power, *(noise.added_to(power) if noise else [])]
