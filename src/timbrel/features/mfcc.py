"""Short-time spectral front ends: the speaker paper's MFCCs, their statistics, and two-resolution spectra."""

from typing import Any

import numpy as np

from timbrel.audio import spectra
from timbrel.audio.cepstra import cosine_basis, deltas, power_spectrum
from timbrel.audio.samples import framed
from timbrel.features.front_end import FrontEnd

MFCC_HOP = 160


class Filterbank:
    """Log band energies of pre-emphasised Hamming frames, centred on every `hop`th sample."""

    def __init__(self, analysis: spectra.Analysis, hop: int) -> None:
        self.analysis, self.hop = analysis, hop
        self.window = np.hamming(analysis.window).astype(np.float32)
        self.filters = analysis.filters() / np.float32(analysis.window)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        samples = np.asarray(samples, np.float32)
        emphasised = samples[1:] - spectra.PRE_EMPHASIS * samples[:-1]
        padded = np.pad(emphasised, len(self.window) // 2, "reflect")
        frames = framed(padded, len(self.window), self.hop)
        power = power_spectrum(frames * self.window, self.analysis.size)
        return np.log(power @ self.filters + spectra.POWER_FLOOR)

    def describe(self) -> dict[str, Any]:
        return self.analysis._asdict() | {"hop": self.hop}


class Spectra(FrontEnd):
    """Log band energies, from which each stream computes its cepstra. Float16 keeps them within 0.05 dB."""

    def __init__(self) -> None:
        self.banks = [Filterbank(analysis, spectra.HOP) for analysis in (spectra.SHORT, spectra.LONG)]

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return np.hstack([bank(samples) for bank in self.banks], dtype=np.float16)

    def describe(self) -> dict[str, Any]:
        return {"banks": [bank.describe() for bank in self.banks]}


class Mfcc(FrontEnd):
    """Cepstra of 25 ms frames, followed by `orders` rounds of deltas."""

    def __init__(self, bands: int, cepstra: int, orders: int) -> None:
        self.bank = Filterbank(spectra.SHORT._replace(bands=bands), MFCC_HOP)
        self.basis, self.orders = cosine_basis(bands, cepstra), orders

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        parts = [self.bank(samples) @ self.basis]
        for _ in range(self.orders):
            parts.append(deltas(parts[-1]))
        return np.hstack(parts)

    def describe(self) -> dict[str, Any]:
        return self.bank.describe() | {"cepstra": self.basis.shape[1], "orders": self.orders}


class MfccStatistics(Mfcc):
    """One row per clip: the mean, deviation and three percentiles of 20 cepstra and their deltas."""

    def __init__(self) -> None:
        super().__init__(bands=40, cepstra=20, orders=1)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frames = super().__call__(samples)
        summary = [frames.mean(0), frames.std(0), *np.percentile(frames, [10, 50, 90], axis=0)]
        return np.concatenate(summary, dtype=np.float32)[None]
