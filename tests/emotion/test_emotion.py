"""The emotion task's training and scores, on features with a planted answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.metrics.calibration import calibration_error, fit_temperature
from timbrel.metrics.scores import auc, uar
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.validation import Check, has_stalled
from timbrel.tasks.emotion.settings import EmotionSettings
from timbrel.tasks.emotion.task import EMOTION

VIEW = View("acoustic", "speech")
QUICK = EmotionSettings(
    copies=0, width=32, epochs=30, seeds=1, input_dropout=0.1, dropout=0.1, learning_rate=0.01
)


def planted(shares, count, seed):
    """Classes whose means are 1.6 deviations apart, in one of ten features."""
    random = np.random.default_rng(seed)
    index = random.choice(len(shares), count, p=shares)
    values = random.normal(size=(count, 10)) + np.outer(index, [1.6] + [0] * 9)
    ids = [f"{seed}-{number:04}" for number in range(count)]
    clips = pd.DataFrame({"id": ids, "content": ids, "emotion": np.array(["angry", "neutral", "sad"])[index]})
    clips = clips.assign(speaker=[f"s{number % 6}" for number in range(count)], split="train")
    return Dataset(clips, {VIEW: FeatureSet(ids, values.astype("float32"), np.arange(count + 1))})


def answers(settings, training, test):
    model = EMOTION.train(training, {"emotion": settings}, 0, lambda *_: None)["emotion"]
    return pd.DataFrame(model.decide(model.scores(test.feature_sets)))


def test_uar_and_auc_are_scikit_learns():
    random = np.random.default_rng(0)
    truth, guesses = random.choice(3, 200, p=[0.8, 0.15, 0.05]), random.integers(3, size=(2, 200))
    assert uar(truth, guesses) == pytest.approx([balanced_accuracy_score(truth, each) for each in guesses])
    assert auc(truth == 0, guesses) == pytest.approx([roc_auc_score(truth == 0, each) for each in guesses])
    assert np.isnan(auc([True, True], [1, 2]))


def test_the_planted_temperature_is_recovered():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 4))
    classes = (softmax(logits, 1).cumsum(1) < random.random((5000, 1))).sum(1)
    assert fit_temperature(classes, 3 * logits, np.ones(5000)) == pytest.approx(3, rel=0.06)


def test_balancing_finds_a_rare_class():
    training, test = planted([0.47, 0.06, 0.47], 900, 0), planted([1 / 3] * 3, 900, 1)
    rare = test.clips["emotion"] == "neutral"
    recall = {
        balance: (
            answers(QUICK.changed({"balance": balance, "temperature": 1}), training, test)["emotion"][rare]
            == "neutral"
        ).mean()
        for balance in (True, False)
    }
    assert recall[True] > recall[False] + 0.2


def test_probabilities_mean_what_they_say_without_a_search():
    training, test = planted([1 / 3] * 3, 900, 0), planted([1 / 3] * 3, 3000, 1)

    def error(temperature):
        rows = answers(QUICK.changed({"temperature": temperature, "label_smoothing": 0.4}), training, test)
        assert rows.filter(like="probability_").sum(axis=1).to_numpy() == pytest.approx(1)
        right = (rows["emotion"] == test.clips["emotion"]).to_numpy()
        return calibration_error(right, rows["emotion_confidence"].to_numpy(), np.ones(len(rows)))

    assert error(None) < 0.05 < error(1)


def test_patience_ends_a_trial_on_a_plateau_but_not_on_a_slow_climb():
    def history(scores):
        return [Check(5 * number, score, None) for number, score in enumerate(scores, 1)]

    assert has_stalled(history([0.5, 0.7, 0.701, 0.7, 0.702, 0.701]), 20)
    assert not has_stalled(history([0.5, 0.7, 0.705, 0.71, 0.715, 0.72]), 20)
