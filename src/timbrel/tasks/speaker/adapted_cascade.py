"""Timbrel's default system: GMM statistics, voiceprints and emotion tags, then one shared network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from timbrel.audio.noise_bank import NoiseBank
from timbrel.audio.spectra import could_be_speech
from timbrel.models.fusion import Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import TrainingError
from timbrel.support.progress import track
from timbrel.tasks.speaker.embeddings import BaumWelchStatistics, EmbeddingExtractor, fit_backgrounds
from timbrel.tasks.speaker.folds import (
    CROWD,
    CalibrationFold,
    FoldTrials,
    held_out_impostors,
    make_folds,
    try_fold,
)
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.streams import Ubm
from timbrel.tasks.speaker.training_set import Clips, EpochCallback, TrainingSet, relu_network

CLIPS_PER_BATCH = 1024
NO_VOICE_SCORE = -30.0


@dataclass(frozen=True)
class AdaptedCascade:
    backgrounds: list[Ubm]
    extractor: EmbeddingExtractor
    gallery: Gallery
    fusion: Fusion
    impostors: ImpostorScores

    def scores(self, clips: Clips) -> np.ndarray:
        scores = []
        for first in range(0, len(clips), CLIPS_PER_BATCH):
            statistics = BaumWelchStatistics.of(self.backgrounds, clips[first : first + CLIPS_PER_BATCH])
            evidence, quality = (
                self.gallery.evidence(self.extractor.embed(statistics)),
                statistics.quality[:, 0],
            )
            scores.append(_gated(self.fusion.scores(evidence, quality).mean(0), quality))
        return np.concatenate(scores)

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, gallery=self.gallery.keeping(speakers))

    def adding(self, clips: Clips) -> Self:
        statistics = BaumWelchStatistics.of(self.backgrounds, clips)
        speech = could_be_speech(statistics.quality[:, 0])
        if not speech.any():
            raise TrainingError("These recordings hold only silence or steady noise. Enrol from speech.")
        return replace(self, gallery=self.gallery.adding(self.extractor.embed(statistics, speech)))

    def without_network(self) -> Self:
        """The weighted sum alone, to show what the network adds."""
        return replace(self, fusion=replace(self.fusion, networks=None))


@dataclass(frozen=True)
class _Accumulated:
    """All that a change of relevance leaves alone."""

    training: BaumWelchStatistics
    dev: BaumWelchStatistics
    folds: list[tuple[CalibrationFold, BaumWelchStatistics]]


@dataclass(frozen=True)
class _Evidence:
    """All that a change of network leaves alone."""

    extractor: EmbeddingExtractor
    gallery: Gallery
    tried: list[FoldTrials]
    trials: Trials
    linear: Fusion
    dev: tuple[np.ndarray, np.ndarray] | None
    """Evidence and quality."""


def fit(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> AdaptedCascade:
    key = settings.mixtures, settings.noise
    statistics = training_set.cached("statistics", key, lambda: _accumulate(training_set, settings))
    weighed = training_set.cached(
        "evidence", (key, settings.relevance), lambda: _weigh(training_set, statistics, settings.relevance)
    )

    def report_gated(epoch: int, loss: float, scores: np.ndarray | None) -> None:
        report(epoch, loss, None if scores is None else _gated(scores, statistics.dev.quality[:, 0]))

    design, rate = relu_network(settings, inputs=0, outputs=1), settings.learning_rate
    fusion = weighed.linear.with_networks(
        weighed.trials, design, rate, training_set.seed, weighed.dev, report_gated
    )
    impostors = held_out_impostors(weighed.tried, fusion, len(training_set.roster))
    return AdaptedCascade(
        list(statistics.training.backgrounds), weighed.extractor, weighed.gallery, fusion, impostors
    )


def _accumulate(training_set: TrainingSet, settings: SpeakerSettings) -> _Accumulated:
    noise, clips, seed, folds = (
        settings.noise,
        training_set.clips,
        training_set.seed,
        make_folds(training_set),
    )
    recorded, snr_range = training_set.noise if noise.folder else [], (noise.lowest_snr, noise.highest_snr)
    bank = NoiseBank.make(clips, recorded, snr_range, noise.copies, seed)
    teachers = [clips]
    if len(training_set.roster) < CROWD:
        teachers += [list(compress(clips, fold.teaching)) for fold in folds]
    backgrounds = [
        model for some in teachers for model in fit_backgrounds(some, settings.mixtures, bank, seed)
    ]
    training, *by_fold = BaumWelchStatistics.of(backgrounds, clips, bank).split(len(teachers))
    paired = list(zip(folds, by_fold or [training] * len(folds), strict=True))
    return _Accumulated(training, BaumWelchStatistics.of(training.backgrounds, training_set.dev), paired)


def _weigh(training_set: TrainingSet, statistics: _Accumulated, relevance: float) -> _Evidence:
    folds = track(statistics.folds, "speaker folds", unit="fold")
    tried = [try_fold(training_set, fold, statistics, relevance) for fold, statistics in folds]
    trials = Trials.joined([part for fold in tried for part in fold.everything])
    everything = np.ones(len(training_set.clips), bool)
    extractor = EmbeddingExtractor.fit(training_set, statistics.training, everything, relevance)
    gallery = extractor.gallery(training_set, statistics.training, everything)
    dev = (
        (gallery.evidence(extractor.embed(statistics.dev)), statistics.dev.quality[:, 0])
        if training_set.dev
        else None
    )
    return _Evidence(extractor, gallery, tried, trials, Fusion.linear(trials), dev)


def _gated(log_odds: np.ndarray, quality: np.ndarray) -> np.ndarray:
    return np.where(could_be_speech(quality)[:, None], log_odds, np.float32(NO_VOICE_SCORE))
