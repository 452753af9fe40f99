"""The adapted cascade's first stage: each clip, and its noisy copies, reduced once to GMM statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.models import spectra
from timbrel.models.gallery import Gallery
from timbrel.models.noise_bank import NoiseBank
from timbrel.models.supervectors import Background, Stream, supervectors
from timbrel.models.voice_space import VoiceSpace
from timbrel.parallel import on_all_cores
from timbrel.progress import track
from timbrel.tasks.speaker.workshop import Clips, Workshop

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
class Heard:
    """Clips along the first axis; along the second, each as recorded and then its noisy copies."""

    backgrounds: Sequence[Background]
    statistics: Sequence[Tensor]
    """By background, `[clips, versions, K, columns + 1]`, in half precision to save memory."""
    conditions: np.ndarray
    """`[clips, versions, 3]`, as `spectra.conditions` gives them."""

    @classmethod
    def of(cls, backgrounds: Sequence[Background], clips: Clips, noise: NoiseBank | None = None) -> Self:
        versions = len(clips), 1 + (noise.copies if noise else 0)
        shapes = [(*versions, len(model.means), model.means.shape[1] + 1) for model in backgrounds]
        statistics = [torch.empty(shape, dtype=torch.float16) for shape in shapes]
        conditions = np.empty((*versions, 3), np.float32)

        def listen(clip: int) -> None:
            for version, power in enumerate(_versions(clips[clip], noise)):
                cepstra = spectra.cepstra(power)
                conditions[clip, version] = spectra.conditions(power)
                for sums, background in zip(statistics, backgrounds, strict=True):
                    sums[clip, version] = background.statistics(cepstra).clamp_(-HALF, HALF)

        if len(clips) == 1:
            listen(0)
        else:
            list(track(on_all_cores(listen, range(len(clips))), "speaker statistics", len(clips)))
        return cls(backgrounds, statistics, conditions)

    def split(self, parts: int) -> list[Self]:
        """What each of several equal sets of backgrounds heard in one pass."""
        size = len(self.backgrounds) // parts
        runs = (slice(first, first + size) for first in range(0, len(self.backgrounds), size))
        return [type(self)(self.backgrounds[run], self.statistics[run], self.conditions) for run in runs]


@dataclass(frozen=True)
class Voices:
    """From statistics to one embedding for each stream."""

    relevance: float
    spaces: list[VoiceSpace]

    @classmethod
    def fit(cls, workshop: Workshop, heard: Heard, clips: np.ndarray, relevance: float) -> Self:
        speakers, spaces = torch.from_numpy(workshop.speakers[clips]), []
        for background, sums in zip(heard.backgrounds, heard.statistics, strict=True):
            versions = sums[:, : None if background.stream.learns_noise else 1]
            spaces.append(VoiceSpace.fit(supervectors(versions[clips], relevance), speakers, workshop.seed))
        return cls(relevance, spaces)

    def embed(self, heard: Heard, clips: np.ndarray | slice = slice(None), version: int = 0) -> list[Tensor]:
        vectors = (supervectors(sums[:, version][clips], self.relevance) for sums in heard.statistics)
        return [space.embed(rows) for space, rows in zip(self.spaces, vectors, strict=True)]

    def gallery(self, workshop: Workshop, heard: Heard, clips: np.ndarray) -> Gallery:
        """Voiceprints come from clean clips alone: noisy ones would blur them."""
        labels = (torch.from_numpy(numbers[clips]) for numbers in (workshop.speakers, workshop.emotions))
        return Gallery.fit(self.embed(heard, clips), *labels)


def fit_backgrounds(clips: Clips, mixtures: int, noise: NoiseBank, seed: int) -> list[Background]:
    """Each stream's background model, from a sample of the clips both clean and noisy."""
    shuffled = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    # The middle seconds of many clips, so that one long recording cannot fill the sample.
    pieces = [clip[max(len(clip) - PIECE_FRAMES, 0) // 2 :][:PIECE_FRAMES] for clip in shuffled]
    count = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), BACKGROUND_FRAMES) + 1
    one_copy = replace(noise, copies=min(noise.copies, 1))
    sample = [spectra.cepstra(power) for clip in pieces[:count] for power in _versions(clip, one_copy)]
    return [Background.fit(stream, sample, seed + index) for index, stream in enumerate(streams(mixtures))]


def _versions(clip: np.ndarray, noise: NoiseBank | None) -> list[np.ndarray]:
    power = spectra.energies(clip)
    return [power, *(noise.added_to(power) if noise else [])]
