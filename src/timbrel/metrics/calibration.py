"""Making probabilities mean what they say, and measuring how well they do."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# Where every held-out clip is right, the likelihood alone would ask for certainty.
TEMPERATURES = (0.25, 20.0)
CONFIDENCE_BINS = 10


def fit_temperature(classes: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> float:
    """The divisor of `logits` `[clips, classes]` under which each clip's true column is likeliest."""

    def loss(log_temperature: float) -> float:
        log_posteriors = log_softmax(logits / np.exp(log_temperature), 1)
        return float(-weights @ log_posteriors[np.arange(len(classes)), classes])

    return float(np.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES)).x))


def calibration_error(right: np.ndarray, confidence: np.ndarray, weights: np.ndarray) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, bin by bin."""
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (right - confidence))).sum() / weights.sum())
