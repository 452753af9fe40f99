import optuna
import pytest

from timbrel.search.choice import choose
from timbrel.search.trial import STORED_RESULT
from timbrel.tasks.results import DEV_CLIPS, TrialResult


def chosen(clips, *trials):
    """Each trial is its front end and its scores for arousal and valence."""
    complete = []
    for number, (front_end, arousal, valence) in enumerate(trials):
        result = TrialResult({"arousal": arousal, "valence": valence}, {DEV_CLIPS: clips})
        stored = {"number": number, "values": {"front_end": front_end}, "result": STORED_RESULT.write(result)}
        complete.append(optuna.create_trial(value=0, user_attrs=stored))
    return [choice.trial for choice in choose(complete, "acoustic").values()]


@pytest.mark.parametrize(("clips", "trials"), [(400, [1, 1]), (40_000, [0, 1])])
def test_targets_share_a_trial_unless_another_wins_by_more_than_the_noise(clips, trials):
    assert chosen(clips, ("acoustic", 0.81, 0.5), ("acoustic", 0.8, 0.6)) == trials


@pytest.mark.parametrize(("valence", "trials"), [(0.53, [0, 0]), (0.58, [1, 1])])
def test_a_later_front_end_must_be_clearly_better(valence, trials):
    assert chosen(400, ("acoustic", 0.8, 0.5), ("is13", 0.82, valence)) == trials


def test_a_later_front_end_is_taken_when_the_first_has_no_trial():
    assert chosen(400, ("is13", 0.7, 0.5), ("is13", 0.8, 0.6)) == [1, 1]
