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

from timbrel.models.whitening import group_means

RIVAL_RIDGE = 1.0
TAG_RELEVANCE = 8.0
"""The number of clips at which a tag moves halfway from its prior to their mean."""


@dataclass(frozen=True)
class Gallery:
    """No speaker's rows depend on the roster, so one speaker is added or deleted without refitting."""

    voiceprints: list[Tensor]
    """By stream, `[speakers, size]` of unit length."""
    tags: Tensor
    """`[speakers, emotions, size]` of unit length, in the first stream."""
    emotion_shifts: Tensor
    """`[emotions, size]`: how each emotion moves the average speaker, and so a tag that has no clips."""
    plain: int = 0
    """How many of the last streams are compared by their bare cosine, whoever else is enrolled."""

    @classmethod
    def fit(
        cls,
        embeddings: Sequence[Tensor],
        speakers: Tensor,
        emotions: Tensor,
        is_copy: Tensor,
        plain: int,
        moods: int,
    ) -> Self:
        """`speakers` and `emotions` number each clip's labels from 0, and `moods` counts the emotions."""
        count = int(speakers.max()) + 1
        means = [_centres(rows, speakers, is_copy, count) for rows in embeddings]
        recorded, speakers, emotions = embeddings[0][~is_copy], speakers[~is_copy], emotions[~is_copy]
        offsets = recorded - group_means(recorded, speakers, count)[0][speakers]
        shifts = group_means(offsets, emotions, moods)[0]
        own, clips = group_means(offsets - shifts[emotions], speakers * moods + emotions, count * moods)
        tags = means[0][:, None] + shifts + (own * clips / (clips + TAG_RELEVANCE)).view(count, moods, -1)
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
        """`[clips, speakers, streams + 1]`: a cosine in each stream, then what the best tag adds."""
        cosines = [rows @ filters.T for rows, filters in zip(embeddings, self._filters, strict=True)]
        best_tag = (embeddings[0] @ self.tags.flatten(0, 1).T).unflatten(1, self.tags.shape[:2]).amax(2)
        return torch.stack([*cosines, best_tag - embeddings[0] @ self.voiceprints[0].T], -1).numpy()

    def keeping(self, speakers: Sequence[int]) -> Self:
        kept = torch.tensor(speakers, dtype=torch.int64)
        return replace(self, voiceprints=[rows[kept] for rows in self.voiceprints], tags=self.tags[kept])

    def adding(self, embeddings: Sequence[Tensor], is_copy: Tensor) -> Self:
        """With one more speaker, last, from clips whose emotions are not known."""
        means = [_centres(rows, torch.zeros(len(rows), dtype=torch.int64), is_copy, 1) for rows in embeddings]
        voiceprints = [
            torch.cat([old, normalize(new)]) for old, new in zip(self.voiceprints, means, strict=True)
        ]
        tags = torch.cat([self.tags, normalize(means[0] + self.emotion_shifts)[None]])
        return replace(self, voiceprints=voiceprints, tags=tags)

    @cached_property
    def _filters(self) -> list[Tensor]:
        # Ridge regression onto the roster discounts whatever a voice shares with its rivals.
        ridge = RIVAL_RIDGE * torch.eye(len(self.tags))
        discounted = self.voiceprints[: len(self.voiceprints) - self.plain]
        filters = [normalize(torch.linalg.solve(rows @ rows.T + ridge, rows)) for rows in discounted]
        return filters + self.voiceprints[len(discounted) :]


def _centres(rows: Tensor, speakers: Tensor, is_copy: Tensor, count: int) -> Tensor:
    """Each speaker's mean, in which the clips as recorded weigh as much as all their copies together."""
    recorded, _ = group_means(rows[~is_copy], speakers[~is_copy], count)
    copied, copies = group_means(rows[is_copy], speakers[is_copy], count)
    return torch.where(copies > 0, (recorded + copied) / 2, recorded)
