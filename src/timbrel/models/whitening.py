"""Whitening into a space where words, emotion, noise and the channel count for little."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from timbrel.models.hardware import approximate_type, resident

NUISANCE_DIRECTIONS = 256
SHRINKAGE = 2.0
"""The variance added to every direction, in multiples of the mean within-speaker variance."""


@dataclass(frozen=True)
class Whitening:
    """Within-speaker whitening of low rank. It holds nothing about any one speaker."""

    centre: Tensor
    directions: Tensor
    """`[rank, size]`, each scaled so that projecting on it removes the right share of that direction."""

    @classmethod
    def fit(cls, vectors: Tensor, speakers: Tensor, seed: int) -> Self:
        """From `[rows, size]` and each row's speaker."""
        centre = vectors.mean(0)
        residuals = normalize(vectors - centre)
        residuals -= group_means(residuals, speakers, int(speakers.max()) + 1)[0][speakers]
        residuals = resident(residuals)
        floor = (SHRINKAGE * residuals.square().sum() / residuals.shape[1]).clamp(min=1e-6)
        if min(residuals.shape) > 2 * NUISANCE_DIRECTIONS:
            # A randomised range finder: the leading directions for a few products, with no covariance.
            random = torch.Generator().manual_seed(seed)
            draws = torch.randn(NUISANCE_DIRECTIONS, len(residuals), generator=random)
            sketch = draws.to(residuals.device) @ residuals
            residuals = torch.linalg.qr(residuals @ sketch.T).Q.T @ residuals
        elif len(residuals) > residuals.shape[1]:
            residuals = torch.linalg.qr(residuals).R  # the same covariance in fewer rows
        variances, mixing = torch.linalg.eigh(residuals @ residuals.T)
        variances, mixing = variances[-NUISANCE_DIRECTIONS:].clamp(min=0), mixing[:, -NUISANCE_DIRECTIONS:]
        # This is (1 - sqrt(floor / (floor + variance))) / variance, in a form that is finite at zero.
        total = floor + variances
        gains = (total + (total * floor).sqrt()).rsqrt()
        return cls(centre, ((mixing * gains).T @ residuals).cpu())

    def embed(self, vectors: Tensor) -> Tensor:
        """Whitened rows of unit length."""
        centred = vectors - self.centre
        return normalize(centred.addmm_(centred @ self.directions.T, self.directions, alpha=-1))


def group_means(rows: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each group's mean row, zero for an empty group, and its number of rows as a column."""
    sizes = torch.bincount(groups, minlength=count)[:, None]
    return rows.new_zeros(count, rows.shape[1]).index_add_(0, groups, rows) / sizes.clamp(min=1), sizes
