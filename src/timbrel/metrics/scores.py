"""Scores as pure functions of `(truth, prediction)`, taken along the last axis."""

import numpy as np
from numpy.typing import ArrayLike


def ccc(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    """Lin's concordance, 2 cov / (var + var + (mean - mean)^2). It is 0 when either side is constant."""
    x, y = np.asarray(truth, float), np.asarray(prediction, float)
    return _ratio(2 * _covariance(x, y), x.var(-1) + y.var(-1) + (x.mean(-1) - y.mean(-1)) ** 2)


def pearson(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    """Pearson's r. It is 0 when either side is constant."""
    x, y = np.asarray(truth, float), np.asarray(prediction, float)
    return _ratio(_covariance(x, y), x.std(-1) * y.std(-1))


def rmse(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    return np.sqrt(np.mean((np.asarray(truth, float) - np.asarray(prediction, float)) ** 2, -1))


def accuracy(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    """The share of equal labels, from 0 to 1."""
    return np.mean(np.asarray(truth) == np.asarray(prediction), -1)


def uar(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    """Unweighted average recall: the mean accuracy of the classes in `truth`, which has one axis."""
    return (np.asarray(truth) == np.asarray(prediction)) @ balancing_weights(truth)


def balancing_weights(truth: ArrayLike) -> np.ndarray:
    """A weight for each label. They sum to 1, and every class has the same share."""
    _, class_of_label, counts = np.unique(truth, return_inverse=True, return_counts=True)
    return 1 / (counts[class_of_label] * len(counts))


def auc(truth: ArrayLike, prediction: ArrayLike) -> np.ndarray:
    """The area under the ROC curve. It is NaN unless `truth` has both true and false cases."""
    from scipy.stats import rankdata

    is_true = np.asarray(truth, bool)
    true, false = is_true.sum(), (~is_true).sum()
    wins = rankdata(np.asarray(prediction, float), axis=-1) @ is_true - true * (true + 1) / 2
    return wins / (true * false or np.nan)


def _covariance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Subtracting the first value makes a constant exactly zero, which its rounded mean may not.
    x, y = x - x[..., :1], y - y[..., :1]
    return (x * y).mean(-1) - x.mean(-1) * y.mean(-1)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator == 0, 1, denominator)
