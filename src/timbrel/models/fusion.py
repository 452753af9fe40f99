"""From each speaker's evidence to the log odds that it is that speaker rather than nobody enrolled.

A weighted sum does most of the work. One network, shared by all speakers, corrects it for the clip's
quality. Neither has a weight for any one speaker, so enrolling needs no refit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from timbrel.models.dense import Design, Networks
from timbrel.models.dense_training import Schedule, Training

NOBODY = -1
NETWORK_CANDIDATES = 6
EPOCHS = 5
LARGEST_CORRECTION = 8.0
PRIOR_WEIGHT = 0.5
PRIOR_STRENGTH = 5.0
"""How many trials' worth of belief there is that every stream deserves `PRIOR_WEIGHT`."""


@dataclass(frozen=True)
class Trials:
    """Clips scored by models that never saw them."""

    evidence: np.ndarray
    """`[trials, candidates, kinds of evidence]`"""
    quality: np.ndarray
    """`[trials, quality]`"""
    answers: np.ndarray
    """The right candidate, or `NOBODY`."""
    halves: np.ndarray
    """0 or 1, the same for all of a speaker's trials: which network is kept from learning the trial."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        count = min(part.evidence.shape[1] for part in parts)
        short = [vars(part.shortlist(count)).values() for part in parts]
        return cls(*map(np.concatenate, zip(*short, strict=True)))

    def shortlist(self, count: int, scores: np.ndarray | None = None) -> Self:
        """The right candidate first, if there is one, and then the best of the others."""
        scores = self.evidence.sum(-1) if scores is None else scores
        is_answer = np.arange(scores.shape[1]) == self.answers[:, None]
        order = np.argsort(-np.where(is_answer, np.inf, scores), 1, kind="stable")[:, :count]
        evidence = np.take_along_axis(self.evidence, order[..., None], 1)
        return replace(self, evidence=evidence, answers=np.minimum(self.answers, 0))


@dataclass(frozen=True)
class Fusion:
    spread: np.ndarray
    """Of each kind of evidence."""
    weights: np.ndarray
    bias: float
    quality_range: np.ndarray
    """`[2, quality]`, the lowest and highest in training, beyond which the network is not asked."""
    networks: Networks | None = None

    @classmethod
    def linear(cls, trials: Trials) -> Self:
        """The weighted sum alone: a softmax regression over candidates and nobody, no weight negative."""
        from scipy.optimize import minimize

        # The last kind is a small difference of cosines, and keeps the scale of the first.
        spread = trials.evidence.std((0, 1)).clip(min=1e-6)
        spread[-1] = spread[0]
        evidence, answers = (
            torch.from_numpy(trials.evidence / spread).double(),
            torch.from_numpy(trials.answers),
        )

        def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
            point = torch.tensor(values, requires_grad=True)
            loss = _losses(evidence @ point[:-1] + point[-1], answers).sum()
            loss = (loss + PRIOR_STRENGTH * (point[:-1] - PRIOR_WEIGHT).square().sum()) / len(answers)
            return loss.item(), torch.autograd.grad(loss, point)[0].numpy()

        start, bounds = [PRIOR_WEIGHT] * len(spread) + [0], [(0, None)] * len(spread) + [(None, None)]
        *weights, bias = minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B").x
        quality_range = np.stack([trials.quality.min(0), trials.quality.max(0)])
        return cls(spread, np.array(weights, np.float32), float(bias), quality_range)

    def with_networks(
        self,
        trials: Trials,
        design: Design,
        learning_rate: float,
        seed: int,
        watch: tuple[np.ndarray, np.ndarray] | None,
        report: Callable[[int, float, np.ndarray | None], None],
    ) -> Self:
        """Train two networks, each on one half of the speakers. `watch` is evidence and quality."""
        trials = trials.shortlist(NETWORK_CANDIDATES, self._sum(trials.evidence))
        inputs = self._inputs(trials.evidence, trials.quality)
        columns = [self._sum(trials.evidence), trials.answers]
        targets = np.stack([np.column_stack([*columns, trials.halves != half]) for half in (0, 1)])
        training = Training(
            replace(design, inputs=inputs.shape[-1]),
            Schedule(
                epochs=EPOCHS, batch_size=int(np.clip(len(inputs) / 64, 32, 256)), learning_rate=learning_rate
            ),
            _network_loss,
            inputs,
            targets.astype(np.float32),
            [seed, seed + 1],
            self._inputs(*watch) if watch else None,
        )
        for epoch in training:
            scores = None
            if watch and epoch.watched is not None:
                scores = self._corrected(watch[0], epoch.watched).mean(0)
            report(epoch.number, float(epoch.loss.mean()), scores)
        return replace(self, networks=training.networks)

    def scores(self, evidence: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """`[networks, clips, speakers]` log odds."""
        if self.networks is None:
            return self._sum(evidence)[None]
        return self._corrected(evidence, self.networks.predict(self._inputs(evidence, quality)))

    def held_out_scores(self, trials: Trials) -> np.ndarray:
        """`[trials, candidates]`, each from the network that did not learn from that trial's speaker."""
        return self.scores(trials.evidence, trials.quality)[trials.halves, np.arange(len(trials.halves))]

    def _sum(self, evidence: np.ndarray) -> np.ndarray:
        return evidence @ (self.weights / self.spread) + self.bias

    def _corrected(self, evidence: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return self._sum(evidence) + _correction(torch.from_numpy(outputs)).numpy()

    def _inputs(self, evidence: np.ndarray, quality: np.ndarray) -> np.ndarray:
        low, high = self.quality_range
        scaled = 4 * (quality.clip(low, high) - (low + high) / 2) / (high - low).clip(min=0.5)
        shared = np.broadcast_to(scaled[:, None], (*evidence.shape[:2], scaled.shape[1]))
        return np.concatenate([evidence / self.spread / 2, shared], -1, dtype=np.float32)


def _correction(outputs: Tensor) -> Tensor:
    """Bounded, so that the network cannot invent a match out of evidence unlike any it learned from."""
    return LARGEST_CORRECTION * torch.tanh(outputs[..., 0] / LARGEST_CORRECTION)


def _losses(log_odds: Tensor, answers: Tensor) -> Tensor:
    """Cross-entropy over nobody, whose log odds are zero, and the candidates."""
    log_posteriors = torch.nn.functional.pad(log_odds, (1, 0)).log_softmax(-1)
    return -log_posteriors.gather(-1, answers[..., None] - NOBODY)[..., 0]


def _network_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    sums, answers, counts = targets[..., :-2], targets[..., -2].long(), targets[..., -1]
    return (_losses(sums + _correction(outputs), answers) * counts).sum(1) / counts.sum(1).clamp(min=1)
