"""Telling strangers from the enrolled: the threshold that gives a false-accept rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

KEPT_SCORES = 2000


@dataclass(frozen=True)
class ImpostorScores:
    """The best scores that impostors, speakers who are not enrolled, reached against a roster."""

    scores: np.ndarray
    """In rising order."""
    roster_size: float

    @classmethod
    def worst_of(cls, sets: Sequence[np.ndarray], roster_size: float) -> Self:
        """At each rate, the highest threshold that any of these sets of best scores needs."""
        shares = np.linspace(0, 1, min(max(map(len, sets)), KEPT_SCORES))
        return cls(np.max([np.quantile(each, shares) for each in sets if len(each)], 0), float(roster_size))

    def raised_to(self, lowest: float, false_accept_rate: float) -> Self:
        """All moved up, if that is needed for the threshold at this rate to be `lowest` or more."""
        shortfall = lowest - self.threshold(false_accept_rate, round(self.roster_size))
        return self.raised_by(max(shortfall, 0))

    def raised_by(self, amount: float) -> Self:
        return replace(self, scores=self.scores + amount)

    def threshold(self, false_accept_rate: float, roster_size: int) -> float:
        """Each enrolled speaker is one more chance to accept a stranger, so a longer roster asks for more."""
        rejected = (1 - false_accept_rate) ** (self.roster_size / max(roster_size, 1))
        return float(np.quantile(self.scores, rejected, method="weibull")) if rejected else -np.inf
