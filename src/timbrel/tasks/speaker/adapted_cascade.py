"""Timbrel's default system: GMM statistics, voiceprints and emotion tags, then one shared network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from timbrel.errors import TrainingError
from timbrel.models.fusion import NOBODY, Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.noise_bank import NoiseBank
from timbrel.models.open_set import Strangers
from timbrel.models.spectra import could_be_speech
from timbrel.models.supervectors import Background
from timbrel.models.voice_space import VoiceSpace
from timbrel.progress import track
from timbrel.tasks.speaker.listening import Heard, fit_backgrounds
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.workshop import Clips, Report, Workshop, relu_network

FOLDS = 4
CLIPS_TRIED_PER_FOLD = 800
CANDIDATES = 24
CLIPS_PER_BATCH = 1024
NO_VOICE_SCORE = -30.0


@dataclass(frozen=True)
class AdaptedCascade:
    backgrounds: list[Background]
    relevance: float
    spaces: list[VoiceSpace]
    gallery: Gallery
    fusion: Fusion
    strangers: Strangers

    def scores(self, clips: Clips) -> np.ndarray:
        scores = []
        for first in range(0, len(clips), CLIPS_PER_BATCH):
            embeddings, conditions = self._embed(clips[first : first + CLIPS_PER_BATCH])
            log_odds = self.fusion.scores(self.gallery.evidence(embeddings), conditions).mean(0)
            scores.append(_gated(log_odds, conditions))
        return np.concatenate(scores)

    def keeping(self, speakers: Sequence[int]) -> Self:
        return replace(self, gallery=self.gallery.keeping(speakers))

    def adding(self, clips: Clips) -> Self:
        embeddings, conditions = self._embed(clips)
        speech = torch.from_numpy(could_be_speech(conditions))
        if not speech.any():
            raise TrainingError("These recordings hold only silence or steady noise. Enrol from speech.")
        return replace(self, gallery=self.gallery.adding([rows[speech] for rows in embeddings]))

    def without_network(self) -> Self:
        """The weighted sum alone, to show what the network adds."""
        return replace(self, fusion=replace(self.fusion, networks=None))

    def _embed(self, clips: Clips) -> tuple[list[Tensor], np.ndarray]:
        heard = Heard.of(self.backgrounds, clips)
        return _embed(self.spaces, heard.supervectors(self.relevance), slice(None), 0), heard.conditions[:, 0]


@dataclass(frozen=True)
class _FirstStage:
    """All that a change of network leaves alone."""

    spaces: list[VoiceSpace]
    gallery: Gallery
    trials: Trials
    stranger_trials: Trials
    stranger_roster: float
    linear: Fusion
    dev: tuple[np.ndarray, np.ndarray] | None
    """Evidence and conditions."""


def fit(workshop: Workshop, settings: SpeakerSettings, report: Report) -> AdaptedCascade:
    listening = (settings.mixtures, settings.noise)
    backgrounds, heard, dev = workshop.once("statistics", listening, lambda: _listen(workshop, settings))
    first = workshop.once(
        "evidence",
        (listening, settings.relevance),
        lambda: _first_stage(workshop, backgrounds, heard, dev, settings.relevance),
    )

    def report_gated(epoch: int, loss: float, scores: np.ndarray | None) -> None:
        report(epoch, loss, None if scores is None else _gated(scores, dev.conditions[:, 0]))

    design, rate = relu_network(settings, inputs=0, outputs=1), settings.learning_rate
    fusion = first.linear.with_networks(first.trials, design, rate, workshop.seed, first.dev, report_gated)
    tried = first.stranger_trials
    # Each stranger is scored by the network that did not learn from that speaker.
    best = fusion.scores(tried.evidence, tried.conditions).max(2)[tried.halves, np.arange(len(tried.halves))]
    strangers = Strangers.of(best, first.stranger_roster)
    return AdaptedCascade(backgrounds, settings.relevance, first.spaces, first.gallery, fusion, strangers)


def _listen(workshop: Workshop, settings: SpeakerSettings) -> tuple[list[Background], Heard, Heard]:
    noise, seed = settings.noise, workshop.seed
    recorded = workshop.noise if noise.folder else []
    bank = NoiseBank.make(workshop.clips, recorded, (noise.lowest_snr, noise.highest_snr), seed)
    backgrounds = fit_backgrounds(workshop.clips, settings.mixtures, bank, noise.copies, seed)
    heard = Heard.of(backgrounds, workshop.clips, bank, noise.copies)
    return backgrounds, heard, Heard.of(backgrounds, workshop.dev)


def _first_stage(
    workshop: Workshop, backgrounds: list[Background], heard: Heard, dev: Heard, relevance: float
) -> _FirstStage:
    """Fit on all clips, and again in folds that each leave out some sentences and some speakers.

    A fold's speakers are enrolled after its fit, as a user's would be, to be tried on its sentences. Then
    they are taken off the roster and tried as strangers. So each clip is once a target and once a stranger.
    """
    vectors, speakers = heard.supervectors(relevance), workshop.speakers
    versions = [slice(None if model.stream.learns_noise else 1) for model in backgrounds]
    random = np.random.default_rng(workshop.seed)

    def fit_on(enrolled: np.ndarray, teaching: np.ndarray) -> tuple[list[VoiceSpace], Gallery]:
        labels = torch.from_numpy(speakers[teaching])
        spaces = [
            VoiceSpace.fit(rows[teaching, used], labels, workshop.seed)
            for rows, used in zip(vectors, versions, strict=True)
        ]
        numbers = torch.from_numpy(np.unique(speakers[enrolled], return_inverse=True)[1])
        emotions = torch.from_numpy(workshop.emotions[enrolled])
        return spaces, Gallery.fit(_embed(spaces, vectors, enrolled, 0), numbers, emotions)

    def trials_of(
        clips: np.ndarray, spaces: list[VoiceSpace], gallery: Gallery, roster: np.ndarray
    ) -> list[Trials]:
        """One set for each version of the clips."""
        rows = random.permutation(np.flatnonzero(clips))[:CLIPS_TRIED_PER_FOLD]
        if not len(rows) or not len(roster):
            return []
        answers = np.where(np.isin(speakers[rows], roster), np.searchsorted(roster, speakers[rows]), NOBODY)
        sets = []
        for version, conditions in enumerate(heard.conditions[rows].swapaxes(0, 1)):
            evidence = gallery.evidence(_embed(spaces, vectors, rows, version))
            trials = Trials(evidence, conditions, answers, speakers[rows] % 2)
            sets.append(trials.shortlist(evidence.sum(-1), CANDIDATES))
        return sets

    trials, stranger_trials, roster_sizes = [], [], []
    sentence_folds = _sentence_folds(workshop)
    for fold in track(range(FOLDS), "speaker folds", unit="fold"):
        enrolled, absent = sentence_folds != fold, speakers % FOLDS == fold
        teaching = enrolled & ~absent if len(set(speakers[enrolled & ~absent])) > 1 else enrolled
        spaces, gallery = fit_on(enrolled, teaching)
        roster = np.unique(speakers[enrolled])
        trials += trials_of(~enrolled, spaces, gallery, roster)
        rest = np.flatnonzero(roster % FOLDS != fold)
        as_strangers = trials_of(absent, spaces, gallery.keeping(rest.tolist()), roster[rest])
        trials += as_strangers
        stranger_trials += as_strangers[:1]
        roster_sizes += [len(rest)] * bool(as_strangers)

    everything = np.ones(len(speakers), bool)
    spaces, gallery = fit_on(everything, everything)
    watch = None
    if workshop.dev:
        watch = (
            gallery.evidence(_embed(spaces, dev.supervectors(relevance), slice(None), 0)),
            dev.conditions[:, 0],
        )
    joined, strangers = Trials.joined(trials), Trials.joined(stranger_trials)
    stranger_roster = min(roster_sizes) if min(roster_sizes) < CANDIDATES else float(np.mean(roster_sizes))
    return _FirstStage(spaces, gallery, joined, strangers, stranger_roster, Fusion.linear(joined), watch)


def _sentence_folds(workshop: Workshop) -> np.ndarray:
    """Each clip's fold: by sentence, or by turns for a speaker whose sentences share one. -1 is never left out."""
    clips = pd.DataFrame({"speaker": workshop.speakers, "fold": workshop.sentences % FOLDS})
    by_speaker = clips.groupby("speaker")["fold"]
    by_turns = np.where(
        by_speaker.transform("size") > 1, (by_speaker.cumcount() + clips["speaker"]) % FOLDS, -1
    )
    folds = np.where(by_speaker.transform("nunique") > 1, clips["fold"], by_turns)
    if folds.max() < 0:
        raise TrainingError(
            "Every speaker has one training clip, so nothing can show how a voice varies. "
            "Add clips, or cut the recordings with `start` and `end` in the manifest."
        )
    return folds


def _embed(
    spaces: list[VoiceSpace], vectors: list[Tensor], clips: np.ndarray | slice, version: int
) -> list[Tensor]:
    return [space.embed(rows[clips, version]) for space, rows in zip(spaces, vectors, strict=True)]


def _gated(log_odds: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    return np.where(could_be_speech(conditions)[:, None], log_odds, np.float32(NO_VOICE_SCORE))
