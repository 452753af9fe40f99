"""The enrolled speakers, and the evidence that a clip gives for each of them.

Clips arrive as one `[clips, size]` array of embeddings for each stream.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

RIVAL_RIDGE = 1.0
TAG_RELEVANCE = 8.0
"""The MAP relevance factor: the number of clips that move a tag halfway from its prior to their mean."""


@dataclass(frozen=True)
class Labels:
    """Which speaker and emotion each row of embeddings belongs to, both numbered from 0."""

    speakers: np.ndarray
    """-1 for a row that is left out."""
    emotions: np.ndarray
    is_copy: np.ndarray
    """Whether the row is an augmented copy of a clip."""
    emotion_count: int

    def sums(self, rows: Tensor) -> Tensor:
        """`[speakers, emotions + 1, size]`: the original clips by emotion, and then all the copies."""
        shape = (int(self.speakers.max()) + 2, self.emotion_count + 1)
        cells = (self.speakers + 1, np.where(self.is_copy, self.emotion_count, self.emotions))
        sums = rows.new_zeros(shape[0] * shape[1], rows.shape[1])
        sums.index_add_(0, torch.from_numpy(np.ravel_multi_index(cells, shape)), rows)
        return sums.unflatten(0, shape)[1:]

    def counts(self) -> Tensor:
        """`[speakers, emotions + 1, 1]`: the number of rows in each of the `sums`."""
        return self.sums(torch.ones(len(self.speakers), 1))


@dataclass(frozen=True)
class Gallery:
    """The enrolled speakers' voiceprints and emotion tags. A tag is a voiceprint for one emotion.

    A speaker's rows do not depend on who else is enrolled, so adding or deleting one needs no refit.
    """

    voiceprints: list[Tensor]
    """By stream, `[speakers, size]` of unit length."""
    tags: Tensor
    """`[speakers, emotions, size]` of unit length, in the first stream."""
    emotion_shifts: Tensor
    """`[emotions, size]`: how each emotion shifts the average speaker. This gives each tag its prior."""
    plain: int = 0
    """The number of final streams that are scored by plain cosine, without regard to the other speakers."""

    @classmethod
    def fit(cls, embeddings: Sequence[Tensor], labels: Labels, plain: int) -> Self:
        """Compute the voiceprints and tags from the sums of each speaker's embeddings."""
        first, *others = (labels.sums(rows) for rows in embeddings)
        counts = labels.counts()
        means = [_centres(sums, counts) for sums in (first, *others)]
        recorded, clips = first[:, :-1], counts[:, :-1]
        offsets = recorded - clips * _mean(recorded, clips, 1)[:, None]
        shifts = _mean(offsets, clips, 0)
        tags = means[0][:, None] + shifts + (offsets - clips * shifts) / (clips + TAG_RELEVANCE)
        return cls([normalize(rows) for rows in means], normalize(tags, dim=-1), shifts, plain)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        voiceprints = [
            torch.cat(stream) for stream in zip(*(part.voiceprints for part in parts), strict=True)
        ]
        shifts = torch.stack([part.emotion_shifts * len(part.tags) for part in parts]).sum(0)
        tags = torch.cat([part.tags for part in parts])
        return cls(voiceprints, tags, shifts / len(tags), parts[0].plain)

    def evidence(self, embeddings: Sequence[Tensor]) -> np.ndarray:
        """`[clips, speakers, streams + 1]`: the cosine in each stream, then the best tag's gain in cosine."""
        cosines = [rows @ filters.T for rows, filters in zip(embeddings, self._filters, strict=True)]
        best_tag = (embeddings[0] @ self.tags.flatten(0, 1).T).unflatten(1, self.tags.shape[:2]).amax(2)
        return torch.stack([*cosines, best_tag - embeddings[0] @ self.voiceprints[0].T], -1).numpy()

    def keeping(self, speakers: Sequence[int]) -> Self:
        kept = torch.tensor(speakers, dtype=torch.int64)
        return replace(self, voiceprints=[rows[kept] for rows in self.voiceprints], tags=self.tags[kept])

    def adding(self, embeddings: Sequence[Tensor], is_copy: np.ndarray) -> Self:
        """Append one speaker, enrolled from clips whose emotions are not known."""
        zeros = np.zeros(len(is_copy), int)
        labels = Labels(zeros, zeros, is_copy, emotion_count=1)
        counts = labels.counts()
        means = [_centres(labels.sums(rows), counts) for rows in embeddings]
        voiceprints = [
            torch.cat([old, normalize(new)]) for old, new in zip(self.voiceprints, means, strict=True)
        ]
        tags = torch.cat([self.tags, normalize(means[0] + self.emotion_shifts)[None]])
        return replace(self, voiceprints=voiceprints, tags=tags)

    @cached_property
    def _filters(self) -> list[Tensor]:
        # Ridge regression over the roster discounts whatever a voiceprint shares with the other speakers'.
        ridge = RIVAL_RIDGE * torch.eye(len(self.tags))
        discounted = self.voiceprints[: len(self.voiceprints) - self.plain]
        filters = [normalize(torch.linalg.solve(rows @ rows.T + ridge, rows)) for rows in discounted]
        return filters + self.voiceprints[len(discounted) :]


def _centres(sums: Tensor, counts: Tensor) -> Tensor:
    """Each speaker's mean, in which the original clips weigh as much as all their copies together."""
    recorded, copied = _mean(sums[:, :-1], counts[:, :-1], 1), _mean(sums[:, -1:], counts[:, -1:], 1)
    return torch.where(counts[:, -1] > 0, (recorded + copied) / 2, recorded)


def _mean(sums: Tensor, counts: Tensor, axis: int) -> Tensor:
    """The mean row of the groups along `axis`, or zero if they are all empty."""
    return sums.sum(axis) / counts.sum(axis).clamp(min=1)
