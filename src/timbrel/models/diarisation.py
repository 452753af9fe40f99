"""Telling voices apart without names.

An embedding is of unit length. Two groups of them are as alike as their pairs' mean cosine, which is the
product of their means. The cosine of the means would rise as the groups grew, until all were one voice.
"""

from dataclasses import dataclass, field

import numpy as np

SHORTEST_VOICE_SECONDS = 3
"""Less than this of a voice that half resembles a longer one is more likely that one."""


def changes_of_voice(embeddings: np.ndarray, same_voice: float, shortest: int) -> list[int]:
    """Where a new voice starts among consecutive `[steps, size]`, none lasting under `shortest` steps.

    Neighbours are joined in Ward's order, for as long as some pair is one voice or too short.
    """
    edges, sums = np.arange(len(embeddings) + 1), np.cumsum(np.pad(embeddings, ((1, 0), (0, 0))), 0)
    products = sums.astype(float) @ sums.T
    while len(edges) > 2:
        sizes = np.diff(edges)
        alike = np.diff(np.diff(products[np.ix_(edges, edges)], axis=0), axis=1) / np.outer(sizes, sizes)
        own, neighbours = alike.diagonal(), alike.diagonal(1)
        may_join = (neighbours > same_voice) | (np.minimum(sizes[:-1], sizes[1:]) < shortest)
        if not may_join.any():
            break
        added_variance = (own[:-1] + own[1:] - 2 * neighbours) / (1 / sizes[:-1] + 1 / sizes[1:])
        edges = np.delete(edges, 1 + np.where(may_join, added_variance, np.inf).argmin())
    return edges[1:-1].tolist()


@dataclass
class VoiceClusters:
    """Turns grouped by voice as they arrive. It keeps one embedding for each voice, and none for a turn."""

    same_voice: float
    _sums: list[np.ndarray] = field(default_factory=list)
    _seconds: list[float] = field(default_factory=list)
    _of_turn: list[int] = field(default_factory=list)

    def add(self, embedding: np.ndarray, seconds: float) -> None:
        alike = [embedding @ total / length for total, length in zip(self._sums, self._seconds, strict=True)]
        if not alike or max(alike) <= self.same_voice:
            self._sums.append(np.zeros_like(embedding))
            self._seconds.append(0)
            alike.append(np.inf)
        self._of_turn.append(voice := int(np.argmax(alike)))
        self._sums[voice] += embedding * seconds
        self._seconds[voice] += seconds

    def labels(self) -> list[int]:
        """Each turn's voice, numbered from 0 in the order of speaking.

        An early turn had little to be compared with, so each voice may now join a longer one, shortest first.
        """
        sums, seconds, owners = dict(enumerate(self._sums)), list(self._seconds), np.arange(len(self._sums))
        for voice in np.argsort(seconds, kind="stable").tolist():
            mean = sums[voice] / seconds[voice]
            alike = {other: mean @ total / seconds[other] for other, total in sums.items() if other != voice}
            needed = self.same_voice / (2 if seconds[voice] < SHORTEST_VOICE_SECONDS else 1)
            if alike and alike[nearest := max(alike, key=alike.__getitem__)] > needed:
                sums[nearest] = sums[nearest] + sums.pop(voice)
                seconds[nearest] += seconds[voice]
                owners[owners == voice] = nearest
        voices = owners[self._of_turn].tolist()
        numbers = {voice: number for number, voice in enumerate(dict.fromkeys(voices))}
        return [numbers[voice] for voice in voices]
