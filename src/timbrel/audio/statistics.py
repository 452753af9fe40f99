"""Statistics that summarise contours over time, whatever their length."""

import numpy as np
import scipy.fft

from timbrel.audio.cepstra import power_spectrum
from timbrel.audio.descriptors import HOP
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.support.traceable import arange, overridable

FRAMES_PER_SECOND = SAMPLE_RATE // HOP
PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
ROUNDING = 1e-4
LEVELS = (0.25, 0.5, 0.75)
MODULATION_BANDS = ((0.5, 2), (2, 4), (4, 8), (8, 20))
"""Modulation frequencies in hertz: roughly the rates of phrases, words, syllables and phones."""

NAMES = (
    *(f"percentile {percent}" for percent in PERCENTILES),
    *(
        "quartile range",
        "range",
        "mean",
        "deviation",
        "skewness",
        "kurtosis",
        "slope",
        "curvature",
        "residual",
    ),
    *(
        "rise time",
        "rising slope",
        "falling slope",
        "peak rate",
        "peak height",
        "weighted mean",
        "weighted deviation",
    ),
    *(f"time above {level}" for level in LEVELS),
    *(f"modulation {low}-{high}" for low, high in MODULATION_BANDS),
)


def statistics(contours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Summarise `[contours, frames]`, of three frames or more, as `[NAMES, contours]`.

    `weights` has a value for each frame, and is used for the weighted mean and deviation.
    """
    count, tiny = contours.shape[1], np.float32(1e-9)
    ordered = np.sort(contours)
    percentiles = ordered[:, np.round(np.array(PERCENTILES) / 100 * (count - 1)).astype(int)].T
    lowest, span = percentiles[0], percentiles[-1] - percentiles[0]
    mean = contours.mean(1)
    centred = contours - mean[:, None]
    squares = centred**2
    variance = squares.mean(1)
    deviation = np.sqrt(variance)
    standard = centred / (deviation[:, None] + tiny)
    standard_squares = standard**2

    # Time runs from -1 to 1, so that a trend is the same in a slow utterance as in a quick one.
    time = (arange(count) * (2 / (count - 1)) - 1).astype(np.float32)
    shapes = np.stack([time, time**2 - np.mean(time**2)])
    trends = shapes @ centred.T / np.square(shapes).sum(1, keepdims=True)
    explained = np.square(shapes).mean(1) @ trends**2

    steps = np.diff(contours)
    # Several descriptors are constant for stretches, in which rounding errors must not count as rises.
    least = np.float32(ROUNDING) * np.abs(ordered[:, [0, -1]]).max(1, keepdims=True)
    rising = steps > least
    rises, ascent = np.count_nonzero(rising, 1), np.maximum(steps, 0).sum(1)
    peaks = rising[:, :-1] & ~rising[:, 1:] & (centred[:, 1:-1] > least)
    peak_count = np.count_nonzero(peaks, 1)
    shares = (weights / weights.sum()).astype(np.float32)
    weighted = centred @ shares

    size = fast_size(np.maximum(count, 2 * FRAMES_PER_SECOND))
    hertz = arange(size // 2 + 1) * (1 / (size * (1 / FRAMES_PER_SECOND)))
    bands = np.stack([(low <= hertz) & (hertz < high) for low, high in MODULATION_BANDS], dtype=np.float32)
    modulation = bands @ power_spectrum(standard, size).T * (2 / size / count)

    return np.vstack(
        [
            percentiles,
            percentiles[PERCENTILES.index(75)] - percentiles[PERCENTILES.index(25)],
            span,
            mean,
            deviation,
            (standard_squares * standard).mean(1),
            np.log1p(np.square(standard_squares).mean(1)),
            trends,
            np.sqrt((variance - explained).clip(min=0)),
            rises / (count - 1),
            ascent / rises.clip(min=1),
            (ascent - steps.sum(1)) / (count - 1 - rises).clip(min=1),
            peak_count * (FRAMES_PER_SECOND / count),
            (centred[:, 1:-1] * peaks).sum(1) / peak_count.clip(min=1),
            mean + weighted,
            np.sqrt((squares @ shares - weighted**2).clip(min=0)),
            *(
                np.count_nonzero(contours > (lowest + level * span)[:, None] + least, 1) / count
                for level in LEVELS
            ),
            np.sqrt(modulation),
        ],
        dtype=np.float32,
    )


@overridable
def fast_size(least: int) -> int:
    """The smallest fast FFT size that is at least `least`."""
    return scipy.fft.next_fast_len(least, real=True)


def correlations(contours: np.ndarray, leading: list[int]) -> np.ndarray:
    """`[leading, contours]`: Pearson's r between the `leading` rows of `[contours, frames]` and all rows.

    It is 0 for a constant contour.
    """
    centred = contours - contours.mean(1, keepdims=True)
    standard = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-6))
    # A contour's r with itself varies only by rounding, which scaling the features would magnify.
    itself = arange(contours.shape[0]) == np.array(leading)[:, None]
    return np.where(itself, 1, standard[leading] @ standard.T)
