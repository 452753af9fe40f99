"""Finding the speech in a recording, whatever its gain, its offset and the pauses around it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from timbrel.audio.samples import SAMPLE_RATE, SILENCE
from timbrel.audio.vad import VAD_FRAME, speech_probabilities
from timbrel.support.traceable import arange, branch, overridable, repeat, stacked

FRAME = 160
FRAMES_PER_SECOND = SAMPLE_RATE // FRAME
LEVEL = 0.05
"""The RMS that speech is brought to: 26 dB below full scale, which leaves room for its peaks."""
DETECTOR_LEVEL = 0.1
OFFSET_SAMPLES = 400
"""Two moving averages of this length keep what lies below about 20 Hz."""

SURE, LIKELY = 0.5, 0.2
"""A stretch of speech is likely throughout, and sure somewhere."""
FEWEST_SURE_FRAMES = 10
NEARLY_ALL, SLOWED = 0.85, 1.4
"""The detector misses shouts for their pitch. Where it leaves much energy out, it hears the sound slowed."""
LEAST_SHARE, CERTAIN, FEWEST_CERTAIN_FRAMES = 0.4, 0.9, 70
"""A few notes of music can pass for speech, so speech must hold much of the energy or be certain for long."""
REACH = 30
"""Frames either side of what the detector finds, since it is late to soft onsets."""
MARGIN = 10
"""Frames kept either side of each loud one."""
LOUD_WITHIN_DB = (15, 30)
"""Below a stretch's own level: a frame within the first is always loud, and one beyond the second never."""
ABOVE_FLOOR_DB = 6

SHORTEST_WINDOW = 100
SENTENCE_PAUSE = 35
"""Frames left out between two stretches, which with their margins are a pause of over half a second."""


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray
    """The whole recording without its offset, in whole frames."""
    power: np.ndarray
    """Of each frame."""
    kept: np.ndarray
    """Which frames are speech. Where none is `found`, the loud ones, so that features can still be made."""
    found: np.bool_

    @property
    def seconds(self) -> np.float64:
        return self.found * self.kept.sum() / FRAMES_PER_SECOND

    @property
    def rms(self) -> np.float64:
        return np.sqrt(self.power[self.kept].mean())

    def joined(self) -> np.ndarray:
        """The speech without its pauses."""
        return self.samples.reshape(-1, FRAME)[self.kept].ravel()

    def window_edges(self, most_seconds: float) -> np.ndarray:
        """Cuts in `joined`: between sentences, and then at the clearest pause of any piece too long."""
        places = np.flatnonzero(self.kept)
        left_out = np.diff(places, prepend=places[:1]) - 1
        quietness = -np.log(
            moving_average(self.power, 2 * MARGIN + 1)[places].clip(min=0) / self.rms**2 + 1e-6
        )
        clarity = np.where(left_out > 0, 100 + left_out, quietness)

        def best_cut(first: int, last: int) -> np.ndarray:
            best = (
                first + SHORTEST_WINDOW + clarity[first + SHORTEST_WINDOW : last - SHORTEST_WINDOW].argmax()
            )
            needed = (left_out[best] >= SENTENCE_PAUSE) | (last - first > most_seconds * FRAMES_PER_SECOND)
            return np.where(needed, best, last)

        def cut_or_pass(edges: np.ndarray, piece: int) -> tuple[np.ndarray, int]:
            first, last = edges[piece], edges[piece + 1]
            cut = branch(last - first > 2 * SHORTEST_WINDOW, lambda: best_cut(first, last), lambda: last)
            return np.unique(np.append(edges, cut)), piece + (cut == last)

        edges, _ = repeat(
            lambda edges, piece: piece < edges.size - 1, cut_or_pass, np.append(0, places.size), 0
        )
        return edges * FRAME

    def mean_over_windows(self, most_seconds: float, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Of a function of each window's samples, weighted by their number."""
        edges, joined = self.window_edges(most_seconds), self.joined()
        values = stacked(edges.size - 1, lambda piece: of(joined[edges[piece] : edges[piece + 1]]))
        return np.average(values, 0, np.diff(edges)).astype(np.float32)


@overridable
def find_speech(samples: np.ndarray) -> Speech:
    centred = without_offset(samples)
    centred = np.pad(centred, (0, -centred.size % FRAME))
    power = np.square(centred.reshape(-1, FRAME)).mean(1, np.float64) + 1e-20
    detected = branch(
        np.ptp(samples) < SILENCE, lambda: np.zeros_like(power, bool), lambda: _detected(centred, power)
    )
    searched = widened(detected, REACH) | ~detected.any()

    # The detector's frames are coarse and move with the start of the file, so loudness sets the edges.
    smooth = moving_average(power, 3).clip(min=power.min())
    above_floor = np.quantile(smooth, 0.05) * _ratio(ABOVE_FLOOR_DB)
    level = _loud_power(smooth, lambda values: _run_totals(values, searched))
    highest, lowest = (level / _ratio(within) for within in LOUD_WITHIN_DB)
    loud = searched & (smooth >= np.clip(above_floor, lowest, highest))
    return Speech(centred, power, widened(loud, MARGIN), detected.any())


def without_offset(samples: np.ndarray) -> np.ndarray:
    drift = moving_average(moving_average(samples, OFFSET_SAMPLES + 1), OFFSET_SAMPLES + 1)
    return (samples - drift).astype(np.float32)


@overridable
def moving_average(values: np.ndarray, length: int) -> np.ndarray:
    """Over an odd `length`, with the edges mirrored."""
    return uniform_filter1d(values, length, output=np.float64)


@overridable
def widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return maximum_filter1d(mask, 2 * reach + 1)


@overridable
def slowed_down(samples: np.ndarray, factor: float) -> np.ndarray:
    return soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * factor, "LQ")


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and end of each stretch that is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _detected(samples: np.ndarray, power: np.ndarray) -> np.ndarray:
    """By frame. The detector hears every recording at one level, since it misses very quiet speech."""
    levelled = samples * (DETECTOR_LEVEL / np.sqrt(_loud_power(power))).astype(np.float32)

    def probabilities(slowed: float) -> np.ndarray:
        heard = slowed_down(levelled, slowed) if slowed != 1 else levelled
        places = arange(power.size) * FRAME * slowed / VAD_FRAME
        return speech_probabilities(heard).take(places.astype(int), mode="clip")

    def stretches(likelihood: np.ndarray) -> tuple[np.ndarray, float]:
        """The speech, and its share of the recording's energy."""
        likely = likelihood >= LIKELY
        detected = likely & (_run_totals(likelihood >= SURE, likely) >= FEWEST_SURE_FRAMES)
        return detected, (power * widened(detected, MARGIN)).sum() / power.sum()

    plain = probabilities(1)
    likelihood = branch(
        stretches(plain)[1] < NEARLY_ALL, lambda: np.maximum(plain, probabilities(SLOWED)), lambda: plain
    )
    detected, share = stretches(likelihood)
    return detected & ((share >= LEAST_SHARE) | ((likelihood >= CERTAIN).sum() >= FEWEST_CERTAIN_FRAMES))


def _run_totals(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each frame, the sum of `values` over the stretch around it in which `mask` does not change."""
    stretch = np.diff(mask, prepend=mask[:1]).cumsum()
    return np.bincount(stretch, values)[stretch]


def _loud_power(power: np.ndarray, total: Callable[[np.ndarray], np.ndarray] = np.sum) -> np.ndarray:
    """The mean power with loud frames weighted up, so that no amount of quiet changes it."""
    weights = np.sqrt(power)
    return total(power * weights) / total(weights)


def _ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
