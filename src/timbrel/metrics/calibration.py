"""Temperature scaling and the expected calibration error."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# The temperature is bounded, since the likelihood would drive it to zero if every held-out clip is right.
TEMPERATURES = (0.25, 20.0)
CONFIDENCE_BINS = 10


def fit_temperature(classes: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> float:
    """The temperature for `logits` `[clips, classes]` that maximises the likelihood of the true `classes`."""

    def loss(log_temperature: float) -> float:
        log_posteriors = log_softmax(logits / np.exp(log_temperature), 1)
        return float(-weights @ log_posteriors[np.arange(len(classes)), classes])

    return float(np.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES)).x))


def calibration_error(right: np.ndarray, confidence: np.ndarray, weights: np.ndarray) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, bin by bin."""
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (right - confidence))).sum() / weights.sum())
