"""Timbrel's default system: GMM statistics, voiceprints and emotion tags, then one shared network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from timbrel.errors import TrainingError
from timbrel.models.fusion import Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.noise_bank import NoiseBank
from timbrel.models.open_set import Strangers
from timbrel.models.spectra import could_be_speech
from timbrel.models.supervectors import Background
from timbrel.progress import track
from timbrel.tasks.speaker.folds import CROWD, Fold, Tried, held_out_strangers, make_folds, try_fold
from timbrel.tasks.speaker.listening import Heard, Voices, fit_backgrounds
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.workshop import Clips, Report, Workshop, relu_network

CLIPS_PER_BATCH = 1024
NO_VOICE_SCORE = -30.0


@dataclass(frozen=True)
class AdaptedCascade:
    backgrounds: list[Background]
    voices: Voices
    gallery: Gallery
    fusion: Fusion
    strangers: Strangers

    def scores(self, clips: Clips) -> np.ndarray:
        scores = []
        for first in range(0, len(clips), CLIPS_PER_BATCH):
            heard = Heard.of(self.backgrounds, clips[first : first + CLIPS_PER_BATCH])
            evidence, conditions = self.gallery.evidence(self.voices.embed(heard)), heard.conditions[:, 0]
            scores.append(_gated(self.fusion.scores(evidence, conditions).mean(0), conditions))
        return np.concatenate(scores)

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, gallery=self.gallery.keeping(speakers))

    def adding(self, clips: Clips) -> Self:
        heard = Heard.of(self.backgrounds, clips)
        speech = could_be_speech(heard.conditions[:, 0])
        if not speech.any():
            raise TrainingError("These recordings hold only silence or steady noise. Enrol from speech.")
        return replace(self, gallery=self.gallery.adding(self.voices.embed(heard, speech)))

    def without_network(self) -> Self:
        """The weighted sum alone, to show what the network adds."""
        return replace(self, fusion=replace(self.fusion, networks=None))


@dataclass(frozen=True)
class _Statistics:
    """All that a change of relevance leaves alone."""

    training: Heard
    dev: Heard
    folds: list[tuple[Fold, Heard]]


@dataclass(frozen=True)
class _Evidence:
    """All that a change of network leaves alone."""

    voices: Voices
    gallery: Gallery
    tried: list[Tried]
    trials: Trials
    linear: Fusion
    dev: tuple[np.ndarray, np.ndarray] | None
    """Evidence and conditions."""


def fit(workshop: Workshop, settings: SpeakerSettings, report: Report) -> AdaptedCascade:
    key = settings.mixtures, settings.noise
    heard = workshop.once("statistics", key, lambda: _listen(workshop, settings))
    weighed = workshop.once(
        "evidence", (key, settings.relevance), lambda: _weigh(workshop, heard, settings.relevance)
    )

    def report_gated(epoch: int, loss: float, scores: np.ndarray | None) -> None:
        report(epoch, loss, None if scores is None else _gated(scores, heard.dev.conditions[:, 0]))

    design, rate = relu_network(settings, inputs=0, outputs=1), settings.learning_rate
    fusion = weighed.linear.with_networks(
        weighed.trials, design, rate, workshop.seed, weighed.dev, report_gated
    )
    strangers = held_out_strangers(weighed.tried, fusion, len(workshop.roster))
    return AdaptedCascade(
        list(heard.training.backgrounds), weighed.voices, weighed.gallery, fusion, strangers
    )


def _listen(workshop: Workshop, settings: SpeakerSettings) -> _Statistics:
    noise, clips, seed, folds = settings.noise, workshop.clips, workshop.seed, make_folds(workshop)
    recorded, snr_range = workshop.noise if noise.folder else [], (noise.lowest_snr, noise.highest_snr)
    bank = NoiseBank.make(clips, recorded, snr_range, noise.copies, seed)
    teachers = [clips]
    if len(workshop.roster) < CROWD:
        teachers += [list(compress(clips, fold.teaching)) for fold in folds]
    backgrounds = [
        model for some in teachers for model in fit_backgrounds(some, settings.mixtures, bank, seed)
    ]
    training, *by_fold = Heard.of(backgrounds, clips, bank).split(len(teachers))
    paired = list(zip(folds, by_fold or [training] * len(folds), strict=True))
    return _Statistics(training, Heard.of(training.backgrounds, workshop.dev), paired)


def _weigh(workshop: Workshop, heard: _Statistics, relevance: float) -> _Evidence:
    folds = track(heard.folds, "speaker folds", unit="fold")
    tried = [try_fold(workshop, fold, statistics, relevance) for fold, statistics in folds]
    trials = Trials.joined([part for fold in tried for part in fold.everything])
    everything = np.ones(len(workshop.clips), bool)
    voices = Voices.fit(workshop, heard.training, everything, relevance)
    gallery = voices.gallery(workshop, heard.training, everything)
    dev = (gallery.evidence(voices.embed(heard.dev)), heard.dev.conditions[:, 0]) if workshop.dev else None
    return _Evidence(voices, gallery, tried, trials, Fusion.linear(trials), dev)


def _gated(log_odds: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    return np.where(could_be_speech(conditions)[:, None], log_odds, np.float32(NO_VOICE_SCORE))
