"""A long recording as pieces that are scored one at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from timbrel.audio.samples import SAMPLE_RATE

WINDOW_SECONDS = 15
"""Audio of two windows or more is scored window by window and averaged."""


def windows(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Consecutive windows of a stream; the last one takes the remainder, so none is a stub."""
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
