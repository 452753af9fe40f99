import numpy as np
import pytest

from timbrel.metrics.bootstrap import resamples
from timbrel.metrics.scores import accuracy, ccc, pearson, rmse


def test_ccc_of_a_shifted_copy():
    assert ccc([1, 2, 3], [2, 3, 4]) == pytest.approx(4 / 7)


def test_metrics_match_their_formulas_along_the_last_axis():
    x, y = np.random.default_rng(0).normal(3, 1, (2, 4, 50))
    for row in range(4):
        r, a, b = np.corrcoef(x[row], y[row])[0, 1], x[row], y[row]
        assert pearson(x, y)[row] == pytest.approx(r)
        assert ccc(x, y)[row] == pytest.approx(
            2 * r * a.std() * b.std() / (a.var() + b.var() + (a - b).mean() ** 2)
        )
    assert rmse([0, 0], [3, 4]) == pytest.approx(12.5**0.5)
    assert accuracy(["a", "b"], ["a", "a"]) == 0.5


@pytest.mark.parametrize("metric", [ccc, pearson])
def test_constants_score_zero(metric):
    assert metric([0.1] * 7, [0.1] * 7) == 0
    assert metric([1, 2, 4], [0.3] * 3) == 0


def test_resamples_keep_groups_whole_where_there_are_enough():
    groups = np.repeat(np.arange(6), 3)
    assert all(
        np.ptp(np.bincount(rows, minlength=18).reshape(6, 3), axis=1).max() == 0
        for rows in resamples(groups, 20)
    )
    assert len({tuple(rows) for rows in resamples(np.zeros(18), 20)}) == 20
