"""The adapted cascade's first stage: from each clip to GMM statistics, and from those to embeddings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from timbrel.audio import spectra
from timbrel.models.gallery import Gallery
from timbrel.models.whitening import Whitening
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.speaker.streams import Ubm, streams, supervectors
from timbrel.tasks.speaker.training_set import Clips, TrainingSet, Utterances

BACKGROUND_FRAMES = 64_000
PIECE_FRAMES = 250
HALF = torch.finfo(torch.float16).max

Rows = np.ndarray | slice


@dataclass(frozen=True)
class BaumWelchStatistics:
    """Of some utterances, a row each."""

    backgrounds: Sequence[Ubm]
    sums: Sequence[Tensor]
    """By background, `[rows, K, columns + 1]`, in half precision to save memory."""
    quality: np.ndarray
    """`[rows, measures]`, as `spectra.quality` gives them."""
    encodings: Sequence[Tensor]

    @classmethod
    def of(cls, backgrounds: Sequence[Ubm], clips: Utterances) -> Self:
        shapes = [(len(clips), len(model.means), model.means.shape[1] + 1) for model in backgrounds]
        sums = [torch.empty(shape, dtype=torch.float16) for shape in shapes]
        quality = np.empty((len(clips), spectra.QUALITY_MEASURES), np.float32)
        distinct = {background.stream for background in backgrounds}

        def accumulate(row: int) -> None:
            power = spectra.energies(clips.frames[row])
            quality[row] = spectra.quality(power)
            frames = {stream: stream.frames(power) for stream in distinct}
            for own, background in zip(sums, backgrounds, strict=True):
                own[row] = background.statistics(frames[background.stream]).clamp_(-HALF, HALF)

        if len(clips) == 1:
            accumulate(0)
        else:
            list(track(on_all_cores(accumulate, range(len(clips))), "speaker statistics", len(clips)))
        return cls(backgrounds, sums, quality, [torch.tensor(values) for values in clips.encodings])

    def split(self, parts: int) -> list[Self]:
        """The statistics under each of several equal sets of background models."""
        size = len(self.backgrounds) // parts
        runs = (slice(first, first + size) for first in range(0, len(self.backgrounds), size))
        return [replace(self, backgrounds=self.backgrounds[run], sums=self.sums[run]) for run in runs]

    def vectors(self, rows: Rows, relevance: float) -> Iterator[Tensor]:
        """Each stream's supervectors, and then each encoder's output."""
        yield from (supervectors(sums[rows], relevance) for sums in self.sums)
        yield from (values[rows] for values in self.encodings)


@dataclass(frozen=True)
class EmbeddingExtractor:
    relevance: float
    whitenings: list[Whitening]
    """For each stream, and then each encoder."""

    @classmethod
    def fit(
        cls, training: TrainingSet, statistics: BaumWelchStatistics, clips: np.ndarray, relevance: float
    ) -> Self:
        """Whatever differs between a speaker's `clips` and their copies comes to count less."""
        rows = clips[training.clip_of_row]
        speakers = torch.from_numpy(training.speakers[training.clip_of_row[rows]])
        vectors = statistics.vectors(rows, relevance)
        return cls(relevance, [Whitening.fit(each, speakers, training.seed) for each in vectors])

    def embed(self, statistics: BaumWelchStatistics, rows: Rows = slice(None)) -> list[Tensor]:
        """Every whitened vector, and last each encoder's own, which rests on far more speakers than ours."""
        pairs = zip(self.whitenings, statistics.vectors(rows, self.relevance), strict=True)
        whitened = [whitening.embed(vectors) for whitening, vectors in pairs]
        return whitened + [normalize(values[rows]) for values in statistics.encodings]


def gallery_of(training: TrainingSet, embeddings: list[Tensor], clips: np.ndarray) -> Gallery:
    """From the embeddings of all the training rows, with voiceprints from `clips` and their copies."""
    rows = clips[training.clip_of_row]
    speakers, emotions = (
        torch.from_numpy(labels[training.clip_of_row[rows]])
        for labels in (training.speakers, training.emotions)
    )
    is_copy = torch.from_numpy(training.version_of_row[rows] > 0)
    own = embeddings if rows.all() else [each[rows] for each in embeddings]
    return Gallery.fit(
        own, speakers, emotions, is_copy, len(training.rows.encodings), int(emotions.max()) + 1
    )


def fit_backgrounds(clips: Clips, mixtures: int, seed: int) -> list[Ubm]:
    """Each stream's background model, from a sample of the clips and their copies."""
    shuffled = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    # The middle seconds of many clips, so that one long recording cannot fill the sample.
    pieces = [clip[max(len(clip) - PIECE_FRAMES, 0) // 2 :][:PIECE_FRAMES] for clip in shuffled]
    count = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), BACKGROUND_FRAMES) + 1
    sample = [spectra.energies(clip) for clip in pieces[:count]]
    return [Ubm.fit(stream, sample, seed + index) for index, stream in enumerate(streams(mixtures))]
