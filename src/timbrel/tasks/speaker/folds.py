"""Out-of-fold trials, on which the adapted cascade trains its fusion and sets its threshold.

Each fold is fitted without some sessions or sentences, and without some speakers. Those speakers are then
enrolled, as a user would enrol them, and all speakers are scored on the held-out clips. Finally the same
speakers are removed from the roster and scored as strangers. So each clip is once a target trial and once an
impostor trial.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from timbrel.models.fusion import NOBODY, Fusion, Trials
from timbrel.models.gallery import Gallery
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import TrainingError
from timbrel.tasks.speaker.embeddings import BaumWelchStatistics, EmbeddingExtractor, gallery_of
from timbrel.tasks.speaker.settings import USUAL_FALSE_ACCEPT_RATE
from timbrel.tasks.speaker.training_set import TrainingSet

FOLDS = 3
EVEN_ODDS = 0.0
STANDARD_ERRORS = 2
CLIPS_TRIED = 1000
CANDIDATES = 24
SHARED_UBM_SPEAKERS = 40
"""With at least this many speakers, the folds share the final background models.

A background model of fewer speakers fits each of them, so a fold needs its own for its strangers to be new.
"""
SMALL_ROSTER = 20
"""With fewer speakers than this, a fold's roster is unlike the final one, and it has very few strangers."""


@dataclass(frozen=True)
class CalibrationFold:
    """Masks over the training clips."""

    enrolled: np.ndarray
    strangers: np.ndarray
    training: np.ndarray
    """The clips that the fold's models are fitted on."""


@dataclass(frozen=True)
class FoldTrials:
    """Each list has the trials as recorded, and then those under each condition."""

    targets: list[Trials]
    strangers: list[Trials]
    roster_size: int
    """The number of speakers that the strangers were scored against."""
    pair_cosines: np.ndarray
    """`[2, streams]`: the mean cosine of a stranger's clip with their own clips, and with other people's."""
    has_encoder: bool = False


def speaker_folds(count: int) -> np.ndarray:
    """The fold of each of `count` speakers, in the order of their names.

    Names mostly follow the order of recording. Taking every third speaker therefore gives the hardest
    strangers: people who were recorded in the same session as an enrolled speaker. A threshold that was set
    on a block of consecutive names would accept them.
    """
    return np.arange(count) % FOLDS


def stand_ins(speakers: pd.Series) -> np.ndarray:
    """The names of every third speaker, to hold out as strangers. With two speakers there are none."""
    names = np.unique(speakers)
    return names[speaker_folds(len(names)) == FOLDS - 1]


