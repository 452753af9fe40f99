"""Timbrel's default system: GMM statistics, voiceprints and emotion tags, then one shared network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from timbrel.audio.spectra import could_be_speech
from timbrel.models.fusion import Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import TrainingError
from timbrel.support.progress import track
from timbrel.tasks.speaker.embeddings import (
    BaumWelchStatistics,
    EmbeddingExtractor,
    fit_backgrounds,
    gallery_of,
)
from timbrel.tasks.speaker.folds import (
    SHARED_UBM_SPEAKERS,
    SMALL_ROSTER,
    CalibrationFold,
    FoldTrials,
    across_sessions,
    held_out_accuracies,
    held_out_impostors,
    make_folds,
    try_fold,
)
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.streams import Ubm
from timbrel.tasks.speaker.training_set import EpochCallback, TrainingSet, Utterances, relu_network

CLIPS_PER_BATCH = 1024
ROWS_PER_GALLERY = 8192
NO_VOICE_SCORE = -30.0
WINDOW_QUANTILE, SHORTEST_WINDOW_FRAMES = 0.9, 25
"""A scoring window is as long as this quantile of the training clips, and at least half a second."""
GMM_SAME_VOICE, ENCODER_SAME_VOICE = 0.25, 0.75
"""Where the same-voice threshold lies, from the mean different-speaker cosine (0) to the same-speaker (1).

