from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from timbrel.metrics.metric import ACCURACY, CCC
from timbrel.registry.corrections import Outdated
from timbrel.registry.gate import Trials, judge, weigh
from timbrel.tasks.bundle import About, Bundle, training_record
from timbrel.tasks.catalogue import task_of
from timbrel.tasks.labels import labels_of
from timbrel.tasks.settings import GateSettings
from timbrel.tasks.speaker.task import SPEAKER
from timbrel.tasks.trials import Answers

EMOTIONS = ["angry", "happy", "neutral", "sad"]


def clips(speakers=8, each=40, seed=0):
    count = speakers * each
    ids = [f"{seed}-{index}" for index in range(count)]
    table = pd.DataFrame({"id": ids, "content": ids, "sound": ids, "start": np.nan, "end": np.nan})
    table["speaker"] = np.repeat([f"s{seed}-{index}" for index in range(speakers)], each)
    return table.assign(
        emotion=np.resize(EMOTIONS, count), arousal=np.random.default_rng(seed).normal(3, 1, count)
    )


def ratings(random, table, noise):
    """Like a real model, it errs on each speaker in its own way."""
    speaker = pd.factorize(table["speaker"])[0]
    return table["arousal"] + noise * (
        random.normal(size=len(table)) + 0.5 * random.normal(size=speaker.max() + 1)[speaker]
    )


def names(random, table, errors):
    return table["speaker"].where(random.random(len(table)) > errors, "someone else")


def verdict(kind, challenger, champion, table=None, seed=0, newcomers=frozenset(), **settings):
    table, random = clips() if table is None else table, np.random.default_rng(seed)
    truth = table["arousal" if kind is ratings else "speaker"]
    trials = table.assign(
        truth=truth, challenger=kind(random, table, challenger), champion=kind(random, table, champion)
    )
    return weighed(kind, trials, newcomers, **settings)


def weighed(kind, trials, newcomers=frozenset(), **settings):
    """`challenger_changed` and `champion_changed`, if present, are the answers under a condition."""
    changed = "challenger_changed" in trials
    columns = [[name, *[f"{name}_changed"] * changed] for name in ("challenger", "champion")]
    answers = np.array([trials[names].to_numpy(object).T for names in columns])
    emotions = {name: (trials["emotion"] == name).to_numpy() for name in EMOTIONS}
    both = Trials(
        trials["truth"].to_numpy(),
        answers,
        np.full(len(trials), changed),
        trials["speaker"].to_numpy(),
        emotions,
    )
    metric = CCC if kind is ratings else ACCURACY
    return weigh(both, metric, GateSettings(**settings), False, set(newcomers), "speaker")


def two_part_verdict(kind, challenger, champion):
    """Each model is its errors as recorded and under conditions."""
    table, random = clips(12), np.random.default_rng(0)
    answers = {
        name + part: kind(random, table, errors)
        for name, model in (("challenger", challenger), ("champion", champion))
        for part, errors in zip(("", "_changed"), model, strict=True)
    }
    return weighed(kind, table.assign(truth=table["arousal" if kind is ratings else "speaker"], **answers))


@pytest.mark.parametrize(
    ("kind", "sturdy", "brittle"), [(ratings, (0.52, 0.6), (0.5, 1.5)), (names, (0.06, 0.1), (0.04, 0.5))]
)
def test_a_sturdy_model_replaces_a_brittle_one_that_is_a_hair_better_and_never_the_reverse(
    kind, sturdy, brittle
):
    assert two_part_verdict(kind, sturdy, brittle).passed
    assert not two_part_verdict(kind, brittle, sturdy).passed


def test_a_model_that_collapses_under_one_condition_yields_and_never_wins():
    table, random = clips(6), np.random.default_rng(0)
    sturdy = [ratings(random, table, 0.65) for _ in range(8)]
    brittle = [ratings(random, table, noise) for noise in (*[0.53] * 7, 4)]

    def weighed_in_order(*models):
        trials = Trials(
            table["arousal"].to_numpy(),
            np.array(models),
            np.full(len(table), True),
            table["speaker"].to_numpy(),
        )
        return weigh(trials, CCC, GateSettings(), False, set(), "")

    result = weighed_in_order(sturdy, brittle)
    assert (
        result.figures.overall.low <= 0
        and result.passed
        and "beats the champion under the worst" in result.reason
    )
    assert not weighed_in_order([table["arousal"], *brittle[1:]], sturdy).passed


