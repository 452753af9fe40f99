"""Low-level descriptors of a voice's spectrum, loudness, pitch and quality, for a frame every 10 ms."""

from functools import cache

import numpy as np
import scipy.fft

from timbrel.audio.cepstra import cosine_basis, inverse_spectrum, mel, power_spectrum, triangles
from timbrel.audio.samples import SAMPLE_RATE, framed
from timbrel.support.traceable import arange, branch

HOP = 160
WINDOW, SIZE = 400, 512
HERTZ = scipy.fft.rfftfreq(SIZE, 1 / SAMPLE_RATE).astype(np.float32)
BANDS, CEPSTRA = 26, 14
LOUDNESS_POWER = 0.33
FLOOR = 1e-3
"""The spectral floor, as a share of the clip's mean power in a bin.

Anything weaker says more about the recording than about the voice.
"""
ROLL_OFFS = (0.25, 0.5, 0.75, 0.9)
RANGES = ((50, 250), (250, 650), (650, 1000), (1000, 2000), (2000, 4000), (4000, 8000))

PITCH_WINDOW, PITCH_SIZE = 720, 1024
PITCH_RANGE = (60, 600)
PITCH_RATE = 8000
"""The sample rate of the autocorrelation, which is computed from the lower half of the spectrum."""
OCTAVE_COST = 0.06
VOICED = 0.5
LOWEST_NOTE = 27.5
PITCH_BIN = SAMPLE_RATE / PITCH_SIZE
NARROW_BINS = round(PITCH_RATE / 2 / PITCH_BIN) + 1
SHORTEST_PERIOD, LONGEST_PERIOD = PITCH_RATE // PITCH_RANGE[1], PITCH_RATE // PITCH_RANGE[0]
HARMONICS = 6
PEAKINESS_RANGES = ((50, 500), (500, 1000), (1000, 2000), (2000, 4000))
FORMANT_RANGES = ((200, 1000), (900, 2500), (2200, 3600))

NAMES = (
    *(f"band {number}" for number in range(BANDS)),
    *(f"cepstrum {number}" for number in range(1, CEPSTRA + 1)),
    *("loudness", "rms", "log energy", "centroid", "spread", "entropy", "flux", "zero crossings"),
    *(f"roll-off {share}" for share in ROLL_OFFS),
    *(f"share {low}-{high}" for low, high in RANGES),
    *("pitch", "relative pitch", "voicing", "harmonicity", "jitter", "shimmer"),
    *(f"harmonic {number}" for number in range(1, HARMONICS + 1)),
    *("harmonic 1 over 2", "harmonic 2 over 4", "cepstral peak"),
    *(f"peakiness {low}-{high}" for low, high in PEAKINESS_RANGES),
    *(f"formant region {number}" for number in range(1, len(FORMANT_RANGES) + 1)),
)


def descriptors(samples: np.ndarray) -> np.ndarray:
    """`[frames, NAMES]`. Frequencies are in hertz, and pitch in semitones above `LOWEST_NOTE`."""
    frames = _frames(samples, WINDOW)
    power = power_spectrum(frames * _window(WINDOW), SIZE) / np.float32(WINDOW)
    power += FLOOR * power.mean() + np.float32(1e-20)
    energy = power.sum(1)
    shares, bands = power / energy[:, None], power @ _mel_filters()
    logs = np.log(bands)
    loudness = np.exp(LOUDNESS_POWER * logs)
    centroid, cumulative = shares @ HERTZ, shares.cumsum(1)
    rms = np.sqrt(energy)
    narrow = _narrow_spectrum(_frames(samples, PITCH_WINDOW))
    voice = _voice(narrow, rms)
    columns = [
        loudness.sum(1),
        rms,
        np.log(energy),
        centroid,
        np.sqrt((shares @ HERTZ**2 - centroid**2).clip(min=0)),
        -(shares * np.log(shares)).sum(1),
        np.linalg.norm(np.diff(loudness, axis=0, prepend=loudness[:1]), axis=1),
        np.count_nonzero(np.diff(frames > 0), 1) * (SAMPLE_RATE / WINDOW),
        *(np.take_along_axis(HERTZ, (cumulative > share).argmax(1), 0) for share in ROLL_OFFS),
        *np.log(shares @ _range_filters()).T,
        *voice,
        *_harmonics(narrow, pitch=voice[0]),
    ]
    cepstra = logs @ cosine_basis(BANDS, CEPSTRA + 1)[:, 1:]
    return np.hstack([loudness, cepstra, np.stack(columns, 1)], dtype=np.float32)