It is lower for a GMM stream, whose cosines shrink in short turns.
"""


@dataclass(frozen=True)
class AdaptedCascade:
    backgrounds: list[Ubm]
    extractor: EmbeddingExtractor
    gallery: Gallery
    fusion: Fusion
    impostors: ImpostorScores
    same_voice: float | None = None
    """The cosine of `voices` above which two clips have one speaker. It is set on held-out clips.

    Format 1 has none.
    """
    window_frames: int | None = None
    """A longer clip is scored in windows of this length. Format 1 has none.

    A stranger's cosines rise with the length of a clip, so the threshold holds only for lengths like those
    of the training clips on which it was set.
    """

    def scores(self, clips: Utterances) -> np.ndarray:
        scores = []
        for batch in clips.batches(CLIPS_PER_BATCH):
            windows, counts = batch.in_windows(self.window_frames)
            found = zip(*map(self._evidence_and_quality, windows.batches(CLIPS_PER_BATCH)), strict=True)
            evidence, quality = (_means_of_runs(np.concatenate(parts), counts) for parts in found)
            scores.append(_rejecting_non_speech(self.fusion.scores(evidence, quality).mean(0), quality))
        return np.concatenate(scores)

    def voices(self, clips: Utterances) -> np.ndarray:
        """The streams' embeddings, joined and scaled so that a cosine weighs them as the fusion does."""
        embeddings = self.extractor.embed(BaumWelchStatistics.of(self.backgrounds, clips))
        scales = np.sqrt(self.fusion.stream_shares)
        return np.hstack([rows.numpy() * scale for rows, scale in zip(embeddings, scales, strict=True)])

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, gallery=self.gallery.keeping(speakers))

    def adding(self, clips: Utterances, recorded: int) -> Self:
        statistics = BaumWelchStatistics.of(self.backgrounds, clips)
        speech, is_copy = could_be_speech(statistics.quality), np.arange(len(clips)) >= recorded
        if not speech[:recorded].any():
            raise TrainingError("These recordings hold only silence or steady noise. Enrol from speech.")
        embeddings = self.extractor.embed(statistics, speech)
        return replace(self, gallery=self.gallery.adding(embeddings, is_copy[speech]))

    def enrolled_from(self, training_set: TrainingSet) -> Self:
        """Recompute the same roster's voiceprints from all these clips, a few speakers at a time."""
        speakers = training_set.speakers[training_set.clip_of_row]
        batch_of_row, parts = (np.bincount(speakers).cumsum() // ROWS_PER_GALLERY)[speakers], []
        for batch in track(np.unique(batch_of_row), "voiceprints", unit="batch"):
            rows = np.flatnonzero(batch_of_row == batch)
            statistics = BaumWelchStatistics.of(self.backgrounds, training_set.rows.part(rows))
            labels = replace(training_set.labels(rows), speakers=speakers[rows] - speakers[rows].min())
            embeddings = self.extractor.embed(statistics)
            parts.append(Gallery.fit(embeddings, labels, self.gallery.plain))
        return replace(self, gallery=Gallery.joined(parts))

    def without_network(self) -> Self:
        """The weighted sum alone, to show what the network adds."""
        return replace(self, fusion=replace(self.fusion, networks=None))

    def _evidence_and_quality(self, clips: Utterances) -> tuple[np.ndarray, np.ndarray]:
        statistics = BaumWelchStatistics.of(self.backgrounds, clips)
        return self.gallery.evidence(self.extractor.embed(statistics)), statistics.quality


@dataclass(frozen=True)
class _Accumulated:
    """The Baum-Welch statistics, which trials with different relevance factors can share."""

    training: BaumWelchStatistics
    dev: BaumWelchStatistics
    folds: list[tuple[CalibrationFold, BaumWelchStatistics]]


@dataclass(frozen=True)
class _Evidence:
    """The embeddings' models and scores, which trials with different networks can share."""

    extractor: EmbeddingExtractor
    gallery: Gallery
    tried: list[FoldTrials]
    trials: Trials
    linear: Fusion
    dev: tuple[np.ndarray, np.ndarray] | None
    """The evidence and quality of the development clips."""


def fit(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> AdaptedCascade:
    mixtures, relevance = settings.mixtures, settings.relevance
    accumulated = training_set.cached("statistics", mixtures, lambda: _accumulate(training_set, mixtures))
    evidence = training_set.cached(
        "evidence", (mixtures, relevance), lambda: _fit_evidence(training_set, accumulated, relevance)
    )

    def report_dev_scores(epoch: int, loss: float, scores: np.ndarray | None) -> None:
        report(
            epoch, loss, None if scores is None else _rejecting_non_speech(scores, accumulated.dev.quality)
        )

    fusion, speakers = evidence.linear, len(training_set.roster)
    if speakers < SMALL_ROSTER:  # a network would overfit these few voices, and then accept strangers
        report_dev_scores(
            1, fusion.loss(evidence.trials), fusion.scores(*evidence.dev)[0] if evidence.dev else None
        )
    else:
        design, rate = relu_network(settings, inputs=0, outputs=1), settings.learning_rate
        corrected = fusion.with_networks(
            evidence.trials, design, rate, training_set.seed, evidence.dev, report_dev_scores
        )
        with_network, without = (
            held_out_accuracies(evidence.tried, each, speakers, settings.false_accept_rate)
            for each in (corrected, fusion)
        )
        fusion = corrected if (with_network >= without).all() else fusion
    impostors = held_out_impostors(evidence.tried, fusion, speakers)
    backgrounds = list(accumulated.training.backgrounds)
    same_voice = _same_voice(fusion, evidence.tried, len(backgrounds))
    window = max(
        int(np.quantile(list(map(len, training_set.clips)), WINDOW_QUANTILE)), SHORTEST_WINDOW_FRAMES
    )
    return AdaptedCascade(
        backgrounds, evidence.extractor, evidence.gallery, fusion, impostors, same_voice, window
    )


def _accumulate(training_set: TrainingSet, mixtures: int) -> _Accumulated:
    rows, folds = training_set.rows, make_folds(training_set)
    ubm_data = [rows.frames]
    if len(training_set.roster) < SHARED_UBM_SPEAKERS:
        ubm_data += [list(compress(rows.frames, fold.training[training_set.clip_of_row])) for fold in folds]
    backgrounds = [model for some in ubm_data for model in fit_backgrounds(some, mixtures, training_set.seed)]
    training, *by_fold = BaumWelchStatistics.of(backgrounds, rows).split(len(ubm_data))
    paired = list(zip(folds, by_fold or [training] * len(folds), strict=True))
    return _Accumulated(training, BaumWelchStatistics.of(training.backgrounds, training_set.dev), paired)


def _fit_evidence(training_set: TrainingSet, accumulated: _Accumulated, relevance: float) -> _Evidence:
    folds = track(accumulated.folds, "speaker folds", unit="fold")
    tried = [try_fold(training_set, fold, statistics, relevance) for fold, statistics in folds]
    trials = Trials.joined([part for fold in tried for part in (*fold.targets, *fold.strangers)])
    everything = np.ones(len(training_set.clips), bool)
    extractor = EmbeddingExtractor.fit(training_set, accumulated.training, everything, relevance)
    gallery = gallery_of(training_set, extractor.embed(accumulated.training), everything)
    dev = (
        (gallery.evidence(extractor.embed(accumulated.dev)), accumulated.dev.quality)
        if training_set.dev
        else None
    )
    # Augmentation adds rooms and microphones to a clip but never removes its own, so only trials across
    # sessions show how far channel-dependent streams can be trusted. Without such trials, their weights are
    # constrained.
    streams = [background.stream for background in accumulated.training.backgrounds]
    ripple = [index for index, stream in enumerate(streams) if stream.resolution == "long"]
    steady = [index for index, stream in enumerate(streams) if stream.standardised]
    steady += range(len(streams), len(gallery.voiceprints))  # the pretrained encoders
    linear = Fusion.linear(trials, *(([], []) if across_sessions(training_set) else (ripple, steady)))
    if len(training_set.roster) >= SMALL_ROSTER:
        linear = linear.against_rivals(trials)
    return _Evidence(extractor, gallery, tried, trials, linear, dev)


def _same_voice(fusion: Fusion, tried: list[FoldTrials], gmm_streams: int) -> float:
    same, different = np.mean([fold.pair_cosines for fold in tried], 0)
    shares = np.where(np.arange(len(same)) < gmm_streams, GMM_SAME_VOICE, ENCODER_SAME_VOICE)
    return float((different + shares * (same - different)) @ fusion.stream_shares)


def _rejecting_non_speech(log_odds: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """Give the clips that cannot be speech a score far below any threshold."""
    return np.where(could_be_speech(quality)[:, None], log_odds, np.float32(NO_VOICE_SCORE))


def _means_of_runs(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of each run of consecutive rows, whose lengths are `counts`."""
    sums = np.add.reduceat(rows, counts.cumsum() - counts)
    return (sums.T / counts.astype(rows.dtype)).T
