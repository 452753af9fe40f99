"""A stack of dense networks of one shape: every weight has a leading axis over the networks.

One network, with the bracketed parts as its `Design` says:

    dense      [batch norm] dropout linear, then `depth` x (activation [norm] dropout linear)
    residual   the same with the norm before the activation, and a shortcut round every two hidden
               layers; the first shortcut is a projection of the input

The input's batch norm has no scale or shift, which the linear layer after it would only repeat. So all
the networks read the same input, and their first layers are one wide product. Activations are laid out
`[networks, units, rows]`, which every product and norm then reads contiguously.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from timbrel.support.traceable import overridable

Activation = Literal["relu", "elu", "gelu"]
Normalisation = Literal["batch", "layer", "none"]
Weights = dict[str, Tensor]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "elu": functional.elu,
    "gelu": functional.gelu,
}
NORM_EPSILON = 1e-5
PREDICTION_ROWS = 2048


@dataclass(frozen=True, kw_only=True)
class Design:
    inputs: int
    outputs: int
    depth: int
    """The number of hidden layers."""
    width: int
    activation: Activation
    normalisation: Normalisation
    residual: bool = False
    batch_norm_momentum: float = 0.1
    input_dropout: float = 0.0
    dropout: float = 0.0

    def layer_shapes(self) -> list[tuple[int, int]]:
        """Each linear layer's `(units, inputs)`. A residual network's first holds its projection too."""
        first = (self.width * (2 if self.residual else 1), self.inputs)
        return [first, *[(self.width, self.width)] * (self.depth - 1), (self.outputs, self.width)]


def initial_weights(design: Design, seeds: Sequence[int]) -> Weights:
    """Glorot-uniform weights and zero biases, as in Keras. Each network's depend only on its own seed."""
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    weights: Weights = {}
    for layer, (units, inputs) in enumerate(design.layer_shapes()):
        bound = (6 / (min(units, design.width) + inputs)) ** 0.5
        weights[f"weight{layer}"] = torch.empty(len(seeds), units, inputs)
        for matrix, generator in zip(weights[f"weight{layer}"], generators, strict=True):
            matrix.uniform_(-bound, bound, generator=generator)
        weights[f"bias{layer}"] = torch.zeros(len(seeds), units, 1)
        if layer and design.normalisation != "none":
            weights[f"scale{layer}"] = torch.ones(len(seeds), inputs, 1)
            weights[f"shift{layer}"] = torch.zeros(len(seeds), inputs, 1)
        if design.normalisation == "batch":
            shape = (len(seeds), inputs, 1) if layer else (inputs,)
            weights[f"running_mean{layer}"] = torch.zeros(shape)
            weights[f"running_variance{layer}"] = torch.ones(shape)
    return weights


def is_shared(name: str) -> bool:
    """The input's statistics belong to the whole stack, and so have no axis over the networks."""
    return name in ("running_mean0", "running_variance0")


def normalise_inputs(design: Design, weights: Weights, rows: Tensor, training: bool) -> Tensor:
    if design.normalisation != "batch":
        return rows
    statistics = weights["running_mean0"], weights["running_variance0"]
    return functional.batch_norm(rows, *statistics, None, None, training, design.batch_norm_momentum)


def drop(values: Tensor, noise: Tensor, rate: float) -> Tensor:
    """Dropout from random bytes, which need an eighth of the random draws. `rate` is rounded to 256ths."""
    dropped = min(round(rate * 256), 255)
    # Comparing as floats is vectorised on a CPU; going through booleans is not.
    return values * noise.to(values.dtype).ge_(dropped).mul_(256 / (256 - dropped)) if dropped else values


def after_first_product(design: Design, weights: Weights, product: Tensor, noise: Tensor | None) -> Tensor:
    """`[networks, rows, outputs]` from the first layer's product `[networks, units, rows]`.

    `noise` is `[depth, networks, width, rows]` random bytes while training, and None otherwise.
    Later products use the first one's precision, except that the output layer uses that of its weights.
    """
    activate, training = ACTIVATIONS[design.activation], noise is not None
    hidden = product + weights["bias0"].to(product.dtype)
    if design.residual:
        hidden, shortcut = hidden.chunk(2, 1)
    for layer in range(1, design.depth + 1):
        if design.residual:
            if layer % 2 == 0 or layer == design.depth:
                hidden = shortcut = hidden + shortcut
            hidden = activate(_normalise(design, weights, layer, hidden, training))
        else:
            hidden = _normalise(design, weights, layer, activate(hidden), training)
        if noise is not None:
            hidden = drop(hidden, noise[layer - 1], design.dropout)
        weight, bias = weights[f"weight{layer}"], weights[f"bias{layer}"]
        dtype = weight.dtype if layer == design.depth else product.dtype
        hidden = torch.baddbmm(bias.to(dtype), weight.to(dtype), hidden.to(dtype))
    return hidden.mT


def _normalise(design: Design, weights: Weights, layer: int, hidden: Tensor, training: bool) -> Tensor:
    if design.normalisation == "none":
        return hidden
    scale, shift = weights[f"scale{layer}"], weights[f"shift{layer}"]
    if design.normalisation == "layer":
        standard = functional.layer_norm(hidden.mT, [design.width], eps=NORM_EPSILON).mT
        return torch.addcmul(shift, standard, scale).to(hidden.dtype)
    mean, variance = weights[f"running_mean{layer}"], weights[f"running_variance{layer}"]
    channels = hidden.reshape(1, -1, hidden.shape[-1])
    terms = mean.view(-1), variance.view(-1), scale.view(-1), shift.view(-1)
    return functional.batch_norm(channels, *terms, training, design.batch_norm_momentum).view(hidden.shape)


@dataclass(frozen=True, eq=False)
class Networks:
    """A stack's weights, ready to predict on the device that holds them."""

    design: Design
    weights: Weights

    @classmethod
    def from_arrays(cls, design: Design, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(design, {name: torch.tensor(array) for name, array in arrays.items()})

    @classmethod
    def joined(cls, stacks: Sequence[Self]) -> Self:
        """Join stacks that were trained on the same batches into one."""
        first = stacks[0]
        weights = {
            name: value if is_shared(name) else torch.cat([stack.weights[name] for stack in stacks])
            for name, value in first.weights.items()
        }
        return cls(first.design, weights)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.numpy(force=True) for name, value in self.weights.items()}

    def take(self, members: slice, outputs: int) -> Self:
        """The networks in `members`, each cut down to its first `outputs` outputs."""
        kept = {name: value if is_shared(name) else value[members] for name, value in self.weights.items()}
        for name in (f"weight{self.design.depth}", f"bias{self.design.depth}"):
            kept[name] = kept[name][:, :outputs].contiguous()
        return type(self)(replace(self.design, outputs=outputs), kept)

    @overridable
    @torch.no_grad()
    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """`[networks, ..., outputs]` for inputs `[..., features]`, in full precision."""
        chunks = torch.from_numpy(inputs).flatten(0, -2).split(PREDICTION_ROWS)
        outputs = torch.cat([self.forward(chunk) for chunk in chunks], 1)
        return outputs.unflatten(1, inputs.shape[:-1]).numpy(force=True)

    def forward(self, rows: Tensor) -> Tensor:
        first = self.weights["weight0"]
        rows = normalise_inputs(self.design, self.weights, rows.to(first), training=False)
        product = (first.flatten(0, 1) @ rows.T).unflatten(0, first.shape[:2])
        return after_first_product(self.design, self.weights, product, None)
