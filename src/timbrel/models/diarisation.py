"""Telling voices apart without names. An embedding is of unit length, and two are alike by their cosine."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

SHORTEST_VOICE_SECONDS = 3
"""Less than this of a voice that half resembles a longer one is more likely that one."""


def changes_of_voice(embeddings: np.ndarray, same_voice: float, shortest: int) -> list[int]:
    """Where a new voice starts among consecutive `[steps, size]`, none lasting under `shortest` steps.

    Neighbours are joined, the most alike first, for as long as some pair is one voice or too short.
    """
    starts, sums = list(range(len(embeddings))), list(embeddings)
    alike = [_cosine(*pair) for pair in pairwise(sums)]
    while alike:
        is_short = np.diff([*starts, len(embeddings)]) < shortest
        may_join = (np.array(alike) > same_voice) | is_short[:-1] | is_short[1:]
        if not may_join.any():
            break
        left = int(np.where(may_join, alike, -np.inf).argmax())
        sums[left] = sums[left] + sums.pop(left + 1)
        del starts[left + 1], alike[left]
        for pair in range(max(left - 1, 0), min(left + 1, len(alike))):
            alike[pair] = _cosine(sums[pair], sums[pair + 1])
    return starts[1:]


@dataclass
class VoiceClusters:
    """Turns grouped by voice as they arrive. It keeps one embedding for each voice, and none for a turn."""

    same_voice: float
    _sums: list[np.ndarray] = field(default_factory=list)
    _seconds: list[float] = field(default_factory=list)
    _of_turn: list[int] = field(default_factory=list)

    def add(self, embedding: np.ndarray, seconds: float) -> None:
        alike = [_cosine(embedding, total) for total in self._sums]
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
            alike = {other: _cosine(sums[voice], total) for other, total in sums.items() if other != voice}
            needed = self.same_voice / (2 if seconds[voice] < SHORTEST_VOICE_SECONDS else 1)
            if alike and alike[nearest := max(alike, key=alike.__getitem__)] > needed:
                sums[nearest] = sums[nearest] + sums.pop(voice)
                seconds[nearest] += seconds[voice]
                owners[owners == voice] = nearest
        voices = owners[self._of_turn].tolist()
        numbers = {voice: number for number, voice in enumerate(dict.fromkeys(voices))}
        return [numbers[voice] for voice in voices]


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-12))
