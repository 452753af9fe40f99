"""Telling strangers from the enrolled: thresholds and error rates from `[clips, speakers]` scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

KEPT_SCORES = 2000


@dataclass(frozen=True)
class Strangers:
    """The best scores that strangers reached against a roster."""

    scores: np.ndarray
    """In rising order."""
    roster_size: float

    @classmethod
    def of(cls, best_scores: np.ndarray, roster_size: float) -> Self:
        shares = np.linspace(0, 1, min(len(best_scores), KEPT_SCORES))
        return cls(np.quantile(best_scores, shares), float(roster_size))

    def threshold(self, false_accept_rate: float, roster_size: int) -> float:
        """Each enrolled speaker is one more chance to accept a stranger, so a longer roster asks for more."""
        rejected = (1 - false_accept_rate) ** (self.roster_size / max(roster_size, 1))
        return float(np.quantile(self.scores, rejected, method="weibull")) if rejected else -np.inf


def top_k_accuracy(speakers: np.ndarray, scores: np.ndarray, k: int) -> float:
    """The share of clips whose speaker's column is among the `k` best. Ties go to the earlier column."""
    best = np.argsort(-scores, 1, kind="stable")[:, :k]
    return float((best == speakers[:, None]).any(1).mean())


def equal_error_rate(speakers: np.ndarray, scores: np.ndarray) -> float:
    """Where misses equal false alarms, when every clip is tried against every speaker."""
    is_target = np.arange(scores.shape[1]) == speakers[:, None]
    targets, others = np.sort(scores[is_target]), np.sort(scores[~is_target])
    if not len(targets) or not len(others):
        return 0.5
    thresholds = np.append(targets, np.inf)
    misses = np.searchsorted(targets, thresholds) / len(targets)
    false_alarms = 1 - np.searchsorted(others, thresholds) / len(others)
    return float(np.interp(0, misses - false_alarms, misses))


def named_at(speakers: np.ndarray, scores: np.ndarray, stranger_scores: np.ndarray, rate: float) -> float:
    """The share of clips named correctly at the threshold that `rate` of the strangers' best scores pass."""
    return float(
        ((scores.argmax(1) == speakers) & (scores.max(1) >= np.quantile(stranger_scores, 1 - rate))).mean()
    )
