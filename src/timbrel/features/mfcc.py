"""Short-time spectral front ends: band energies, the speaker paper's MFCCs, and their statistics."""

from typing import Any

import numpy as np
import scipy.fft

from timbrel.audio import SAMPLE_RATE
from timbrel.features.front_end import FrontEnd
from timbrel.models.cepstra import cosine_basis, deltas, mel, triangles

HOP = 160
PRE_EMPHASIS = 0.97
POWER_FLOOR = 1e-10


class Filterbank(FrontEnd):
    """Log energies in mel bands, from pre-emphasised Hamming frames every 10 ms."""

    def __init__(self, bands: int, window: int = 400) -> None:
        self.window = np.hamming(window).astype(np.float32)
        self.size = 1 << (window - 1).bit_length()
        bins = mel(np.fft.rfftfreq(self.size, 1 / SAMPLE_RATE))
        self.filters = triangles(bins, bands, 0, bins[-1]) / np.float32(self.size)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        emphasised = np.zeros(max(len(samples), len(self.window)), np.float32)
        emphasised[: len(samples)] = samples
        emphasised[1 : len(samples)] -= PRE_EMPHASIS * samples[:-1]
        frames = np.lib.stride_tricks.sliding_window_view(emphasised, len(self.window))[::HOP]
        spectrum = scipy.fft.rfft(frames * self.window, self.size)
        return np.log((spectrum.real**2 + spectrum.imag**2) @ self.filters + POWER_FLOOR)

    def describe(self) -> dict[str, Any]:
        return {"bands": self.filters.shape[1], "window": len(self.window), "hop": HOP}


class Mfcc(Filterbank):
    """Cepstra, followed by `orders` rounds of deltas."""

    def __init__(self, bands: int, cepstra: int, orders: int) -> None:
        super().__init__(bands)
        self.basis, self.orders = cosine_basis(bands, cepstra), orders

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        parts = [super().__call__(samples) @ self.basis]
        for _ in range(self.orders):
            parts.append(deltas(parts[-1]))
        return np.hstack(parts)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"cepstra": self.basis.shape[1], "orders": self.orders}


class MfccStatistics(Mfcc):
    """One row per clip: the mean, deviation and three percentiles of 20 cepstra and their deltas."""

    def __init__(self) -> None:
        super().__init__(bands=40, cepstra=20, orders=1)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frames = super().__call__(samples)
        summary = [frames.mean(0), frames.std(0), *np.percentile(frames, [10, 50, 90], axis=0)]
        return np.concatenate(summary, dtype=np.float32)[None]
