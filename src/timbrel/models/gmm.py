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

from timbrel.models.hardware import device

# The number of values in a block's largest array, chosen to fit a CPU's cache or to keep a GPU busy.
BLOCK_VALUES = {"cpu": 2**19, "cuda": 2**27}
LONGEST_TILE = 512
ADDED_VARIANCE = 0.01
"""The variance added to stop a Gaussian from collapsing, as a share of each dimension's variance."""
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

    def to(self, place: torch.device | str) -> "Mixtures":
        return Mixtures(self.weights.to(place), self.means.to(place), self.variances.to(place))


def expand(frames: Tensor) -> Tensor:
    """`[..., D]` to `[..., 2D + 1]`."""
    return torch.cat([frames, torch.ones_like(frames[..., :1]), frames * frames], -1)


def seeded(groups: Sequence[Tensor], mixtures: int, seed: int, added_variance: float) -> Mixtures:
    """Initial models for EM, with random frames of each group as means and the group's own variance.

    A group with fewer frames than `mixtures` gets only as many components as it has frames.
    """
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


def fit_scaled(
    groups: Sequence[Tensor], mixtures: int, iterations: int, added_variance: float, seed: int
) -> Mixtures:
    """Run `fit` from a seeded start on the chosen device, with the frames standardised.

    `added_variance` is therefore a share of each dimension's variance.
    """
    frames = torch.cat(list(groups)).to(device())
    centre, scale = frames.mean(0), frames.std(0, correction=0).clamp(min=1e-6)
    standard = frames.sub_(centre).div_(scale).split([len(group) for group in groups])
    model = fit(standard, seeded(standard, mixtures, seed, added_variance), iterations, added_variance)
    return Mixtures(model.weights, model.means * scale + centre, model.variances * scale**2).to("cpu")


def statistics(background: Mixtures, frames: Tensor, weights: Tensor | None = None) -> Tensor:
    """Baum-Welch statistics `[..., K, columns + 1]`: each component's sum of frames, then its soft count.

    `background` holds one model. Frames are `[..., T, columns]`, and may be wider than the model: their first
    D columns give the posteriors, and all columns are summed. `weights` is `[..., T]`.
    """
    coefficients, dimensions = background.coefficients[0], background.means.shape[-1]
    *batch, length, columns = frames.shape
    sums = frames.new_zeros(*batch, len(coefficients), columns + 1)
    for block in _blocks(length, math.prod(batch) * max(coefficients.shape), frames.device):
        shares = _posteriors(coefficients @ expand(frames[..., block, :dimensions]).mT)
        if weights is not None:
            shares *= weights[..., None, block]
        sums += torch.cat([shares @ frames[..., block, :], shares.sum(-1, keepdim=True)], -1)
    return sums


def standardised(sums: Tensor, means: Tensor, deviations: Tensor) -> Tensor:
    """Centre `statistics` on each component's mean and scale them by its deviation, in place."""
    sums[..., :-1].addcmul_(sums[..., -1:], means, value=-1).div_(deviations)
    return sums


def segment_log_likelihoods(models: Mixtures, frames: Tensor, starts: Tensor, length: int) -> Tensor:
    """`[segments, M]`: under every model, the mean log-likelihood of `length` frames from each start."""
    coefficients = models.coefficients
    sums = frames.new_zeros(len(coefficients), len(starts))
    times = torch.arange(len(frames), device=frames.device)[:, None]
    for block in _blocks(len(frames), models.weights.numel(), frames.device):
        joint = (coefficients.flatten(0, 1) @ expand(frames[block]).T).unflatten(0, models.weights.shape)
        peak = joint.amax(1, keepdim=True)
        per_frame = joint.sub_(peak).clamp_(min=LOWEST_LOG_SHARE).exp_().sum(1).log_().add_(peak[:, 0])
        inside = (times[block] >= starts) & (times[block] < starts + length)
        sums.addmm_(per_frame, inside.to(sums.dtype))
    return sums.T / length


def _posteriors(joint: Tensor) -> Tensor:
    """The softmax of `[..., K, T]` over K, in place."""
    shares = joint.sub_(joint.amax(-2, keepdim=True)).clamp_(min=LOWEST_LOG_SHARE).exp_()
    return shares.mul_(shares.sum(-2, keepdim=True).reciprocal_())


def _blocks(frames: int, values_per_frame: int, place: torch.device) -> Iterator[slice]:
    size = max(BLOCK_VALUES.get(place.type, BLOCK_VALUES["cpu"]) // values_per_frame, 64)
    return (slice(first, first + size) for first in range(0, frames, size))


def _tiled(groups: Sequence[Tensor], mixtures: int) -> Iterator[tuple[Tensor, list[int], Tensor]]:
    """Cut groups of any lengths into equal tiles, padded with zero rows, which add nothing to any sum.

    For each block it yields `[tiles, T, 2D + 1]`, a list of each tile's group, and the same membership as a
    one-hot `[groups in the block, tiles]` matrix.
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
