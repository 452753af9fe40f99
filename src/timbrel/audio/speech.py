"""Finding the speech in a recording, whatever its gain, its DC offset and the pauses around it."""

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

ONSET_PROBABILITY, SUSTAIN_PROBABILITY = 0.5, 0.2
FEWEST_ONSET_FRAMES = 10
"""A stretch is speech if all of it reaches the lower probability, and this many frames reach the higher."""
RETRY_BELOW_SHARE, SLOWED = 0.85, 1.4
"""The detector misses shouts because of their high pitch. So if the speech that it finds holds less than this
share of the energy, it runs again on the audio slowed down by this factor."""
LEAST_ENERGY_SHARE, HIGH_PROBABILITY, FEWEST_HIGH_FRAMES = 0.4, 0.9, 70
"""A few notes of music can be mistaken for speech. So the speech must either hold this share of the energy,
or reach the high probability in this many frames."""
REACH = 30
"""The frames searched on each side of the detected speech, because the detector is late on soft onsets."""
MARGIN = 10
"""The frames kept on each side of a loud frame."""
LOUD_WITHIN_DB = (15, 30)
"""A frame is always loud within the first distance of its stretch's level, and never beyond the second."""
ABOVE_FLOOR_DB = 6
"""Between those two distances, a frame is loud if it is this far above the noise floor."""

SHORTEST_WINDOW = 100
SENTENCE_PAUSE = 35
"""A gap of this many dropped frames ends a sentence. With its margins, it is over half a second long."""


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray
    """The whole recording without its DC offset, padded to whole frames."""
    power: np.ndarray
    """The mean power of each frame."""
    kept: np.ndarray
    """A mask of the speech frames. If no speech was `found`, it marks the loud frames, to give features."""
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
        """The boundaries of the windows, as sample positions in `joined`.

        The speech is cut between sentences, and a piece longer than `most_seconds` at its clearest pause.
        """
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
        """The mean of the function `of` over the windows, weighted by their lengths."""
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

    # The detector's frames are coarse and depend on where the file starts, so energy sets the exact edges.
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
    """The centred mean over an odd `length` of values, with the edges mirrored."""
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
    """A mask of the frames that the detector takes for speech.

    The recording is brought to a fixed level first, because the detector misses very quiet speech.
    """
    levelled = samples * (DETECTOR_LEVEL / np.sqrt(_loud_power(power))).astype(np.float32)

    def probabilities(slowed: float) -> np.ndarray:
        audio = slowed_down(levelled, slowed) if slowed != 1 else levelled
        places = arange(power.size) * FRAME * slowed / VAD_FRAME
        return speech_probabilities(audio).take(places.astype(int), mode="clip")

    def stretches(likelihood: np.ndarray) -> tuple[np.ndarray, float]:
        """The speech, and its share of the recording's energy."""
        likely = likelihood >= SUSTAIN_PROBABILITY
        detected = likely & (_run_totals(likelihood >= ONSET_PROBABILITY, likely) >= FEWEST_ONSET_FRAMES)
        return detected, (power * widened(detected, MARGIN)).sum() / power.sum()

    plain = probabilities(1)
    likelihood = branch(
        stretches(plain)[1] < RETRY_BELOW_SHARE,
        lambda: np.maximum(plain, probabilities(SLOWED)),
        lambda: plain,
    )
    detected, share = stretches(likelihood)
    return detected & (
        (share >= LEAST_ENERGY_SHARE) | ((likelihood >= HIGH_PROBABILITY).sum() >= FEWEST_HIGH_FRAMES)
    )


def _run_totals(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each frame, the sum of `values` over the stretch around it in which `mask` does not change."""
    stretch = np.diff(mask, prepend=mask[:1]).cumsum()
    return np.bincount(stretch, values)[stretch]


def _loud_power(power: np.ndarray, total: Callable[[np.ndarray], np.ndarray] = np.sum) -> np.ndarray:
    """The mean power with frames weighted by their amplitude, so that long pauses hardly change it."""
    weights = np.sqrt(power)
    return total(power * weights) / total(weights)


def _ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
