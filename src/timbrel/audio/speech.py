"""Finding the speech in a recording, whatever its gain, its offset and the pauses around it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from timbrel.audio.samples import SAMPLE_RATE, is_silent
from timbrel.audio.vad import VAD_FRAME, speech_probabilities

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
    found: bool

    @property
    def seconds(self) -> float:
        return self.found * float(self.kept.sum()) / FRAMES_PER_SECOND

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.power[self.kept].mean()))

    def joined(self) -> np.ndarray:
        """The speech without its pauses."""
        return self.samples.reshape(-1, FRAME)[self.kept].ravel()

    def windows(self, most_seconds: float) -> list[np.ndarray]:
        """`joined`, cut between sentences and then, while a piece is too long, at its clearest pause."""
        places, joined = np.flatnonzero(self.kept), self.joined()
        left_out = np.diff(places, prepend=places[0]) - 1
        quietness = -np.log(
            moving_average(self.power, 2 * MARGIN + 1)[places].clip(min=0) / self.rms**2 + 1e-6
        )
        clarity = np.where(left_out > 0, 100 + left_out, quietness)

        def cuts(first: int, last: int) -> list[int]:
            if last - first < 2 * SHORTEST_WINDOW + 1:
                return []
            best = (
                first
                + SHORTEST_WINDOW
                + int(clarity[first + SHORTEST_WINDOW : last - SHORTEST_WINDOW].argmax())
            )
            if left_out[best] < SENTENCE_PAUSE and last - first <= most_seconds * FRAMES_PER_SECOND:
                return []
            return [*cuts(first, best), best, *cuts(best, last)]

        edges = [0, *cuts(0, len(places)), len(places)]
        return [joined[first * FRAME : last * FRAME] for first, last in pairwise(edges)]


def find_speech(samples: np.ndarray) -> Speech:
    centred = without_offset(samples)
    centred = np.pad(centred, (0, -len(centred) % FRAME))
    power = np.square(centred.reshape(-1, FRAME)).mean(1, np.float64) + 1e-20
    detected = np.zeros(len(power), bool) if is_silent(samples) else _detected(centred, power)
    searched = widened(detected, REACH) if detected.any() else np.ones(len(power), bool)

    # The detector's frames are coarse and move with the start of the file, so loudness sets the edges.
    smooth, loud = moving_average(power, 3).clip(min=power.min()), np.zeros(len(power), bool)
    above_floor = np.quantile(smooth, 0.05) * _ratio(ABOVE_FLOOR_DB)
    for first, last in runs(searched):
        highest, lowest = (_loud_power(smooth[first:last]) / _ratio(within) for within in LOUD_WITHIN_DB)
        loud[first:last] = smooth[first:last] >= np.clip(above_floor, lowest, highest)
    return Speech(centred, power, widened(loud, MARGIN), bool(detected.any()))


def without_offset(samples: np.ndarray) -> np.ndarray:
    drift = moving_average(moving_average(samples, OFFSET_SAMPLES + 1), OFFSET_SAMPLES + 1)
    return (samples - drift).astype(np.float32)


def moving_average(values: np.ndarray, length: int) -> np.ndarray:
    """Over an odd `length`, with the edges mirrored."""
    return uniform_filter1d(values, length, output=np.float64)


def widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return maximum_filter1d(mask, 2 * reach + 1)


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and end of each stretch that is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _detected(samples: np.ndarray, power: np.ndarray) -> np.ndarray:
    """By frame. The detector hears every recording at one level, since it misses very quiet speech."""
    levelled = samples * np.float32(DETECTOR_LEVEL / np.sqrt(_loud_power(power)))

    def probabilities(slowed: float) -> np.ndarray:
        heard = soxr.resample(levelled, SAMPLE_RATE, SAMPLE_RATE * slowed, "LQ") if slowed != 1 else levelled
        places = np.arange(len(power)) * FRAME * slowed / VAD_FRAME
        return speech_probabilities(heard).take(places.astype(int), mode="clip")

    def stretches(likelihood: np.ndarray) -> tuple[np.ndarray, float]:
        """The speech, and its share of the recording's energy."""
        detected = likelihood >= LIKELY
        for first, last in runs(detected):
            detected[first:last] = (likelihood[first:last] >= SURE).sum() >= FEWEST_SURE_FRAMES
        return detected, power[widened(detected, MARGIN)].sum() / power.sum()

    detected, share = stretches(likelihood := probabilities(1))
    if share < NEARLY_ALL:
        detected, share = stretches(likelihood := np.maximum(likelihood, probabilities(SLOWED)))
    return detected & (share >= LEAST_SHARE or (likelihood >= CERTAIN).sum() >= FEWEST_CERTAIN_FRAMES)


def _loud_power(power: np.ndarray) -> float:
    """The mean power with loud frames weighted up, so that no amount of quiet changes it."""
    return float(np.average(power, weights=np.sqrt(power)))


def _ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
