"""Score fusion: from a clip's evidence for each speaker to the log odds of that speaker against a stranger.

A weighted sum of the evidence does most of the work. One network, shared by all speakers, corrects the sum
for the clip's quality. Neither has a weight for any one speaker, so enrolling needs no retraining.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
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
RIVAL_SHARE = 0.5
LIMITED_SHARE, STEADY_SHARE = 0.35, 0.45
PRIOR_WEIGHT = 0.5
PRIOR_STRENGTH = 5.0
"""The strength, in trials, of the prior that pulls every weight towards `PRIOR_WEIGHT`."""


@dataclass(frozen=True)
class Trials:
    """Clips scored by models that never saw them."""

    evidence: np.ndarray
    """`[trials, candidates, kinds of evidence]`"""
    quality: np.ndarray
    """`[trials, quality]`"""
    answers: np.ndarray
    """The index of each trial's true speaker among its candidates, or `NOBODY` for a stranger."""
    halves: np.ndarray
    """0 or 1, the same for all of a speaker's trials: the index of the network that does not train on it."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        count = min(part.evidence.shape[1] for part in parts)
        short = [vars(part.shortlist(count)).values() for part in parts]
        return cls(*map(np.concatenate, zip(*short, strict=True)))

    def shortlist(self, count: int) -> Self:
        """Keep `count` candidates: the true speaker first, if there is one, then the best of the others."""
        scores = self.evidence.sum(-1)
        is_answer = np.arange(scores.shape[1]) == self.answers[:, None]
        order = np.argsort(-np.where(is_answer, np.inf, scores), 1, kind="stable")[:, :count]
        evidence = np.take_along_axis(self.evidence, order[..., None], 1)
        return replace(self, evidence=evidence, answers=np.minimum(self.answers, 0))


@dataclass(frozen=True)
class Fusion:
    spread: np.ndarray
    """The standard deviation by which each kind of evidence is scaled."""
    weights: np.ndarray
    bias: float
    quality_range: np.ndarray
    """`[2, quality]`: the range of the values in training, to which the network's inputs are clipped."""
    networks: Networks | None = None
    hidden_kinds: list[int] = field(default_factory=list)
    """The kinds of evidence that the network does not read, so that it cannot exceed their weight limit."""
    rival_share: float = 0
    """The share of the runners-up's mean that is subtracted from every score.

    This is a cohort normalisation: a poor recording lowers all speakers' scores alike.
    """

    @classmethod
    def linear(cls, trials: Trials, limited: list[int], steady: list[int]) -> Self:
        """Fit the weighted sum: a softmax regression over the candidates and "nobody", with weights >= 0.

        Trials within one session overrate evidence that depends on the room and the microphone. So the
        `limited` kinds get at most `LIMITED_SHARE` of the weight, and the channel-robust `steady` kinds, if
        there are any, get at least `STEADY_SHARE`.
        """
        from scipy.optimize import LinearConstraint, minimize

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

        kinds = np.eye(len(spread) + 1)
        streams = kinds[: len(spread) - 1].sum(0)
        margins = [LIMITED_SHARE * streams - kinds[limited].sum(0)]
        margins += [kinds[steady].sum(0) - STEADY_SHARE * streams] * bool(steady)
        start, bounds = [PRIOR_WEIGHT] * len(spread) + [0], [(0, None)] * len(spread) + [(None, None)]
        shares = LinearConstraint(np.stack(margins), lb=0)
        *weights, bias = minimize(cost, start, jac=True, bounds=bounds, constraints=shares, method="SLSQP").x
        quality_range = np.stack([trials.quality.min(0), trials.quality.max(0)])
        return cls(spread, np.array(weights, np.float32), float(bias), quality_range, None, limited)

    def against_rivals(self, trials: Trials) -> Self:
        """Make the scores relative to the runners-up, and adjust the bias to keep their mean the same."""
        rivals = float(_runners_up(self._sum(trials.evidence) - self.bias).mean())
        return replace(self, rival_share=RIVAL_SHARE, bias=self.bias + RIVAL_SHARE * rivals)

    def loss(self, trials: Trials) -> float:
        """The mean cross-entropy of the weighted sum, without the network."""
        return float(
            _losses(torch.from_numpy(self._sum(trials.evidence)), torch.from_numpy(trials.answers)).mean()
        )

    def with_networks(
        self,
        trials: Trials,
        design: Design,
        learning_rate: float,
        seed: int,
        watch: tuple[np.ndarray, np.ndarray] | None,
        report: Callable[[int, float, np.ndarray | None], None],
    ) -> Self:
        """Train two networks, each on one half of the speakers.

        `watch` is the evidence and quality of development clips, whose scores go to `report` at each epoch.
        """
        best, inputs = self._candidates(trials.evidence, trials.quality)
        # A shortlist holds the answer even when its evidence is the weakest. A network that was rewarded for
        # finding such an answer would learn to name whoever has little evidence.
        is_weakest = trials.evidence.sum(-1).argmin(1) == trials.answers
        is_answer = (best == trials.answers[:, None]) & ~is_weakest[:, None]
        answers = np.where(is_answer.any(1), is_answer.argmax(1), NOBODY)
        columns = [np.take_along_axis(self._sum(trials.evidence), best, 1), answers]
        targets = np.stack([np.column_stack([*columns, trials.halves != half]) for half in (0, 1)])
        watched_best, watched_inputs = self._candidates(*watch) if watch else (best, None)
        batch_size = int(np.clip(len(inputs) / 64, 32, 256))
        training = Training(
            replace(design, inputs=inputs.shape[-1]),
            Schedule(epochs=EPOCHS, batch_size=batch_size, learning_rate=learning_rate),
            _network_loss,
            inputs,
            targets.astype(np.float32),
            [seed, seed + 1],
            watched_inputs,
        )
        for epoch in training:
            scores = None
            if watch and epoch.watched is not None:
                scores = self._corrected(watch[0], watched_best, epoch.watched).mean(0)
            report(epoch.number, float(epoch.loss.mean()), scores)
        return replace(self, networks=training.networks)

    def scores(self, evidence: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """`[networks, clips, speakers]` log odds."""
        if self.networks is None:
            return self._sum(evidence)[None]
        best, inputs = self._candidates(evidence, quality)
        return self._corrected(evidence, best, self.networks.predict(inputs))

    def held_out_scores(self, trials: Trials) -> np.ndarray:
        """`[trials, candidates]`, each from the network that did not learn from that trial's speaker."""
        scores = self.scores(trials.evidence, trials.quality)
        return scores[trials.halves % len(scores), np.arange(len(trials.halves))]

    @property
    def stream_shares(self) -> np.ndarray:
        """Each stream's share of the total weight on the streams' cosines."""
        weights = (self.weights / self.spread)[:-1].clip(min=1e-6)
        return weights / weights.sum()

    def _sum(self, evidence: np.ndarray) -> np.ndarray:
        sums = evidence @ (self.weights / self.spread)
        return sums - self.rival_share * _runners_up(sums) + self.bias

    def _candidates(self, evidence: np.ndarray, quality: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The speakers whom the sum ranks highest for each clip, and the network's inputs for them."""
        best = np.argsort(-self._sum(evidence), 1, kind="stable")[:, :NETWORK_CANDIDATES]
        own = np.delete(
            np.take_along_axis(evidence, best[..., None], 1) / self.spread / 2, self.hidden_kinds, -1
        )
        low, high = self.quality_range
        scaled = 4 * (quality[:, : len(low)].clip(low, high) - (low + high) / 2) / (high - low).clip(min=0.5)
        shared = np.broadcast_to(scaled[:, None], (*best.shape, len(low)))
        return best, np.concatenate([own, shared], -1, dtype=np.float32)

    def _corrected(self, evidence: np.ndarray, best: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Add the networks' corrections to the sum. Speakers outside `best` get the lowest correction."""
        learned = _correction(torch.from_numpy(outputs)).numpy()
        corrections = np.repeat(learned.min(-1, keepdims=True), evidence.shape[1], -1)
        np.put_along_axis(corrections, best[None], learned, -1)
        return self._sum(evidence) + corrections


def _runners_up(sums: np.ndarray) -> np.ndarray:
    """`[clips, 1]`: the mean of the candidates after the best, or 0 if there are none."""
    others = np.sort(sums, 1)[:, -NETWORK_CANDIDATES:-1]
    return others.sum(1, keepdims=True) / max(others.shape[1], 1)


def _correction(outputs: Tensor) -> Tensor:
    """Bound the network's output, so that evidence unlike its training data cannot produce a match."""
    return LARGEST_CORRECTION * torch.tanh(outputs[..., 0] / LARGEST_CORRECTION)


def _losses(log_odds: Tensor, answers: Tensor) -> Tensor:
    """The cross-entropy over the candidates and a "nobody" class, whose log odds are zero."""
    log_posteriors = torch.nn.functional.pad(log_odds, (1, 0)).log_softmax(-1)
    return -log_posteriors.gather(-1, answers[..., None] - NOBODY)[..., 0]


def _network_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    sums, answers, counts = targets[..., :-2], targets[..., -2].long(), targets[..., -1]
    return (_losses(sums + _correction(outputs), answers) * counts).sum(1) / counts.sum(1).clamp(min=1)
