"""A few measures of how a clip was recorded, and whether they lie far outside a model's training audio."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.fft

from timbrel.audio.samples import SAMPLE_RATE, is_silent
from timbrel.audio.speech import Speech
from timbrel.support.errors import Wording

SIZE = 256
BAND_RANGE_DB = 62
"""The bandwidth ends at the highest frequency whose power is within this many decibels of the peak.

The weakest frequencies of speech are within this range, and those that a channel has removed are not.
"""
NEAR_PEAK = 0.97
TAIL = 0.02
"""The share of training clips at each extreme that a `Profile` leaves out."""

NO_SPEECH: Wording = "No speech was found: it may be music or noise."
SILENT: Wording = "It is silent."
LITTLE_SPEECH: Wording = "It holds far less speech than the training clips."
NARROW_BAND: Wording = "Its bandwidth is narrower than the training audio's, as in a telephone call."
CLIPPED: Wording = "It is heavily clipped."
NOISY: Wording = "It is far noisier than the training audio."
OTHER_LEVEL: Wording = "Its level is far from the training audio's, and this model depends on level."


class Measures(NamedTuple):
    sound_seconds: float
    """The clip's length, or 0 if it is silent."""
    speech_seconds: float
    highest_hertz: float
    clipped_share: float
    contrast_db: float
    """The level of the speech above the quietest frames, which estimates the signal-to-noise ratio."""
    level_db: float


def measure(samples: np.ndarray, speech: Speech) -> Measures:
    spoken = np.pad(speech.joined(), (0, SIZE))
    frames = spoken[: len(spoken) // SIZE * SIZE].reshape(-1, SIZE) * np.hanning(SIZE).astype(np.float32)
    spectrum = np.square(np.abs(scipy.fft.rfft(frames))).mean(0)
    highest = np.flatnonzero(spectrum >= spectrum.max() * 10 ** (-BAND_RANGE_DB / 10))[-1]
    # Clipping is measured against the clip's own extremes, because it may have been attenuated afterwards.
    middle, reach = (samples.max() + samples.min()) / 2, np.ptp(samples) / 2
    clipped = np.count_nonzero(np.abs(samples - middle) > NEAR_PEAK * reach) / len(spoken)
    return Measures(
        0 if is_silent(samples) else len(samples) / SAMPLE_RATE,
        speech.seconds,
        highest * SAMPLE_RATE / SIZE,
        min(clipped, 1),
        10 * np.log10(speech.rms**2 / np.quantile(speech.power, 0.05)),
        20 * np.log10(speech.rms),
    )


def combined(parts: list[Measures]) -> Measures:
    """The measures of a long recording, from those of its windows."""
    values = np.array(parts)
    sound, speech = values[:, :2].sum(0)
    return Measures(sound, speech, *np.average(values[:, 2:], 0, values[:, 1] if speech else None))


@dataclass(frozen=True)
class Profile:
    """The range of each measure over a model's training clips, without the most extreme few."""

    least_speech_seconds: float
    lowest_band_hertz: float
    most_clipped_share: float
    least_contrast_db: float
    level_range_db: list[float]

    @classmethod
    def of(cls, measures: np.ndarray) -> Self:
        """Build a profile from an array with a row of `Measures` for each training clip."""
        low, high = (
            Measures(*np.quantile(measures, share, 0).astype(float).round(4).tolist())
            for share in (TAIL, 1 - TAIL)
        )
        levels = [low.level_db, high.level_db]
        return cls(low.speech_seconds, low.highest_hertz, high.clipped_share, low.contrast_db, levels)

    def edges(self, depends_on_level: bool) -> dict[str, tuple[float, float]]:
        """For each field of `Measures`, the range of the training clips without a `TAIL` at each end."""
        quietest, loudest = self.level_range_db
        return {
            "speech_seconds": (self.least_speech_seconds, np.inf),
            "highest_hertz": (self.lowest_band_hertz, np.inf),
            "clipped_share": (-np.inf, self.most_clipped_share),
            "contrast_db": (self.least_contrast_db, np.inf),
        } | ({"level_db": (quietest, loudest)} if depends_on_level else {})

    def warnings(self, clip: Measures, depends_on_level: bool) -> list[str]:
        """A sentence for each measure on which `clip` is far outside the training range."""
        quietest, loudest = self.level_range_db
        checks = {
            LITTLE_SPEECH: clip.speech_seconds < min(0.7 * self.least_speech_seconds, 1.5),
            NARROW_BAND: clip.highest_hertz < 0.8 * self.lowest_band_hertz,
            CLIPPED: clip.clipped_share > max(3 * self.most_clipped_share, 0.01),
            NOISY: clip.contrast_db < min(self.least_contrast_db - 6, 12),
            OTHER_LEVEL: depends_on_level and not quietest - 10 < clip.level_db < loudest + 10,
        }
        return [sentence for sentence, applies in checks.items() if applies]
