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
FRAMES_PER_BATCH = 2048
FLOAT16_MAX = torch.finfo(torch.float16).max

Rows = np.ndarray | slice


@dataclass(frozen=True)
class BaumWelchStatistics:
    """The statistics of some utterances, with a row for each."""

    backgrounds: Sequence[Ubm]
    sums: Sequence[Tensor]
    """`[rows, K, columns + 1]` for each background model, in half precision to save memory."""
    quality: np.ndarray
    """`[rows, measures]`, as `spectra.quality` gives them."""
    encodings: Sequence[Tensor]

    @classmethod
    def of(cls, backgrounds: Sequence[Ubm], clips: Utterances) -> Self:
        shapes = [(len(clips), len(model.means), model.means.shape[1] + 1) for model in backgrounds]
        sums = [torch.empty(shape, dtype=torch.float16) for shape in shapes]
        quality = np.empty((len(clips), spectra.QUALITY_MEASURES), np.float32)
        distinct = {background.stream for background in backgrounds}

        def accumulate(rows: np.ndarray) -> None:
            powers = [spectra.energies(clips.frames[row]) for row in rows]
            quality[rows] = [spectra.quality(power) for power in powers]
            padded = {stream: stream.padded(powers) for stream in distinct}
            for own, background in zip(sums, backgrounds, strict=True):
                own[rows] = (
                    background.statistics(*padded[background.stream]).clamp_(-FLOAT16_MAX, FLOAT16_MAX).half()
                )

        batches = _similar_lengths(clips.frames)
        each = on_all_cores if len(batches) > 1 else map
        list(track(each(accumulate, batches), "speaker statistics", len(batches), "batch"))
        return cls(backgrounds, sums, quality, [torch.tensor(values) for values in clips.encodings])

    def split(self, parts: int) -> list[Self]:
        """Split the background models and their statistics into `parts` consecutive sets of equal size."""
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
    """A whitening for each stream, and then one for each encoder."""

    @classmethod
    def fit(
        cls, training: TrainingSet, statistics: BaumWelchStatistics, clips: np.ndarray, relevance: float
    ) -> Self:
        """Fit within-speaker whitening on the clips in the mask `clips` and on their augmented copies."""
        rows = clips[training.clip_of_row]
        speakers = torch.from_numpy(training.speakers[training.clip_of_row[rows]])
        vectors = statistics.vectors(rows, relevance)
        return cls(relevance, [Whitening.fit(each, speakers, training.seed) for each in vectors])

    def embed(
        self, statistics: BaumWelchStatistics, rows: Rows = slice(None), approximate: bool = False
    ) -> list[Tensor]:
        """Each whitened vector, followed by each encoder's embedding without whitening.

        An encoder was trained on far more speakers than the whitening was, so its plain cosine counts too.
        """
        pairs = zip(self.whitenings, statistics.vectors(rows, self.relevance), strict=True)
        whitened = [whitening.embed(vectors, approximate) for whitening, vectors in pairs]
        return whitened + [normalize(values[rows]) for values in statistics.encodings]


def gallery_of(training: TrainingSet, embeddings: list[Tensor], clips: np.ndarray) -> Gallery:
    """A gallery of the clips in the mask `clips` and their copies. `embeddings` covers all training rows."""
    labels = training.labels(slice(None))
    speakers = np.where(clips[training.clip_of_row], labels.speakers, -1)
    return Gallery.fit(embeddings, replace(labels, speakers=speakers), len(training.rows.encodings))


def fit_backgrounds(clips: Clips, mixtures: int, seed: int) -> list[Ubm]:
    """Each stream's background model, from a sample of the clips and their copies."""
    shuffled = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    # Only the middle seconds of each clip are used, so that one long recording cannot fill the sample.
    pieces = [clip[max(len(clip) - PIECE_FRAMES, 0) // 2 :][:PIECE_FRAMES] for clip in shuffled]
    count = np.searchsorted(np.cumsum([len(piece) for piece in pieces]), BACKGROUND_FRAMES) + 1
    sample = [spectra.energies(clip) for clip in pieces[:count]]
    return [Ubm.fit(stream, sample, seed + index) for index, stream in enumerate(streams(mixtures))]


def _similar_lengths(clips: Clips) -> list[np.ndarray]:
    """The clips' indices in batches of similar length. Batching saves calls, and sorting saves padding."""
    lengths = np.array([len(clip) for clip in clips], int)
    order = np.argsort(lengths, kind="stable")
    edges = np.flatnonzero(np.diff(lengths[order].cumsum() // FRAMES_PER_BATCH)) + 1
    return [batch for batch in np.split(order, edges) if len(batch)]
