"""Speaker identification metrics. `scores` is `[clips, speakers]`, and `speakers` each clip's true column."""

import numpy as np


def top_k_accuracy(speakers: np.ndarray, scores: np.ndarray, k: int) -> float:
    """The share of clips whose speaker's column is among the `k` best. Ties go to the earlier column."""
    own, columns = scores[np.arange(len(scores)), speakers][:, None], np.arange(scores.shape[1])
    ahead = (scores > own) | ((scores == own) & (columns < speakers[:, None]))
    return float(((ahead.sum(1) < k) & (speakers >= 0)).mean())


def equal_error_rate(speakers: np.ndarray, scores: np.ndarray) -> float:
    """The rate at which misses equal false alarms, when every clip is tried against every speaker."""
    is_target = np.arange(scores.shape[1]) == speakers[:, None]
    targets, others = np.sort(scores[is_target]), np.sort(scores[~is_target])
    if not len(targets) or not len(others):
        return 0.5
    thresholds = np.append(targets, np.inf)
    misses = np.searchsorted(targets, thresholds) / len(targets)
    false_alarms = 1 - np.searchsorted(others, thresholds) / len(others)
    return float(np.interp(0, misses - false_alarms, misses))


def named_at(speakers: np.ndarray, scores: np.ndarray, stranger_scores: np.ndarray, rate: float) -> float:
    """The share of clips named correctly at the threshold that gives a false-accept rate of `rate`.

    `stranger_scores` holds the best score of each clip whose speaker is unknown to the model.
    """
    return float(
        ((scores.argmax(1) == speakers) & (scores.max(1) >= np.quantile(stranger_scores, 1 - rate))).mean()
    )
