"""Power spectra, mel filters, cepstra and deltas. Every array has one frame in each row."""

from functools import cache

import numpy as np
import scipy.fft

from timbrel.support.traceable import overridable


@overridable
def power_spectrum(frames: np.ndarray, size: int) -> np.ndarray:
    spectrum = scipy.fft.rfft(frames, size)
    return spectrum.real**2 + spectrum.imag**2


@overridable
def inverse_spectrum(spectrum: np.ndarray) -> np.ndarray:
    """The inverse FFT of a real spectrum. Power gives the autocorrelation, and log power the cepstrum."""
    return scipy.fft.irfft(spectrum)


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 2595 * np.log10(1 + np.asarray(hertz) / 700)


def triangles(positions: np.ndarray, count: int) -> np.ndarray:
    """`[positions, count]`: half-overlapping triangular filters, evenly spaced up to the last position."""
    step = positions[-1] / (count + 1)
    centres = step * np.arange(1, count + 1)
    return np.maximum(0, 1 - np.abs(positions[:, None] - centres) / step).astype(np.float32)


@cache
def cosine_basis(bands: int, count: int) -> np.ndarray:
    """`[bands, count]`: the first columns of the orthonormal DCT-II."""
    return scipy.fft.dct(np.eye(bands), norm="ortho")[:, :count].astype(np.float32)


def deltas(frames: np.ndarray) -> np.ndarray:
    """Each column's slope over five frames, with the edge frames repeated."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
