"""The systems of Shahin, Bou Nassif and Hamsa that rest on GMM tags: alone, and feeding either network."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from timbrel.models import gmm
from timbrel.models.hardware import device
from timbrel.models.tag_convolution import TagConvolution
from timbrel.support.progress import track
from timbrel.tasks.speaker.paper_network import (
    Classifier,
    Rows,
    Standardiser,
    schedule_for,
    speaker_of_each_row,
    vote,
)
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.training_set import Clips, EpochCallback, TrainingSet, Utterances

EM_ITERATIONS = 20


@dataclass(frozen=True)
class Tags:
    """The paper's tags: a GMM for each speaker in each emotion. A speaker's score is their best tag's."""

    mixtures: gmm.Mixtures
    first_tags: np.ndarray
    """The index of each speaker's first tag."""

    def scores(self, clips: Utterances) -> np.ndarray:
        return np.maximum.reduceat(np.concatenate(self.likelihoods(clips.frames)), self.first_tags, 1)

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

    def scores(self, clips: Utterances) -> np.ndarray:
        return self.classifier.scores(self.tags.likelihoods(clips.frames, self.segment_frames))


@dataclass(frozen=True)
class ConvolutionalCascade:
    tags: Tags
    segment_frames: int
    frame_scaler: Standardiser
    score_scaler: Standardiser
    network: TagConvolution

    def scores(self, clips: Utterances) -> np.ndarray:
        return self.scores_given(clips.frames, self.tags.likelihoods(clips.frames, self.segment_frames))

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


def fit_tags(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> Tags:
    def fit() -> Tags:
        cells, cell_of_clip = np.unique(
            [training_set.speakers, training_set.emotions], axis=1, return_inverse=True
        )
        members = (np.flatnonzero(cell_of_clip == cell).tolist() for cell in range(cells.shape[1]))
        groups = [
            torch.from_numpy(np.concatenate([training_set.clips[clip] for clip in clips]))
            for clips in members
        ]
        mixtures = gmm.fit_scaled(
            groups, settings.paper.mixtures, EM_ITERATIONS, gmm.ADDED_VARIANCE, training_set.seed
        )
        return Tags(mixtures, np.unique(cells[0], return_index=True)[1])

    return training_set.cached("tags", settings.paper.mixtures, fit)


def fit_dense(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> DenseCascade:
    tags, rows, dev = _tag_scores(training_set, settings, report)
    return DenseCascade(
        tags, settings.paper.segment_frames, Classifier.fit(training_set, rows, dev, settings, report)
    )


def fit_convolutional(
    training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback
) -> ConvolutionalCascade:
    tags, rows, dev = _tag_scores(training_set, settings, report)
    paper, seed = settings.paper, training_set.seed
    sizes = [rows[0].shape[1], *[settings.width] * settings.depth, len(training_set.roster)]
    network = TagConvolution.start(
        training_set.clips[0].shape[1], paper.segment_frames, paper.channels, sizes, seed
    )
    cascade = ConvolutionalCascade(
        tags, paper.segment_frames, Standardiser.fit(training_set.clips), Standardiser.fit(rows), network
    )
    segments = cascade.segments(training_set.clips)
    schedule = schedule_for(settings, len(segments))
    network.pretrain(segments, replace(schedule, epochs=paper.pretraining_epochs), seed)
    losses = network.train(
        segments, cascade.score_scaler(rows), speaker_of_each_row(training_set, rows), schedule, seed
    )
    for epoch, loss in enumerate(track(losses, "speaker network", schedule.epochs, "epoch"), 1):
        report(epoch, loss, cascade.scores_given(training_set.dev.frames, dev) if dev else None)
    return cascade


def _tag_scores(
    training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback
) -> tuple[Tags, Rows, Rows]:
    tags, length = fit_tags(training_set, settings, report), settings.paper.segment_frames
    return training_set.cached(
        "tag scores",
        (settings.paper.mixtures, length),
        lambda: (
            tags,
            tags.likelihoods(training_set.clips, length),
            tags.likelihoods(training_set.dev.frames, length),
        ),
    )
