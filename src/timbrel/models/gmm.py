"""Diagonal Gaussian mixtures, batched over models.

A component's log density is linear in `[x, 1, x^2]`, so the E step is one product with that expansion and
the M step's sums are another. Frames go through in blocks: memory never holds frames x models.
Shapes: M models, K mixtures, D dimensions, T frames.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

# Values in one block's largest array: what stays in a CPU's cache, and what fills a GPU.
BLOCK_VALUES = {"cpu": 2**19, "cuda": 2**27}
LONGEST_TILE = 512
# Below this, exp gives subnormal numbers, which many CPUs multiply a hundred times slower.
LOWEST_LOG_SHARE = -50.0


@dataclass(frozen=True)
class Mixtures:
    weights: Tensor
    """`[M, K]`. A component of weight zero is absent."""
    means: Tensor
    """`[M, K, D]`"""
    variances: Tensor
    """`[M, K, D]`"""

    @cached_property
    def coefficients(self) -> Tensor:
        """`[M, K, 2D + 1]`, whose product with `expand(x)` is each component's weighted log density."""
        linear = self.means / self.variances
        spread = (self.means * linear + (2 * math.pi * self.variances).log()).sum(-1)
        constant = self.weights.log().clamp(min=-1e30) - spread / 2
        return torch.cat([linear, constant[..., None], -0.5 / self.variances], -1)


def expand(frames: Tensor) -> Tensor:
    """`[..., D]` to `[..., 2D + 1]`."""
    return torch.cat([frames, torch.ones_like(frames[..., :1]), frames * frames], -1)


def seeded(groups: Sequence[Tensor], mixtures: int, seed: int, added_variance: float) -> Mixtures:
    """A start for EM: each group's own spread around random frames, with no more components than frames."""
    random = np.random.default_rng(seed)
    weights, means, variances = [], [], []
    for frames in groups:
        chosen = random.choice(len(frames), min(mixtures, len(frames)), replace=False)
        weights.append(frames.new_tensor(np.arange(mixtures) < len(chosen)) / len(chosen))
        means.append(frames[np.resize(chosen, mixtures)])
        variances.append((frames.var(0, correction=0) + added_variance).expand(mixtures, -1))
    return Mixtures(torch.stack(weights), torch.stack(means), torch.stack(variances))


def fit(groups: Sequence[Tensor], start: Mixtures, iterations: int, added_variance: float) -> Mixtures:
    """EM for one model per group of `[T, D]` frames. `added_variance` is scikit-learn's `reg_covar`."""
    model, dimensions = start, start.means.shape[-1]
    blocks = list(_tiled(groups, start.weights.shape[1]))
    for _ in range(iterations):
        sums = torch.zeros_like(model.coefficients)
        for tiles, owners, membership in blocks:
            per_tile = _posteriors(model.coefficients[owners] @ tiles.mT) @ tiles
            # A product adds tiles in a fixed order on every device, which `index_add` does not.
            sums[owners[0] : owners[-1] + 1].flatten(1).addmm_(membership, per_tile.flatten(1))
        first, count, second = sums.split([dimensions, 1, dimensions], -1)
        count = count + 10 * torch.finfo(sums.dtype).eps
        means = first / count
        variances = (second / count - means**2).clamp(min=0) + added_variance
        weights = count[..., 0] * (start.weights > 0)
        model = Mixtures(weights / weights.sum(-1, keepdim=True), means, variances)
    return model


def statistics(background: Mixtures, frames: Tensor, weights: Tensor | None = None) -> Tensor:
    """`[K, D + 1]`: under one model, each component's sum of frames and, last, its count of them."""
    coefficients = background.coefficients[0]
    sums = torch.zeros_like(coefficients[:, : frames.shape[1] + 1])
    for block in _blocks(frames, max(coefficients.shape)):
        expanded = expand(frames[block])
        shares = _posteriors(coefficients @ expanded.T)
        sums.addmm_(shares if weights is None else shares * weights[block], expanded[:, : sums.shape[1]])
    return sums


def log_likelihoods(models: Mixtures, frames: Tensor) -> Iterator[Tensor]:
    """Every frame under every model, as consecutive `[frames of a block, M]` arrays."""
    coefficients = models.coefficients
    for block in _blocks(frames, models.weights.numel()):
        joint = coefficients @ expand(frames[block]).T
        peak = joint.amax(1, keepdim=True)
        yield (joint.sub_(peak).clamp_(min=LOWEST_LOG_SHARE).exp_().sum(1).log_() + peak[:, 0]).T


def _posteriors(joint: Tensor) -> Tensor:
    """The softmax of `[..., K, T]` over K, in place."""
    shares = joint.sub_(joint.amax(-2, keepdim=True)).clamp_(min=LOWEST_LOG_SHARE).exp_()
    return shares.mul_(shares.sum(-2, keepdim=True).reciprocal_())


def _blocks(frames: Tensor, values_per_frame: int) -> Iterator[slice]:
    size = max(BLOCK_VALUES.get(frames.device.type, BLOCK_VALUES["cpu"]) // values_per_frame, 64)
    return (slice(first, first + size) for first in range(0, len(frames), size))


def _tiled(groups: Sequence[Tensor], mixtures: int) -> Iterator[tuple[Tensor, list[int], Tensor]]:
    """Groups of any lengths as equal tiles, padded with zero rows, which add nothing to any sum.

    Yields `[tiles, T, 2D + 1]`, each tile's group, and a `[groups in the block, tiles]` matrix of the same.
    """
    length = min(LONGEST_TILE, max(16, sum(map(len, groups)) // len(groups) // 4))
    pieces = [(owner, piece) for owner, frames in enumerate(groups) for piece in frames.split(length)]
    like, width = groups[0], 2 * groups[0].shape[1] + 1
    count = max(1, BLOCK_VALUES.get(like.device.type, BLOCK_VALUES["cpu"]) // (length * max(mixtures, width)))
    for first in range(0, len(pieces), count):
        block = pieces[first : first + count]
        tiles = like.new_zeros(len(block), length, width)
        for tile, (_, piece) in zip(tiles, block, strict=True):
            tile[: len(piece)] = expand(piece)
        owners = [owner for owner, _ in block]
        yield tiles, owners, like.new_tensor(np.arange(owners[0], owners[-1] + 1)[:, None] == owners)
