"""The default speaker system's frames: log band energies at two resolutions, every 20 ms.

A short window with mel bands shows the vocal tract. A long window with narrow bands shows the harmonics, and
the fine spectral ripple that depends on the speaker's position in the room.
"""

from typing import Literal, NamedTuple

import numpy as np

from timbrel.audio.cepstra import mel, triangles
from timbrel.audio.samples import SAMPLE_RATE

HOP = 320
NYQUIST = SAMPLE_RATE // 2
PRE_EMPHASIS = 0.97
POWER_FLOOR = 1e-12
DYNAMIC_RANGE = 1e-8
LEAST_SPEECH_CONTRAST = 4.0
TREBLE_HERTZ = 4400
QUALITY_MEASURES = 4

Resolution = Literal["short", "long"]


class Analysis(NamedTuple):
    window: int
    bands: int
    mel_spaced: bool

    @property
    def size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    @property
    def hertz(self) -> np.ndarray:
        return np.linspace(0, NYQUIST, self.size // 2 + 1)

    def filters(self) -> np.ndarray:
        """`[FFT bins, bands]`"""
        return triangles(mel(self.hertz) if self.mel_spaced else self.hertz, self.bands)


SHORT, LONG = Analysis(400, 64, mel_spaced=True), Analysis(1024, 384, mel_spaced=False)
COLUMNS: dict[Resolution, slice] = {"short": slice(SHORT.bands), "long": slice(SHORT.bands, None)}
CENTRES = np.concatenate([part.hertz @ part.filters() / part.filters().sum(0) for part in (SHORT, LONG)])
"""Each column's frequency in hertz."""


def energies(frames: np.ndarray) -> np.ndarray:
    """Convert log frames to energies, dropping digital silence and normalising the level to remove gain."""
    power = np.exp(frames, dtype=np.float32)
    total = power.sum(1)
    audible = total >= total.max() * DYNAMIC_RANGE
    return power[audible] / total[audible].mean()


def quality(power: np.ndarray) -> tuple[float, ...]:
    """A clip's quality measures: the logs of its contrast, peak contrast, length and treble share.

    Contrast is the level of the loud frames above the quiet ones, in decibels, and peak contrast is their
    level above the median frame. Noise lowers both. The treble share is the part of the energy that a
    telephone would remove.
    """
    levels = np.sort(power[:, COLUMNS["long"]].sum(1))
    quiet, middle, loud = 10 * np.log10(levels[(np.array([0.1, 0.5, 0.95]) * len(levels)).astype(int)])
    treble = power[:, CENTRES > TREBLE_HERTZ].sum() / power.sum()
    return np.log1p(loud - quiet), np.log1p(loud - middle), np.log(len(levels)), np.log(treble + 1e-5)


def could_be_speech(quality: np.ndarray) -> np.ndarray:
    """Whether a clip has the contrast of speech, whose level varies as silence, hum and hiss do not."""
    return quality[..., 0] >= np.log1p(LEAST_SPEECH_CONTRAST)
