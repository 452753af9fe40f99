"""Within-speaker whitening, which suppresses the words, the emotion, noise and the channel."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from timbrel.models.hardware import approximate_type, resident

NUISANCE_DIRECTIONS = 256
SHRINKAGE = 2.0
"""The variance added to every direction, in multiples of the mean within-speaker variance."""
ROWS_PER_BLOCK = 512
"""A block of this many supervectors stays in the CPU's cache through the steps that change it in place."""


@dataclass(frozen=True)
class Whitening:
    """A low-rank whitening transform. It holds nothing about any one speaker."""

    centre: Tensor
    directions: Tensor
    """`[rank, size]`, each scaled so that projecting on it removes the right share of that direction."""

    @classmethod
    def fit(cls, vectors: Tensor, speakers: Tensor, seed: int) -> Self:
        """Fit the transform to `vectors` `[rows, size]`, given each row's speaker."""
        centre = vectors.mean(0)
        residuals = _normalised(vectors - centre)
        sizes = torch.bincount(speakers)[:, None]
        means = residuals.new_zeros(len(sizes), len(centre)).index_add_(0, speakers, residuals) / sizes
        for block, own in zip(residuals.split(ROWS_PER_BLOCK), speakers.split(ROWS_PER_BLOCK), strict=True):
            block -= means[own]
        total_variance = torch.linalg.vector_norm(residuals, dim=1).square().sum()
        floor = float((SHRINKAGE * total_variance / residuals.shape[1]).clamp(min=1e-6))
        if min(residuals.shape) > 2 * NUISANCE_DIRECTIONS:
            residuals = _leading_rows(resident(residuals), seed)
        elif len(residuals) > residuals.shape[1]:
            residuals = torch.linalg.qr(residuals).R  # the same covariance in fewer rows
        variances, mixing = torch.linalg.eigh(residuals @ residuals.T)
        variances, mixing = variances[-NUISANCE_DIRECTIONS:].clamp(min=0), mixing[:, -NUISANCE_DIRECTIONS:]
        # This is (1 - sqrt(floor / (floor + variance))) / variance, in a form that is finite at zero.
        total = floor + variances
        gains = (total + (total * floor).sqrt()).rsqrt()
        return cls(centre, ((mixing * gains).T @ residuals).cpu())

    def embed(self, vectors: Tensor, approximate: bool = False) -> Tensor:
        """Whitened rows of unit length. `approximate` is faster, and moves their cosines by about 0.001."""
        products = approximate_type(vectors) if approximate else vectors.dtype
        centred, directions = vectors - self.centre, self.directions.to(products)
        for block in centred.split(ROWS_PER_BLOCK):
            _normalised(block.sub_((block.to(products) @ directions.T) @ directions))
        return centred


def _leading_rows(residuals: Tensor, seed: int) -> Tensor:
    """A few rows with nearly the same leading covariance, from a randomised range finder (Halko, 2011)."""
    random, residuals = torch.Generator().manual_seed(seed), residuals.to(approximate_type(residuals))
    sketch = torch.randn(NUISANCE_DIRECTIONS, len(residuals), generator=random).to(residuals) @ residuals
    basis = torch.linalg.qr((residuals @ sketch.T).float()).Q
    return (basis.T.to(residuals) @ residuals).float()


def _normalised(rows: Tensor) -> Tensor:
    """The rows scaled to unit length, in place."""
    return rows.div_(torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp(min=1e-12))