def test_neither_part_may_be_bought_with_the_other():
    assert "worse under conditions" in two_part_verdict(names, (0, 0.45), (0.4, 0.3)).reason
    assert "worse as recorded" in two_part_verdict(names, (0.2, 0.2), (0, 0.9)).reason


@pytest.mark.parametrize(("kind", "good", "bad"), [(ratings, 0.4, 0.8), (names, 0.05, 0.25)])
def test_better_passes_while_worse_and_equal_do_not(kind, good, bad):
    assert verdict(kind, good, bad).passed
    assert not verdict(kind, bad, good).passed
    table = clips()
    same = kind(np.random.default_rng(0), table, good)
    equal = table.assign(truth=kind(np.random.default_rng(0), table, 0), challenger=same, champion=same)
    assert not weighed(kind, equal).passed
    assert "floor" in verdict(kind, good, bad, floor=0.999).reason


@pytest.mark.parametrize(("kind", "on_angry", "champion"), [(ratings, 1.2, 0.8), (names, 0.65, 0.3)])
def test_better_overall_but_much_worse_on_one_emotion_is_refused(kind, on_angry, champion):
    table = clips(12, 80)
    result = verdict(kind, np.where(table["emotion"] == "angry", on_angry, 0.01), champion, table)
    assert result.figures.overall.low > 0
    assert not result.passed
    assert "worse on angry" in result.reason


@pytest.mark.parametrize(
    ("kind", "level", "speakers"), [(ratings, 0.6, 6), (names, 0.1, 10), (names, 0.03, 3)]
)
def test_equal_models_pass_no_more_often_than_the_confidence_allows(kind, level, speakers, monkeypatch):
    monkeypatch.setattr("timbrel.metrics.bootstrap.RESAMPLES", 100)
    table, pairs = clips(speakers, 30).assign(emotion=""), 600
    passed = sum(verdict(kind, level, level, table, seed).passed for seed in range(pairs))
    assert 0 < passed / pairs <= 0.05


def test_a_new_speaker_is_a_gain_only_if_the_others_are_kept():
    table = clips(10)
    newcomer = table["speaker"] == "s0-0"
    unaware = np.where(newcomer, 1, 0)
    assert not verdict(names, 0, unaware, table).passed
    result = verdict(names, 0, unaware, table, newcomers={"s0-0"})
    assert result.passed and "gets 100% of their clips right" in result.reason
    assert not verdict(names, np.where(newcomer, 0, 0.08), unaware, table, newcomers={"s0-0"}).passed


def bundle(trained_on, noise, target="arousal", roster=()):
    about = About(task_of(target).name, target, "corpus", False, None, "", {}, {}, [], "", "")
    return Bundle(
        SimpleNamespace(noise=noise, roster=roster),
        about,
        training_record(task_of(target), trained_on, target),
        labels_of(trained_on, "corpus"),
    )


def judged(challenger, champion, test):
    def predict(model, table):
        return Answers(
            pd.DataFrame({"arousal": ratings(np.random.default_rng(1), table, model.model.noise)}), {}
        )

    return judge(challenger, champion, test, predict, GateSettings())


def test_a_first_model_must_beat_a_trivial_predictor():
    assert judged(bundle(clips(seed=1), 0.5), None, clips()).passed
    assert "trivial predictor" in (refused := judged(bundle(clips(seed=1), 500), None, clips())).reason
    assert not refused.passed


def test_clips_and_speakers_that_either_model_heard_are_left_out():
    test, training = clips(), clips(seed=1)
    one_speaker_and_a_copy = pd.concat(
        [training, test[:1].assign(id="x", content="x", sound="x"), test[-1:].assign(speaker="t")]
    )
    result = judged(bundle(training, 0.3), bundle(one_speaker_and_a_copy, 0.9), test)
    assert (result.passed, result.figures.left_out, result.figures.overall.clips) == (True, 41, 279)
    assert (
        "No fair comparison"
        in judged(bundle(training, 0.3), bundle(pd.concat([training, test]), 0.9), test).reason
    )


