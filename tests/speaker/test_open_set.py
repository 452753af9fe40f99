import numpy as np
import pytest
from scipy.stats import norm

from timbrel.metrics.identification import equal_error_rate, named_at, top_k_accuracy
from timbrel.models.diarisation import VoiceClusters, changes_of_voice
from timbrel.models.open_set import ImpostorScores

SCORES = np.array([[3.0, 2, 1], [3, 2, 1], [1, 2, 9], [5, 0, 0]])
SPEAKERS = np.array([0, 1, 2, -1])


def test_top_k_counts_a_speaker_off_the_roster_as_wrong():
    assert [top_k_accuracy(SPEAKERS, SCORES, k) for k in (1, 2, 5)] == [0.5, 0.75, 0.75]


def test_naming_needs_the_right_speaker_and_a_score_above_the_strangers():
    assert [named_at(SPEAKERS, SCORES, np.linspace(0, 5, 101), rate) for rate in (0.05, 0.5)] == [0.25, 0.5]


@pytest.mark.parametrize("gap", [0, 2, 40])
def test_equal_error_rate_of_two_gaussians(gap):
    scores = np.random.default_rng(0).normal(size=(20_000, 3)) + [gap, 0, 0]  # noqa: RUF005
    assert equal_error_rate(np.zeros(20_000, int), scores) == pytest.approx(norm.cdf(-gap / 2), abs=0.01)


@pytest.mark.parametrize("roster", [2, 10, 40])
def test_the_threshold_keeps_its_rate_as_the_roster_changes(roster):
    random = np.random.default_rng(0)
    threshold = ImpostorScores.worst_of([random.normal(size=(50_000, 10)).max(1)], 10).threshold(0.05, roster)
    assert (random.normal(size=(50_000, roster)).max(1) > threshold).mean() == pytest.approx(0.05, abs=0.007)


def test_a_rate_of_one_rejects_nobody():
    assert ImpostorScores.worst_of([np.arange(5.0)], 3).threshold(1, 3) == -np.inf


def test_the_threshold_holds_under_the_worst_condition():
    quiet, by_telephone = np.linspace(0, 1, 1000), np.linspace(0.5, 1.5, 400)
    threshold = ImpostorScores.worst_of([quiet, by_telephone], 10).threshold(0.05, 10)
    assert (by_telephone > threshold).mean() == pytest.approx(0.05, abs=0.005)


def test_raising_moves_only_a_threshold_that_is_too_low_and_keeps_the_order_of_rates():
    impostors = ImpostorScores.worst_of([np.linspace(-10, -5, 101)], 10)
    raised = impostors.raised_to(0, 0.05)
    assert raised.threshold(0.5, 10) < raised.threshold(0.05, 10) == pytest.approx(0)
    assert impostors.raised_to(-20, 0.05).threshold(0.05, 10) == impostors.threshold(0.05, 10)


def test_long_turns_of_two_alike_voices_stay_apart_though_their_means_are_close():
    random = np.random.default_rng(0)
    shared, first, second = np.eye(200)[:3]
    voices = [shared + first] * 12 + [shared + second] * 9 + [shared + first] * 6
    steps = np.array(voices) + random.normal(0, 0.12, (len(voices), 200))
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    assert changes_of_voice(steps, 0.3, 2) == [12, 21]
    clusters = VoiceClusters(0.25)
    for turn in np.split(steps, 9):
        clusters.add(turn.mean(0), 3)
    assert clusters.labels() == [0, 0, 0, 0, 1, 1, 1, 0, 0]
