"""Losses for the stacked trainer: outputs and targets of one batch to one loss for each network.

Both arguments start with the axes `[networks, batch]`; shared targets have 1 for `networks`.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]


def ccc_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """The mean over outputs of 1 - CCC. Both are `[networks, batch, outputs]`; a NaN target is skipped."""
    rated = (~targets.isnan()).to(outputs.dtype)
    share = rated / rated.sum(1, keepdim=True).clamp(min=1)
    targets = targets.nan_to_num()
    target_mean, output_mean = ((share * values).sum(1, keepdim=True) for values in (targets, outputs))
    x, y = targets - target_mean, outputs - output_mean
    spread = (share * (x.square() + y.square() + (target_mean - output_mean).square())).sum(1)
    return (1 - 2 * (share * x * y).sum(1) / spread.clamp(min=1e-8)).mean(-1)


def cross_entropy(outputs: Tensor, classes: Tensor) -> Tensor:
    """The cross-entropy over a network's outputs, or over candidates that it scores one by one.

    `outputs` is `[networks, batch, classes]` or `[networks, batch, candidates, 1]`, and `classes` is
    `[networks, batch]` integers.
    """
    log_posteriors = outputs.flatten(2).log_softmax(-1)
    return -torch.take_along_dim(log_posteriors, classes[..., None], -1).mean((1, 2))


def soft_cross_entropy(outputs: Tensor, targets: Tensor) -> Tensor:
    """Both are `[networks, batch, classes]`. The sum of a row of `targets` is that row's weight."""
    return -(targets * outputs.log_softmax(-1)).sum(-1).mean(1)
