"""What every identification system is fitted from, and what it offers in return."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
import pandas as pd

from timbrel.models.dense import Design
from timbrel.support.errors import TrainingError
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.settings import SpeakerSettings

Result = TypeVar("Result")

Clips = Sequence[np.ndarray]
"""Each clip's `[frames, dimensions]`."""

EpochCallback = Callable[[int, float, np.ndarray | None], None]
"""Receives an epoch, its training loss and, if there are dev clips, their scores."""

RESULTS_KEPT = 3


class Identifier(Protocol):
    def scores(self, clips: Clips) -> np.ndarray:
        """`[clips, speakers]`; higher is likelier."""


@runtime_checkable
class Enrolling(Identifier, Protocol):
    """An identifier whose speakers can change without retraining."""

    def keeping(self, speakers: Sequence[int]) -> Self: ...

    def adding(self, clips: Clips) -> Self:
        """With one more speaker, last."""


@dataclass(frozen=True)
class TrainingSet:
    """Training clips in one view, with their labels numbered from 0, and what fits on them can share."""

    roster: list[str]
    clips: Clips
    speakers: np.ndarray
    emotions: np.ndarray
    sentences: np.ndarray
    noise: Clips
    dev: Clips
    """Scored for learning curves, and never learned from."""
    seed: int
    _results: dict[str, dict[Hashable, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, view: str, seed: int, dev: Clips = ()) -> Self:
        rows = data.clips.sort_values("id")
        speakers, roster = pd.factorize(rows["speaker"], sort=True)
        if len(roster) < 2:
            raise TrainingError(
                f"Training needs clips of two or more speakers; found {list(roster)}. Add a speaker."
            )
        emotions, sentences = (pd.factorize(rows[column], sort=True)[0] for column in ("emotion", "sentence"))
        clips, noise = frames_of(data, view, rows), list(data.noise.get(view, []))
        return cls(list(roster), clips, speakers, emotions, sentences, noise, dev, seed)

    def cached(self, name: str, settings: Hashable, compute: Callable[[], Result]) -> Result:
        """A result that depends on these settings alone, kept for the next few fits that share them."""
        results = self._results.setdefault(name, {})
        results[settings] = results.pop(settings) if settings in results else compute()
        if len(results) > RESULTS_KEPT:
            del results[next(iter(results))]
        return results[settings]


def frames_of(data: Dataset, view: str, rows: pd.DataFrame | None = None) -> Clips:
    """Like `Dataset.features`, without copying gigabytes of frames."""
    features = data.feature_sets[view]
    return [features[index] for index in features.positions((data.clips if rows is None else rows)["id"])]


def relu_network(settings: SpeakerSettings, inputs: int, outputs: int) -> Design:
    depth, width = settings.depth, settings.width
    return Design(
        inputs=inputs, outputs=outputs, depth=depth, width=width, activation="relu", normalisation="none"
    )


def no_report(epoch: int, loss: float, dev_scores: np.ndarray | None) -> None:
    """For a fit whose learning curve nobody reads."""
