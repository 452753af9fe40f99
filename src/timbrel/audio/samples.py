"""Decoded audio: mono float32 samples at one rate, where 1 is full scale."""

import numpy as np

from timbrel.support.errors import BadAudioError
from timbrel.support.traceable import overridable

SAMPLE_RATE = 16_000
MIN_SECONDS = 0.2
FULL_SCALE = 32767 / 32768  # openSMILE casts to 16 bits, where +1.0 wraps around
SILENCE = 2e-4  # peak to peak: a few steps of 16-bit dither


def cut(samples: np.ndarray, start: float, end: float) -> np.ndarray:
    """The segment between two times in seconds. NaN stands for the start or the end of the recording."""
    first, last = (None if np.isnan(time) else round(time * SAMPLE_RATE) for time in (start, end))
    return samples[first:last]


def at_least(samples: np.ndarray, length: int) -> np.ndarray:
    """Pad the samples with trailing zeros to at least `length`."""
    return np.pad(samples, (0, np.maximum(0, length - samples.size)))


@overridable
def framed(samples: np.ndarray, length: int, hop: int) -> np.ndarray:
    """`[frames, length]`, starting at every `hop`th sample."""
    return np.lib.stride_tricks.sliding_window_view(samples, length)[::hop]


def is_silent(samples: np.ndarray) -> bool:
    return not len(samples) or bool(np.ptp(samples) < SILENCE)


def require_length(samples: np.ndarray) -> None:
    if len(samples) < MIN_SECONDS * SAMPLE_RATE:
        seconds = len(samples) / SAMPLE_RATE
        raise BadAudioError(
            f"it is too short: {seconds:.3g} s. Use at least {MIN_SECONDS} s of speech.", "too short"
        )