def _voice(narrow: np.ndarray, rms: np.ndarray) -> list[np.ndarray]:
    """Pitch and voice quality, from the autocorrelation as in Boersma (1993)."""
    period, strength = _periods(narrow)
    periodic = (strength > VOICED) & (rms > 0.03 * rms.max())
    found, times = 12 * np.log2(PITCH_RATE / period / LOWEST_NOTE), arange(period.size)

    def without_octave_errors() -> np.ndarray:
        """Drop frames nearly an octave from the median pitch, which are more often errors than leaps."""
        return periodic & (np.abs(found - np.quantile(found[periodic], 0.5, method="nearest")) < 11)

    def contour() -> np.ndarray:
        return np.median(_neighbours(np.interp(times, times[voiced], found[voiced]), 2), 0)

    voiced = branch(periodic.any(), without_octave_errors, lambda: periodic)
    pitch = branch(voiced.any(), contour, lambda: np.zeros_like(found))

    def perturbation(values: np.ndarray) -> np.ndarray:
        around = _neighbours(values, 1)
        return np.abs(values - around.mean(0)).clip(max=0.2) * _neighbours(voiced, 1).all(0)

    harmonicity = 10 * np.log10(strength / (1 - strength))
    relative = pitch - np.median(pitch)
    return [
        pitch,
        relative,
        strength,
        harmonicity * voiced,
        perturbation(np.log(period)),
        perturbation(np.log(rms)),
    ]


def _periods(narrow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's most likely period, in samples at `PITCH_RATE`, and its periodicity from 0 to 1."""
    correlation = _autocorrelation(narrow) / _window_autocorrelation()
    before, at, after = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    lags = np.arange(SHORTEST_PERIOD, LONGEST_PERIOD + 1)
    # A short period falls between lags, so each peak is refined by parabolic interpolation.
    slope = (after - before) / 2
    shifts = (slope / (2 * at - before - after).clip(min=1e-6)).clip(-0.5, 0.5)
    heights = (at + slope * shifts / 2).clip(0.01, 0.999)
    merit = np.where((at > before) & (at >= after), heights, -1) - OCTAVE_COST * np.log2(
        lags, dtype=np.float32
    )
    best = merit.argmax(1)
    shift, height = (np.take_along_axis(values, best[:, None], 1)[:, 0] for values in (shifts, heights))
    return SHORTEST_PERIOD + best + shift, height


def _harmonics(narrow: np.ndarray, pitch: np.ndarray) -> list[np.ndarray]:
    """Descriptors of breathy or pressed phonation, and of the formants.

    They are the levels of the first harmonics, H1-H2 and H2-H4, the prominence of the cepstral peak and of
    the spectral peaks, and the spectral centroid of each formant region.
    """
    power = narrow + (FLOOR * narrow.mean() + np.float32(1e-20))
    logs, bins = np.log(power), np.arange(NARROW_BINS, dtype=np.float32)
    fundamental = LOWEST_NOTE * 2 ** (pitch / 12) / PITCH_BIN
    places = np.rint(np.outer(fundamental, np.arange(1, HARMONICS + 1))).astype(int).clip(1, len(bins) - 2)
    peaks = np.stack([np.take_along_axis(logs, places + step, 1) for step in (-1, 0, 1)]).max(0).T
    cepstrum = inverse_spectrum(logs)[:, SHORTEST_PERIOD : LONGEST_PERIOD + 1]
    peaky, formants = (
        [slice(round(low / PITCH_BIN), round(high / PITCH_BIN)) for low, high in ranges]
        for ranges in (PEAKINESS_RANGES, FORMANT_RANGES)
    )
    return [
        *(peaks - np.log(power.sum(1))),
        peaks[0] - peaks[1],
        peaks[1] - peaks[3],
        cepstrum.max(1) - np.abs(cepstrum).mean(1),
        *(logs[:, part].max(1) - logs[:, part].mean(1) for part in peaky),
        *(PITCH_BIN * (power[:, part] @ bins[part]) / power[:, part].sum(1) for part in formants),
    ]


def _narrow_spectrum(frames: np.ndarray) -> np.ndarray:
    """The power spectrum up to half of `PITCH_RATE`, in bins fine enough to resolve the harmonics."""
    return power_spectrum(frames * _window(PITCH_WINDOW), PITCH_SIZE)[:, :NARROW_BINS]


def _autocorrelation(narrow: np.ndarray) -> np.ndarray:
    """The normalised autocorrelation at the lags of all possible periods, and one more at each end."""
    correlation = inverse_spectrum(narrow)
    return correlation[:, SHORTEST_PERIOD - 1 : LONGEST_PERIOD + 2] / (correlation[:, :1] + np.float32(1e-20))


@cache
def _window_autocorrelation() -> np.ndarray:
    return _autocorrelation(_narrow_spectrum(np.ones((1, PITCH_WINDOW), np.float32)))


def _frames(samples: np.ndarray, length: int) -> np.ndarray:
    """Frames of `length` samples, centred on every `HOP`th sample."""
    return framed(np.pad(samples.astype(np.float32), length // 2), length, HOP)


def _neighbours(values: np.ndarray, reach: int) -> np.ndarray:
    """`[2 x reach + 1, frames]`: the values around each frame, with the edge frames repeated."""
    return values.take(arange(values.size) + np.arange(-reach, reach + 1)[:, None], mode="clip")


@cache
def _window(length: int) -> np.ndarray:
    return np.hanning(length).astype(np.float32)


@cache
def _mel_filters() -> np.ndarray:
    return triangles(mel(HERTZ), BANDS)


@cache
def _range_filters() -> np.ndarray:
    return np.array([(low <= HERTZ) & (high > HERTZ) for low, high in RANGES], np.float32).T
