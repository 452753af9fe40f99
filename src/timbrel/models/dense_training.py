"""The trainer for dense networks. It fits a stack of them at once, and one network is a stack of one.

The networks share each batch and its input dropout mask. They differ in their initial weights, their hidden
dropout masks and, optionally, their targets.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from timbrel.models import hardware
from timbrel.models.dense import (
    Design,
    Networks,
    after_first_product,
    drop,
    initial_weights,
    normalise_inputs,
)
from timbrel.models.dense_losses import Loss
from timbrel.support.errors import TrainingError

# Fast matrix kernels want these multiples of inputs and of rows.
INPUT_MULTIPLE = 64
BATCH_MULTIPLE = 8


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Adam, at a learning rate that is held and then falls linearly to zero."""

    epochs: int
    batch_size: int
    learning_rate: float
    stop_epoch: int | None = None
    """Ends training early without changing the schedule."""
    epoch_rows: int | None = None
    """Each epoch draws this many of the rows, instead of taking them all."""
    hold: float = 0.5
    """The share of the epochs at the full learning rate."""
    max_norm: float | None = None
    """The limit on the L2 norm of each unit's incoming weights."""
    weight_decay: float = 0.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of matrix products in training. Weights, the optimiser and predictions are float32."""

    @property
    def last_epoch(self) -> int:
        return min(self.stop_epoch or self.epochs, self.epochs)

    def rate(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.learning_rate * min(1, (self.epochs - epoch) / max(self.epochs * (1 - self.hold), 1))

    def batch_shape(self, rows: int) -> tuple[int, int]:
        """The number of batches in an epoch, and their size. All are equal, so the last is never tiny."""
        rows = min(self.epoch_rows or rows, rows)
        count = math.ceil(rows / self.batch_size)
        return count, min(_round_up(math.ceil(rows / count), BATCH_MULTIPLE), self.batch_size, rows)

    def batches(self, rows: int, seed: int) -> Iterator[np.ndarray]:
        """Each epoch's row indices `[batches, size]`. The last batch is filled with the first rows again."""
        random = np.random.default_rng(seed)
        for _ in range(self.last_epoch):
            yield np.resize(random.permutation(rows), self.batch_shape(rows))


@dataclass(frozen=True)
class Epoch:
    number: int
    """Counted from 1."""
    loss: np.ndarray
    """`[networks]`, the mean over the batches."""
    watched: np.ndarray | None
    """The predictions `[networks, ..., outputs]` for the watched inputs, at the epochs that make them."""