def make_folds(training_set: TrainingSet) -> list[CalibrationFold]:
    speakers, sentence_folds = training_set.speakers, _clip_folds(training_set)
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
    extractor = EmbeddingExtractor.fit(training_set, statistics, fold.training, relevance)
    embeddings = extractor.embed(statistics, approximate=True)
    gallery = gallery_of(training_set, embeddings, fold.enrolled)

    def trials(clips: np.ndarray, gallery: Gallery, roster: np.ndarray) -> list[Trials]:
        """One set of trials for the clips as recorded, and one for each condition."""
        sets = []
        for version in range(training_set.version_of_row.max() + 1):
            wanted = clips[training_set.clip_of_row] & (training_set.version_of_row == version)
            rows = random.permutation(np.flatnonzero(wanted))[:CLIPS_TRIED]
            own = speakers[training_set.clip_of_row[rows]]
            answers = np.where(np.isin(own, roster), np.searchsorted(roster, own), NOBODY)
            evidence = gallery.evidence([each[rows] for each in embeddings])
            sets.append(Trials(evidence, statistics.quality[rows], answers, own % 2).shortlist(CANDIDATES))
        return sets

    # If there are sessions, only trials across them count. Others would train the fusion to rely on the room.
    targets = ~fold.enrolled & (_has_sessions(training_set) if across_sessions(training_set) else True)
    everyone, rest = np.arange(len(training_set.roster)), np.unique(speakers[~fold.strangers])
    as_strangers = trials(fold.strangers, gallery.keeping(rest.tolist()), rest)
    # The turns of one recording share a channel, so pairs are of the clips as recorded.
    recorded = np.flatnonzero(training_set.version_of_row == 0)[:: len(speakers) // CLIPS_TRIED + 1]
    clips = training_set.clip_of_row[recorded]
    pairs = _pair_cosines([each[recorded] for each in embeddings], speakers[clips], fold.strangers[clips])
    return FoldTrials(trials(targets, gallery, everyone), as_strangers, len(rest), pairs, gallery.plain > 0)


def _pair_cosines(embeddings: list[Tensor], speakers: np.ndarray, is_stranger: np.ndarray) -> np.ndarray:
    same = speakers[:, None] == speakers
    kinds = [kind[is_stranger] for kind in (same & ~np.eye(len(same), dtype=bool), ~same)]
    cosines = np.stack([(rows[is_stranger] @ rows.T).numpy() for rows in embeddings])
    return np.stack([cosines[:, kind].sum(1) / max(kind.sum(), 1) for kind in kinds])


def held_out_impostors(tried: list[FoldTrials], fusion: Fusion, speakers: int) -> ImpostorScores:
    """The scores of every fold's strangers, which set the threshold. It must hold under every condition."""
    by_version = zip(*(fold.strangers for fold in tried), strict=True)
    best = [
        np.concatenate([fusion.held_out_scores(each).max(1) for each in version]) for version in by_version
    ]
    # On a long roster, the larger cohort offsets the extra chances of a false accept. On a short one it does
    # not, so the folds' smaller roster size is recorded and the threshold is corrected for it.
    roster_size = (
        float(np.mean([fold.roster_size for fold in tried])) if speakers < SMALL_ROSTER else speakers
    )
    impostors = ImpostorScores.worst_of(best, roster_size)
    # An encoder scores all of a stranger's clips alike, so the sample size is the number of speakers, not of
    # clips, and a margin for sampling error is added. Without an encoder, the folds' scores are already
    # conservative.
    if speakers < SMALL_ROSTER and any(fold.has_encoder for fold in tried):
        impostors = impostors.raised_by(STANDARD_ERRORS * float(best[0].std()) / speakers**0.5)
    # If the voices are very distinct, all held-out strangers score low, and a real stranger who resembles an
    # enrolled speaker would be accepted. So at the usual rate, the threshold is at least even odds.
    return impostors.raised_to(EVEN_ODDS, USUAL_FALSE_ACCEPT_RATE)


def held_out_accuracies(
    tried: list[FoldTrials], fusion: Fusion, speakers: int, false_accept_rate: float
) -> np.ndarray:
    """The out-of-fold top-1 accuracy, followed by the shares of clips named correctly at the threshold.

    There is one such share for the clips as recorded, and one for each condition.
    """
    threshold = held_out_impostors(tried, fusion, speakers).threshold(false_accept_rate, speakers)
    right, named = [], []
    for version in zip(*(fold.targets for fold in tried), strict=True):
        scores = np.concatenate([fusion.held_out_scores(each) for each in version])
        right.append(scores.argmax(1) == np.concatenate([each.answers for each in version]))
        named.append(np.sum(right[-1] & (scores.max(1) > threshold)) / max(len(scores), 1))
    return np.array([np.concatenate(right).mean(), *named])


def across_sessions(training_set: TrainingSet) -> bool:
    """Whether most clips are tried against voiceprints from other sessions."""
    return bool(_has_sessions(training_set).mean() >= 0.5)


def _has_sessions(training_set: TrainingSet) -> np.ndarray:
    """A mask of the clips whose speaker has more than one session."""
    return (
        pd.Series(training_set.sessions).groupby(training_set.speakers).transform("nunique") > 1
    ).to_numpy()


def _clip_folds(training_set: TrainingSet) -> np.ndarray:
    """Each clip's fold: by session for a speaker who has several, and otherwise by sentence."""
    sessions = (
        pd.Series(training_set.sessions).groupby(training_set.speakers).rank(method="dense").to_numpy(int)
    )
    # An offset for each speaker fills all the folds, even if every speaker has only two sessions.
    by_session = (sessions + training_set.speakers // FOLDS) % FOLDS
    return np.where(_has_sessions(training_set), by_session, _sentence_folds(training_set))


def _sentence_folds(training_set: TrainingSet) -> np.ndarray:
    """Each clip's fold by sentence. If a speaker's sentences all fall in one fold, their clips take turns.

    A speaker's only clip is in no fold, so every fold can enrol everyone.
    """
    clips = pd.DataFrame({"speaker": training_set.speakers, "fold": training_set.sentences % FOLDS})
    by_speaker = clips.groupby("speaker")["fold"]
    by_turns = np.where(by_speaker.transform("size") > 1, by_speaker.cumcount() % FOLDS, -1)
    folds = np.where(by_speaker.transform("nunique") > 1, clips["fold"], by_turns)
    if folds.max() < 0:
        raise TrainingError(
            "Every speaker has one training clip, so the variation within a speaker cannot be estimated. "
            "Add clips, or cut the recordings with `start` and `end` in the manifest."
        )
    return folds
