"""Cutting a long recording into windows that are scored one at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from timbrel.audio.samples import SAMPLE_RATE

WINDOW_SECONDS = 15
"""A recording of at least two windows is scored window by window, and the scores are averaged."""


def windows(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Consecutive windows of a stream. The last one includes the remainder, so that it is not too short."""
    length = WINDOW_SECONDS * SAMPLE_RATE
    held, size = [np.zeros(0, np.float32)], 0
    for block in blocks:
        held.append(block)
        size += len(block)
        while size >= 2 * length:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            yield joined[:length]
            held, size = [joined[length:]], size - length
    yield np.concatenate(held)