def test_another_scale_a_lost_speaker_or_synthetic_training_is_no_fair_comparison():
    training, test = clips(seed=1), clips()
    better, champion = bundle(training, 0.1), bundle(training, 0.9)
    rescaled = bundle(training.assign(arousal=training["arousal"] * 1.5 - 0.5), 0.1)
    synthetic = replace(better, about=replace(better.about, synthetic=True))
    assert judged(better, champion, test).passed
    assert "different rating scales" in judged(rescaled, champion, test).reason
    assert "synthetic" in judged(synthetic, champion, test).reason
    fewer, more = bundle(training, 0, "speaker", ["A"]), bundle(training, 0, "speaker", ["a", "b"])
    assert "does not know 1 of the champion's speakers" in judged(fewer, more, test).reason


def roster_trials(table, *answers):
    """As the speaker task's gate has them."""
    table = table.assign(sentence="", session=table["session"].astype(str) if "session" in table else "")
    units = SPEAKER.resampling_units(table).to_numpy()
    both = np.array(answers, object)[:, None]
    return Trials(table["speaker"].to_numpy(), both, np.full(len(table), False), units, fixed_roster=True)


@pytest.mark.parametrize("sessions", [0, 1, 4])
@pytest.mark.parametrize("hosts_clips", [20, 180])
def test_a_perfect_model_passes_however_much_the_host_talks(sessions, hosts_clips):
    table = pd.concat([clips(1, hosts_clips), clips(5, 4, seed=1)], ignore_index=True)
    table["session"] = table.index % sessions if sessions else ""
    host = np.full(len(table), "s0-0")
    for challenger, passes in ((table["speaker"], True), (host, False)):
        result = weigh(roster_trials(table, challenger, host), ACCURACY, GateSettings(), True, set(), "")
        assert result.passed == passes
        assert result.figures.overall.high <= 1 - result.figures.overall.champion

    deaf_to_the_host = table["speaker"].replace("s0-0", "s1-0")
    trials = roster_trials(table, table["speaker"], deaf_to_the_host)
    assert weigh(trials, ACCURACY, GateSettings(), False, set(), "").passed


def equal_speaker_models_passing(speakers, sessions, pairs):
    """Where there are sessions, each model has good and bad ones."""
    table, random = clips(speakers, 12), np.random.default_rng(0)
    table["session"] = table.index % sessions if sessions else ""
    sitting = table.groupby(["speaker", "session"]).ngroup().to_numpy()
    trials, passed = roster_trials(table, table["speaker"], table["speaker"]), 0
    for _ in range(pairs):
        errors = random.beta(1, 4, (2, sitting.max() + 1))[:, sitting] if sessions else 0.2
        answers = np.where(random.random((2, len(table))) > errors, trials.truth, "someone else")
        pair = replace(trials, answers=answers.astype(object)[:, None])
        passed += weigh(pair, ACCURACY, GateSettings(), False, set(), "").passed
    return passed


@pytest.mark.parametrize(("speakers", "sessions"), [(4, 0), (5, 1), (10, 1), (5, 3)])
def test_equal_speaker_models_pass_no_more_often_than_the_confidence_allows(speakers, sessions, monkeypatch):
    monkeypatch.setattr("timbrel.metrics.bootstrap.RESAMPLES", 100)
    assert 0 < equal_speaker_models_passing(speakers, sessions, 600) <= binom.ppf(0.95, 600, 0.05)


def test_an_outdated_champion_yields_to_an_equal_but_not_to_a_worse_or_useless_model():
    table, random = clips(4), np.random.default_rng(0)
    good, useless = names(random, table, 0.1), np.resize(table["speaker"].unique(), len(table))

    def passes(challenger, champion):
        trials = roster_trials(table, challenger, champion)
        return weigh(trials, ACCURACY, GateSettings(), False, set(), "", Outdated("it is old", False)).passed

    assert passes(good, good)
    assert not passes(good.mask(table.index < 3, "someone else"), good)
    assert not passes(useless, np.full(len(table), "a former name"))
