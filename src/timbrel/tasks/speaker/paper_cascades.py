"""The systems of Shahin, Bou Nassif and Hamsa that rest on GMM tags: alone, and feeding either network."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from timbrel.models import gmm
from timbrel.models.dense_hardware import device
from timbrel.models.supervectors import ADDED_VARIANCE
from timbrel.models.tag_convolution import TagConvolution
from timbrel.progress import track
from timbrel.tasks.speaker.paper_network import Classifier, Rows, Scaler, labels_of, recipe_for, vote
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.workshop import Clips, Report, Workshop

EM_ITERATIONS = 20


@dataclass(frozen=True)
class Tags:
    """One GMM for each speaker in each emotion that they have clips of. Alone, the best tag wins."""

    mixtures: gmm.Mixtures
    first_tags: np.ndarray
    """Where each speaker's tags begin."""

    def scores(self, clips: Clips) -> np.ndarray:
        return np.maximum.reduceat(np.concatenate(self.likelihoods(clips)), self.first_tags, 1)

    def likelihoods(self, clips: Clips, segment_frames: int | None = None) -> Rows:
        """`[segments, tags]` for each clip: a frame's mean log-likelihood, centred over the tags."""
        mixtures, rows = self.mixtures.to(device()), []
        for clip in track(clips, "tag scores"):
            length = min(segment_frames or len(clip), len(clip))
            starts = torch.tensor(segment_starts(len(clip), length), device=device())
            means = gmm.segment_log_likelihoods(mixtures, torch.from_numpy(clip).to(device()), starts, length)
            rows.append((means - means.mean(1, keepdim=True)).numpy(force=True))
        return rows


@dataclass(frozen=True)
class DenseCascade:
    tags: Tags
    segment_frames: int
    classifier: Classifier

    def scores(self, clips: Clips) -> np.ndarray:
        return self.classifier.scores(self.tags.likelihoods(clips, self.segment_frames))


@dataclass(frozen=True)
class ConvolutionalCascade:
    tags: Tags
    segment_frames: int
    frame_scaler: Scaler
    score_scaler: Scaler
    network: TagConvolution

    def scores(self, clips: Clips) -> np.ndarray:
        return self.scores_given(clips, self.tags.likelihoods(clips, self.segment_frames))

    def scores_given(self, clips: Clips, likelihoods: Rows) -> np.ndarray:
        return vote(self.network.predict(self.segments(clips), self.score_scaler(likelihoods)), likelihoods)

    def segments(self, clips: Clips) -> np.ndarray:
        """`[segments, frames, dimensions]`. A clip shorter than a segment is repeated to fill one."""
        within = np.arange(self.segment_frames)
        positions = (np.add.outer(segment_starts(len(clip), len(within)), within) for clip in clips)
        return self.frame_scaler(
            [clip[rows % len(clip)] for clip, rows in zip(clips, positions, strict=True)]
        )


def segment_starts(frames: int, length: int) -> list[int]:
    """Segments that overlap by half, and a last one that ends with the clip."""
    last = max(frames - length, 0)
    return [*range(0, last, max(length // 2, 1)), last]


def fit_tags(workshop: Workshop, settings: SpeakerSettings, report: Report) -> Tags:
    def fit() -> Tags:
        cells, cell_of_clip = np.unique([workshop.speakers, workshop.emotions], axis=1, return_inverse=True)
        members = (np.flatnonzero(cell_of_clip == cell).tolist() for cell in range(cells.shape[1]))
        groups = [
            torch.from_numpy(np.concatenate([workshop.clips[clip] for clip in clips])) for clips in members
        ]
        mixtures = gmm.fit_scaled(
            groups, settings.paper.mixtures, EM_ITERATIONS, ADDED_VARIANCE, workshop.seed
        )
        return Tags(mixtures, np.unique(cells[0], return_index=True)[1])

    return workshop.once("tags", settings.paper.mixtures, fit)


def fit_dense(workshop: Workshop, settings: SpeakerSettings, report: Report) -> DenseCascade:
    tags, rows, dev = _tag_scores(workshop, settings, report)
    return DenseCascade(
        tags, settings.paper.segment_frames, Classifier.fit(workshop, rows, dev, settings, report)
    )


def fit_convolutional(workshop: Workshop, settings: SpeakerSettings, report: Report) -> ConvolutionalCascade:
    tags, rows, dev = _tag_scores(workshop, settings, report)
    paper, seed = settings.paper, workshop.seed
    sizes = [rows[0].shape[1], *[settings.width] * settings.depth, len(workshop.roster)]
    network = TagConvolution.start(
        workshop.clips[0].shape[1], paper.segment_frames, paper.channels, sizes, seed
    )
    cascade = ConvolutionalCascade(
        tags, paper.segment_frames, Scaler.fit(workshop.clips), Scaler.fit(rows), network
    )
    segments = cascade.segments(workshop.clips)
    recipe = recipe_for(settings, len(segments))
    network.pretrain(segments, replace(recipe, epochs=paper.pretraining_epochs), seed)
    losses = network.train(segments, cascade.score_scaler(rows), labels_of(workshop, rows), recipe, seed)
    for epoch, loss in enumerate(track(losses, "speaker network", recipe.epochs, "epoch"), 1):
        report(epoch, loss, cascade.scores_given(workshop.dev, dev) if dev else None)
    return cascade


def _tag_scores(workshop: Workshop, settings: SpeakerSettings, report: Report) -> tuple[Tags, Rows, Rows]:
    tags, length = fit_tags(workshop, settings, report), settings.paper.segment_frames
    return workshop.once(
        "tag scores",
        (settings.paper.mixtures, length),
        lambda: (tags, tags.likelihoods(workshop.clips, length), tags.likelihoods(workshop.dev, length)),
    )
