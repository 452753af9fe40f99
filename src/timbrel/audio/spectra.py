"""The default speaker system's frames: each 20 ms of sound as log energies at two resolutions.

A short window in mel bands shows the vocal tract. A long window in narrow bands shows the harmonics,
and the fine ripple that the speaker's place in the room leaves on every one of them.
"""

from typing import Literal, NamedTuple

import numpy as np

from timbrel.audio.cepstra import cosine_basis, mel, triangles

HOP = 320
NYQUIST = 8000
PRE_EMPHASIS = 0.97
POWER_FLOOR = 1e-12
DYNAMIC_RANGE = 1e-8
SHORT_CEPSTRA = 40
LEAST_SPEECH_CONTRAST = 4.0

Resolution = Literal["short", "long"]
Cepstra = dict[Resolution, np.ndarray]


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

_EMPHASIS = 1 + PRE_EMPHASIS**2 - 2 * PRE_EMPHASIS * np.cos(np.pi * CENTRES / NYQUIST)
WHITE = (_EMPHASIS * np.concatenate([part.filters().sum(0) for part in (SHORT, LONG)])).astype(np.float32)
"""The band energies of white noise, up to a factor."""


def energies(frames: np.ndarray) -> np.ndarray:
    """Log frames as energies at one overall level, so that gain is no cue, and without digital silence."""
    power = np.exp(frames, dtype=np.float32)
    total = power.sum(1)
    audible = total >= total.max() * DYNAMIC_RANGE
    return power[audible] / total[audible].mean()


def loudness(power: np.ndarray) -> float:
    """The waveform's mean power before pre-emphasis, up to a factor: for signal-to-noise ratios."""
    return float((power.mean(0) / WHITE)[COLUMNS["long"]].mean())


def cepstra(power: np.ndarray) -> Cepstra:
    """Of energies, with a floor under the bands that the recording leaves empty."""
    logs = np.log(power + np.float32(DYNAMIC_RANGE / len(CENTRES)))
    return {
        "short": logs[:, COLUMNS["short"]] @ cosine_basis(SHORT.bands, SHORT_CEPSTRA),
        "long": logs[:, COLUMNS["long"]] @ cosine_basis(LONG.bands, LONG.bands),
    }


def quality(power: np.ndarray) -> tuple[float, float, float]:
    """How good a chance a clip gives: the logs of its contrast, of its peaks' contrast, and of its length.

    Contrast is the energy of the loud frames over that of the quiet ones, in decibels. Noise lowers it.
    """
    levels = np.sort(power[:, COLUMNS["long"]].sum(1))
    quiet, middle, loud = 10 * np.log10(levels[(np.array([0.1, 0.5, 0.95]) * len(levels)).astype(int)])
    return np.log1p(loud - quiet), np.log1p(loud - middle), np.log(len(levels))


def could_be_speech(quality: np.ndarray) -> np.ndarray:
    """Speech rises and falls with its syllables; silence, hum and hiss do not."""
    return quality[..., 0] >= np.log1p(LEAST_SPEECH_CONTRAST)
