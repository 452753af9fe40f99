"""Out-of-fold trials for the adapted cascade: what its fusion learns from and its threshold is set on.

A fold leaves some sentences and some speakers out of its fit. Those speakers are enrolled afterwards, as a
user's would be, and everyone is tried on the sentences left out. Then the same speakers are taken off the
roster and tried as strangers. So each clip is once a target and once a stranger.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from timbrel.models.fusion import NOBODY, Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import TrainingError
from timbrel.tasks.speaker.embeddings import BaumWelchStatistics, EmbeddingExtractor
from timbrel.tasks.speaker.training_set import TrainingSet

FOLDS = 3
CLIPS_TRIED = 1000
CANDIDATES = 24
CROWD = 40
"""A background model of fewer speakers learns each one, so a fold needs its own to have real strangers."""
CROWD_CAUTION = 0.7
"""The share of the asked rate that a crowd's threshold aims for: its final model accepts more strangers than
its folds do. On a short roster the same step would cost far more names."""


@dataclass(frozen=True)
class CalibrationFold:
    """Masks over the training clips."""

    enrolled: np.ndarray
    strangers: np.ndarray
    teaching: np.ndarray
    """The clips that the fold's models learn from."""


@dataclass(frozen=True)
class FoldTrials:
    everything: list[Trials]
    strangers: Trials
    """Clean clips only, so that the threshold does not rest on easy noisy ones."""
    roster_size: int
    """That the strangers were tried against."""


def speaker_folds(count: int) -> np.ndarray:
    """The fold of each of `count` speakers, in the order of their names.

    Names mostly follow the order of recording, so every third stands for the hardest strangers: people
    recorded in the same sitting as someone enrolled. A threshold set on a run of names lets those through.
    """
    return np.arange(count) % FOLDS


def stand_ins(speakers: pd.Series) -> np.ndarray:
    """The names of the third of the speakers who stand for strangers. Two speakers can spare none."""
    names = np.unique(speakers)
    return names[speaker_folds(len(names)) == FOLDS - 1]


def make_folds(training_set: TrainingSet) -> list[CalibrationFold]:
    speakers, sentence_folds = training_set.speakers, _sentence_folds(training_set)
    by_speaker = speaker_folds(len(training_set.roster))[speakers]
    folds = []
    for fold in np.unique(by_speaker):
        enrolled, strangers = sentence_folds != fold, by_speaker == fold
        can_spare = len(np.unique(speakers[enrolled & ~strangers])) > 1
        folds.append(CalibrationFold(enrolled, strangers, enrolled & ~strangers if can_spare else enrolled))
    return folds


def try_fold(
    training_set: TrainingSet, fold: CalibrationFold, statistics: BaumWelchStatistics, relevance: float
) -> FoldTrials:
    speakers, random = training_set.speakers, np.random.default_rng(training_set.seed)
    extractor = EmbeddingExtractor.fit(training_set, statistics, fold.teaching, relevance)
    gallery = extractor.gallery(training_set, statistics, fold.enrolled)

    def trials(clips: np.ndarray, gallery: Gallery, roster: np.ndarray) -> list[Trials]:
        """One set for each version of the clips."""
        rows = random.permutation(np.flatnonzero(clips))[:CLIPS_TRIED]
        answers = np.where(np.isin(speakers[rows], roster), np.searchsorted(roster, speakers[rows]), NOBODY)
        sets = []
        for version, quality in enumerate(statistics.quality[rows].swapaxes(0, 1)):
            evidence = gallery.evidence(extractor.embed(statistics, rows, version))
            sets.append(Trials(evidence, quality, answers, speakers[rows] % 2).shortlist(CANDIDATES))
        return sets

    everyone, rest = np.arange(len(training_set.roster)), np.unique(speakers[~fold.strangers])
    as_strangers = trials(fold.strangers, gallery.keeping(rest.tolist()), rest)
    return FoldTrials(trials(~fold.enrolled, gallery, everyone) + as_strangers, as_strangers[0], len(rest))


def held_out_impostors(tried: list[FoldTrials], fusion: Fusion, speakers: int) -> ImpostorScores:
    """The scores of every fold's strangers, which set the threshold."""
    best = np.concatenate([fusion.held_out_scores(fold.strangers).max(1) for fold in tried])
    roster_size = float(np.mean([fold.roster_size for fold in tried]))
    return ImpostorScores.of(best, roster_size * (CROWD_CAUTION if speakers >= CROWD else 1))


def _sentence_folds(training_set: TrainingSet) -> np.ndarray:
    """Each clip's fold: by sentence, or by turns for a speaker whose sentences share one.

    A speaker's only clip is in no fold, so every fold can enrol everyone.
    """
    clips = pd.DataFrame({"speaker": training_set.speakers, "fold": training_set.sentences % FOLDS})
    by_speaker = clips.groupby("speaker")["fold"]
    by_turns = np.where(by_speaker.transform("size") > 1, by_speaker.cumcount() % FOLDS, -1)
    folds = np.where(by_speaker.transform("nunique") > 1, clips["fold"], by_turns)
    if folds.max() < 0:
        raise TrainingError(
            "Every speaker has one training clip, so nothing can show how a voice varies. "
            "Add clips, or cut the recordings with `start` and `end` in the manifest."
        )
    return folds
