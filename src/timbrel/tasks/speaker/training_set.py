"""The training set that every identification system is fitted on, and the interface that each offers."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
import pandas as pd

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.models.dense import Design
from timbrel.models.gallery import Labels
from timbrel.support.errors import TrainingError
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.settings import DEFAULT_SYSTEM, SpeakerSettings

Result = TypeVar("Result")

Clips = Sequence[np.ndarray]
"""Each clip's `[frames, dimensions]`."""

EpochCallback = Callable[[int, float, np.ndarray | None], None]
"""Receives an epoch, its training loss and, if there are dev clips, their scores."""

RESULTS_KEPT = 3
MOST_SAMPLED_CLIPS = 12_000
FEWEST_FOR_A_SPEAKER = 8


@dataclass(frozen=True)
class Utterances:
    """Clips in the form that an identification system reads."""

    frames: Clips
    encodings: Sequence[np.ndarray] = ()
    """`[clips, size]` from each pretrained encoder."""

    @classmethod
    def of(cls, features: Sequence[FeatureSet], ids: Iterable[str] | None = None) -> Self:
        """Select clips from the features of `SpeakerSettings.views`, without copying gigabytes of frames."""
        wanted = None if ids is None else list(ids)
        rows = [np.arange(len(each)) if wanted is None else each.positions(wanted) for each in features]
        encodings = [each.values[own] for each, own in zip(features[1:], rows[1:], strict=True)]
        return cls([features[0][row] for row in rows[0].tolist()], encodings)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        encodings = zip(*(part.encodings for part in parts if len(part)), strict=True)
        return cls([clip for part in parts for clip in part.frames], list(map(np.concatenate, encodings)))

    def __len__(self) -> int:
        return len(self.frames)

    def part(self, rows: np.ndarray) -> Self:
        return type(self)([self.frames[row] for row in rows], [values[rows] for values in self.encodings])

    def batches(self, size: int) -> Iterator[Self]:
        rows = np.arange(len(self))
        return (self.part(rows[first : first + size]) for first in range(0, len(self), size))

    def in_windows(self, length: int | None) -> tuple[Self, np.ndarray]:
        """Each clip as the fewest overlapping windows of `length` frames that cover it, and their numbers."""
        if length is None:
            return self, np.ones(len(self), int)
        counts = np.array([max(math.ceil(len(clip) / length), 1) for clip in self.frames], int)
        windows = [
            clip[first : first + length]
            for clip, count in zip(self.frames, counts, strict=True)
            for first in np.linspace(0, max(len(clip) - length, 0), count).astype(int)
        ]
        return type(self)(windows, [values.repeat(counts, 0) for values in self.encodings]), counts


class Identifier(Protocol):
    def scores(self, clips: Utterances) -> np.ndarray:
        """`[clips, speakers]`; higher is likelier."""


@runtime_checkable
class Enrolling(Identifier, Protocol):
    """An identifier whose speakers can change without retraining."""

    def keeping(self, speakers: Sequence[int]) -> Self: ...

    def adding(self, clips: Utterances, recorded: int) -> Self:
        """Append one speaker. The first `recorded` clips are originals, and the rest are augmented copies."""


@dataclass(frozen=True)
class TrainingSet:
    """Training clips with their labels numbered from 0, and a cache of results that fits can share."""

    roster: list[str]
    speakers: np.ndarray
    emotions: np.ndarray
    sentences: np.ndarray
    sessions: np.ndarray
    rows: Utterances
    """The clips as recorded, and then their copies under each condition."""
    clip_of_row: np.ndarray
    version_of_row: np.ndarray
    """0 for a clip as recorded, and otherwise the number of the condition, from 1."""
    dev: Utterances
    """The development clips, which are scored for learning curves and never trained on."""
    seed: int
    _results: dict[str, dict[Hashable, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, settings: SpeakerSettings, seed: int, dev: Utterances | None = None) -> Self:
        data = data.in_id_order()
        speakers, roster = pd.factorize(data.clips["speaker"], sort=True)
        if len(roster) < 2:
            raise TrainingError(
                f"Training needs clips of two or more speakers; found {list(roster)}. Add a speaker."
            )
        emotions, sentences, sessions = (
            pd.factorize(data.clips[column], sort=True)[0] for column in ("emotion", "sentence", "session")
        )
        views, conditions = settings.views(), [None, *settings.training_conditions()]
        present = [np.flatnonzero(data.has(views[0].under(condition))) for condition in conditions]
        rows = Utterances.joined(
            [utterances(data, [view.under(each) for view in views]) for each in conditions]
        )
        versions = np.repeat(np.arange(len(present)), list(map(len, present)))
        labels = speakers, emotions, sentences, sessions
        return cls(
            list(roster), *labels, rows, np.concatenate(present), versions, dev or Utterances([]), seed
        )

    @property
    def clips(self) -> Clips:
        """The frames of the clips as recorded."""
        return self.rows.frames[: len(self.speakers)]

    def labels(self, rows: np.ndarray | slice) -> Labels:
        """The labels of these rows, as a gallery takes them."""
        clips, is_copy = self.clip_of_row[rows], self.version_of_row[rows] > 0
        return Labels(self.speakers[clips], self.emotions[clips], is_copy, int(self.emotions.max()) + 1)

    def cached(self, name: str, settings: Hashable, compute: Callable[[], Result]) -> Result:
        """A result that depends on these settings alone, kept for the next few fits that share them."""
        results = self._results.setdefault(name, {})
        results[settings] = results.pop(settings) if settings in results else compute()
        if len(results) > RESULTS_KEPT:
            del results[next(iter(results))]
        return results[settings]


def sampled(data: Dataset, settings: SpeakerSettings) -> Dataset:
    """Reduce a very large corpus to the same number of clips for each speaker, preferring augmented ones.

    The cascade fits the parts that all speakers share on this sample, since more clips would hardly change
    them. Its voiceprints are computed afterwards from every clip.
    """
    clips = data.clips
    if settings.system != DEFAULT_SYSTEM or len(clips) <= MOST_SAMPLED_CLIPS:
        return data
    copies = sum(data.has(view).astype(int) for view in settings.training_views())
    order = clips.assign(copies=copies).sort_values(["copies", "content", "id"], ascending=False)
    each = max(MOST_SAMPLED_CLIPS // clips["speaker"].nunique(), FEWEST_FOR_A_SPEAKER)
    return data.where(clips.index.isin(order.groupby("speaker").head(each).index))


def utterances(data: Dataset, views: Sequence[View]) -> Utterances:
    """The utterances of the clips that have these views, in the order of `data.clips`."""
    return Utterances.of(
        [data.feature_sets[view] for view in views], data.clips.loc[data.has(views[0]), "id"]
    )


def relu_network(settings: SpeakerSettings, inputs: int, outputs: int) -> Design:
    depth, width = settings.depth, settings.width
    return Design(
        inputs=inputs, outputs=outputs, depth=depth, width=width, activation="relu", normalisation="none"
    )


def no_report(epoch: int, loss: float, dev_scores: np.ndarray | None) -> None:
    """For a fit whose learning curve nobody reads."""
