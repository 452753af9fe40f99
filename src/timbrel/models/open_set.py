"""Open-set identification: the threshold that accepts a given share of impostors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

KEPT_SCORES = 2000


@dataclass(frozen=True)
class ImpostorScores:
    """The best scores that impostors, speakers who are not enrolled, reached against a roster."""

    scores: np.ndarray
    """The scores, in ascending order."""
    roster_size: float

    @classmethod
    def worst_of(cls, sets: Sequence[np.ndarray], roster_size: float) -> Self:
        """Combine sets of impostor scores so that, at each rate, the threshold is the highest of theirs."""
        shares = np.linspace(0, 1, min(max(map(len, sets)), KEPT_SCORES))
        return cls(np.max([np.quantile(each, shares) for each in sets if len(each)], 0), float(roster_size))

    def raised_to(self, lowest: float, false_accept_rate: float) -> Self:
        """Raise all the scores, if necessary, until the threshold at this rate is at least `lowest`."""
        shortfall = lowest - self.threshold(false_accept_rate, round(self.roster_size))
        return self.raised_by(max(shortfall, 0))

    def raised_by(self, amount: float) -> Self:
        return replace(self, scores=self.scores + amount)

    def threshold(self, false_accept_rate: float, roster_size: int) -> float:
        """The threshold for this false-accept rate.

        Each enrolled speaker is one more chance to accept an impostor, so a longer roster raises it.
        """
        rejected = (1 - false_accept_rate) ** (self.roster_size / max(roster_size, 1))
        return float(np.quantile(self.scores, rejected, method="weibull")) if rejected else -np.inf
