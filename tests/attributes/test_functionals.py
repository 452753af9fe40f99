import numpy as np
import pytest

from timbrel.models.functionals import TrimmedScaler, relevance


def test_the_papers_scaler_ignores_the_tails_and_blanks_outliers():
    values = np.arange(200, dtype="float32")[:, None]
    values[:5], values[-5:] = -1e9, 1e9
    central = np.arange(5, 195)
    probes = central.mean() + central.std() * np.array([[0], [9.9], [10.1], [-10.1], [np.nan]], "float32")
    assert TrimmedScaler.fit(values, "zero")(probes)[:, 0] == pytest.approx([0, 9.9, 0, 0, 0], abs=1e-4)
    assert TrimmedScaler.fit(values, "clip")(probes)[:, 0] == pytest.approx([0, 3, 3, -3, 0], abs=1e-4)


@pytest.mark.parametrize("outliers", ["zero", "clip"])
def test_a_constant_feature_becomes_zero_whatever_comes_later(outliers):
    scaler = TrimmedScaler.fit(np.full((50, 1), 0.1, "float32"), outliers)
    assert not scaler(np.array([[0.1], [7], [np.inf]], "float32")).any()


def test_relevance_prefers_what_follows_the_ratings_to_what_names_the_speaker():
    random, speakers = np.random.default_rng(0), np.arange(400) % 4
    mood = random.normal(size=400)
    ratings = np.stack([mood + 3 * speakers, np.ones(400)], 1)
    ratings[::7] = np.nan
    features = np.stack([mood, speakers, random.normal(size=400), np.zeros(400)], 1)
    follows, *others = relevance(features, ratings, speakers)
    assert follows > 0.8
    assert max(others) < 0.02