@dataclass
class Training:
    """One training run. Call `run`, or iterate over it to follow the epochs and stop at any of them."""

    design: Design
    schedule: Schedule
    loss: Loss
    inputs: np.ndarray
    """`[rows, ..., features]`, of any float type. The loss gets `[networks, batch, ..., outputs]`."""
    targets: np.ndarray
    """`[networks, rows, ...]`, or `[1, rows, ...]` when the networks share them."""
    seeds: Sequence[int]
    """A seed for each network. The first also sets the order of the batches."""
    watch: np.ndarray | None = None
    """Inputs, such as the development set's, to predict during training."""
    watch_every: int = 1
    """Epochs between predictions for `watch`. The last epoch always makes them."""
    memory: int | None = None
    """The bytes that the networks in training may take at one time. By default, a share of the device's."""

    def run(self) -> Networks:
        for _ in self:
            pass
        return self.networks

    def __iter__(self) -> Iterator[Epoch]:
        """Yield each epoch. A stack too large for memory trains in parts, and yields during the last part."""
        if len(self.inputs) < 2:
            raise TrainingError(f"A network needs two or more clips to train on; found {len(self.inputs)}.")
        *earlier, last = self._parts()
        finished, histories = [], []
        for members in earlier:
            stack = _Stack(self, members)
            histories.append(list(stack.epochs()))
            finished.append(stack.networks("cpu"))
            del stack
        stack = _Stack(self, last)
        for epoch in stack.epochs():
            parts = [*(history[epoch.number - 1] for history in histories), epoch]
            watched = [part.watched for part in parts if part.watched is not None]
            loss = np.concatenate([part.loss for part in parts])
            yield Epoch(epoch.number, loss, np.concatenate(watched) if watched else None)
        self.networks = Networks.joined([*finished, stack.networks("cpu")])

    def _parts(self) -> list[slice]:
        rows = self.schedule.batch_shape(len(self.inputs))[1] * math.prod(self.inputs.shape[1:-1])
        # A weight has a gradient, two moments and working copies; a unit keeps several values for each row.
        each = sum(units * (24 * inputs + 32 * rows) for units, inputs in self.design.layer_shapes())
        count = math.ceil(len(self.seeds) / max(1, (self.memory or hardware.stack_memory()) // each))
        size = math.ceil(len(self.seeds) / count)
        return [slice(start, start + size) for start in range(0, len(self.seeds), size)]


class _AdamW:
    """PyTorch's fused AdamW as a function. Its class imports the compiler, which takes over a second."""

    def __init__(self, weights: list[Tensor], rate: Tensor, decay: float) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.moments = [[torch.zeros_like(each) for each in weights] for _ in range(2)]
        self.steps = [rate.new_zeros(()) for _ in weights]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        first, second = self.moments
        adamw(
            *(self.weights, gradients, first, second, [], self.steps),
            fused=True,
            capturable=self.rate.is_cuda,
            lr=self.rate,
            weight_decay=self.decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class _Stack:
    """The networks that train together, and the buffers that every step reuses."""

    def __init__(self, training: Training, members: slice) -> None:
        self.training, self.design, self.schedule = training, training.design, training.schedule
        self.device = device = hardware.device()
        self.inputs = hardware.resident(torch.from_numpy(training.inputs))
        targets = training.targets if len(training.targets) == 1 else training.targets[members]
        self.targets = torch.tensor(targets, device=device)
        self.input_random = torch.Generator(device).manual_seed(training.seeds[0])
        self.hidden_random = torch.Generator(device).manual_seed(training.seeds[0] + 1 + members.start)

        weights = initial_weights(self.design, training.seeds[members])
        padding = _round_up(self.design.inputs, INPUT_MULTIPLE) - self.design.inputs
        weights["weight0"] = torch.nn.functional.pad(weights["weight0"], (0, padding))
        self.weights = {name: value.to(device) for name, value in weights.items()}
        learned = [value for name, value in self.weights.items() if not name.startswith("running")]
        self.first, self.later = learned[0], [value.requires_grad_() for value in learned[1:]]
        self.matrices = [value for name, value in self.weights.items() if name.startswith("weight")]
        self.rate = torch.tensor(self.schedule.learning_rate, device=device)
        self.optimiser = _AdamW(learned, self.rate, self.schedule.weight_decay)

        # The first layer holds nearly all the weights. Autograd would allocate its gradient and its
        # reduced-precision copy anew at each step, which costs a CPU more than the products do.
        batches, size = self.schedule.batch_shape(len(self.inputs))
        rows = size * math.prod(self.inputs.shape[1:-1])
        dtype = hardware.product_type(self.schedule.precision, self.first[0].numel())
        self.gradient = torch.zeros_like(self.first)
        self.working, self.working_gradient = self.first.to(dtype), self.gradient.to(dtype)
        self.batch = torch.zeros(size, *self.inputs.shape[1:], device=device)
        self.batch_targets = self.targets[:, :size].clone()
        self.padded = torch.zeros(rows, self.first.shape[-1], dtype=dtype, device=device)
        self.loss_sum = torch.zeros(len(self.first), device=device)

        # The methods stay unbound, because a reference cycle would hold the memory until a garbage
        # collection.
        steps = batches * self.schedule.last_epoch
        self.losses = hardware.compiled(_Stack._losses, steps)
        self.constrain = hardware.compiled(_Stack._constrain, steps)

    def networks(self, device: torch.device | str) -> Networks:
        weights = self.weights | {"weight0": self.first[..., : self.design.inputs]}
        return Networks(self.design, {name: value.detach().to(device) for name, value in weights.items()})

    def epochs(self) -> Iterator[Epoch]:
        step = hardware.replayed(self._step, [self.input_random, self.hidden_random])
        watch, every = self.training.watch, self.training.watch_every
        for number, order in enumerate(self.schedule.batches(len(self.inputs), self.training.seeds[0]), 1):
            self.rate.fill_(self.schedule.rate(number - 1))
            self.loss_sum.zero_()
            batches = torch.from_numpy(order)
            for here, there in zip(batches.to(self.device), batches.to(self.inputs.device), strict=True):
                self.batch.copy_(self.inputs.index_select(0, there))
                self.batch_targets.copy_(self.targets.index_select(1, here))
                step()
            loss = self.loss_sum.numpy(force=True) / len(order)
            if not (np.isfinite(loss).all() and self.weights["bias0"].isfinite().all()):
                raise TrainingError(
                    f"Training diverged at epoch {number}, with learning_rate "
                    f"{self.schedule.learning_rate:g} and normalisation {self.design.normalisation}. "
                    "Lower the learning rate, or use batch or layer normalisation."
                )
            due = number % every == 0 or number == self.schedule.last_epoch
            watched = self.networks(self.device).predict(watch) if due and watch is not None else None
            yield Epoch(number, loss, watched)

    def _step(self) -> None:
        design, rows = self.design, len(self.padded)
        values = normalise_inputs(design, self.weights, self.batch.flatten(0, -2), training=True)
        noise = random_bytes(values.shape, design.input_dropout, self.input_random)
        self.padded[:, : design.inputs] = drop(values.to(self.padded.dtype), noise, design.input_dropout)
        product = (self.working.flatten(0, 1) @ self.padded.T).view(len(self.first), -1, rows)
        shape = (design.depth, len(self.first), design.width, rows)
        noise = random_bytes(shape, design.dropout, self.hidden_random)
        with hardware.threads_for(product):
            losses = self.losses(self, product.requires_grad_(), noise)
            product_gradient, *gradients = torch.autograd.grad(losses.sum(), [product, *self.later])
        torch.mm(product_gradient.flatten(0, 1), self.padded, out=self.working_gradient.flatten(0, 1))
        self.gradient.copy_(self.working_gradient)
        self.optimiser.step([self.gradient, *(gradient.contiguous() for gradient in gradients)])
        self.constrain(self)
        self.loss_sum += losses.detach()

    def _losses(self, product: Tensor, noise: Tensor) -> Tensor:
        outputs = after_first_product(self.design, self.weights, product, noise)
        return self.training.loss(outputs.unflatten(1, self.batch.shape[:-1]), self.batch_targets)

    @torch.no_grad()
    def _constrain(self) -> None:
        if limit := self.schedule.max_norm:
            for matrix in self.matrices:
                lengths = torch.linalg.vector_norm(matrix, dim=-1, keepdim=True)
                # Checking first saves a CPU a pass over the weights, but would make a GPU synchronise.
                if matrix.is_cuda or torch.compiler.is_compiling() or lengths.max() > limit:
                    matrix.mul_(limit / lengths.clamp(min=limit))
        self.working.copy_(self.first)


def random_bytes(shape: Sequence[int], rate: float, generator: torch.Generator) -> Tensor:
    """Noise for dropout at `rate`. A rate of zero reads none of it, so none is drawn."""
    count = math.prod(shape)
    words = torch.empty(math.ceil(count / 8), dtype=torch.int64, device=generator.device)
    if rate:
        words.random_(-(2**63), None, generator=generator)
    return words.view(torch.uint8)[:count].view(*shape)


def _round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple
