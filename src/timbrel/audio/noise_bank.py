"""Noise for training, mixed into band energies so that no noisy audio is ever extracted or stored."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from timbrel.audio import spectra

STRETCHES = 30
STRETCH_FRAMES = 100
TALKERS = (4, 13)
COLOUR_TERMS = 7
COLOUR_DEPTH = 0.4


@dataclass(frozen=True)
class NoiseBank:
    """A minute of noise, in short stretches."""

    stretches: np.ndarray
    """`[stretches, frames, bands]` log energies."""
    snr_range: tuple[float, float]
    """In decibels."""
    copies: int
    """How many noisy copies a clip gets."""

    @classmethod
    def make(
        cls,
        speech: Sequence[np.ndarray],
        recorded: Sequence[np.ndarray],
        snr_range: tuple[float, float],
        copies: int,
        seed: int,
    ) -> Self:
        """Babble from `speech`, shaped noise, and pieces of any `recorded` noise. All are log frames."""
        random = np.random.default_rng(seed)

        def piece_of(clips: Sequence[np.ndarray]) -> np.ndarray:
            power = spectra.energies(clips[int(random.integers(len(clips)))])
            piece = _looped(power, STRETCH_FRAMES, random)
            return piece / spectra.loudness(piece)

        def babble() -> np.ndarray:
            talk = np.sum([piece_of(speech) for _ in range(random.integers(*TALKERS))], 0)
            reverberation = talk.mean(0) * random.random() * _flutter(random)
            return talk + reverberation

        def shaped() -> np.ndarray:
            return spectra.WHITE * (spectra.CENTRES + 100) ** -random.uniform(0, 2) * _flutter(random)

        kinds = [babble, babble, shaped, babble, (lambda: piece_of(recorded)) if recorded else babble]
        made = [kinds[index % len(kinds)]() for index in range(STRETCHES)]
        return cls(
            np.log([stretch / stretch.mean() for stretch in made]).astype(np.float32), snr_range, copies
        )

    def draw(self, frames: int, random: np.random.Generator) -> np.ndarray:
        """`[frames, bands]` energies of one stretch, heard through a random smooth filter."""
        stretch = _looped(self.stretches[random.integers(len(self.stretches))], frames, random)
        colour = _colour_basis() @ random.normal(0, COLOUR_DEPTH, COLOUR_TERMS).astype(np.float32)
        return np.exp(stretch + colour)

    def added_to(self, power: np.ndarray) -> list[np.ndarray]:
        """Noisy copies of a clip's energies. They depend on the clip alone, not on its place in a corpus."""
        random = np.random.default_rng(zlib.crc32(power[len(power) // 2].tobytes()))
        level = spectra.loudness(power)
        mixed = []
        for _ in range(self.copies):
            noise = self.draw(len(power), random)
            noise *= level / spectra.loudness(noise) * 10 ** (-random.uniform(*self.snr_range) / 10)
            # Two sounds in one band reinforce or cancel each other, by their phases.
            total = power + noise + np.sqrt(power * noise) * _looped(_phase_terms(), len(power), random)
            mixed.append(total / total.sum(1).mean())
        return mixed


def _looped(frames: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return frames.take(random.integers(len(frames)) + np.arange(count), 0, mode="wrap")


def _flutter(random: np.random.Generator) -> np.ndarray:
    """How steady noise varies from frame to frame and band to band."""
    return random.lognormal(0, 0.6, (STRETCH_FRAMES, len(spectra.CENTRES)))


@cache
def _colour_basis() -> np.ndarray:
    angles = np.pi * np.outer(spectra.CENTRES / spectra.NYQUIST, np.arange(1, COLOUR_TERMS + 1))
    return np.cos(angles).astype(np.float32)


@cache
def _phase_terms() -> np.ndarray:
    """Twice the cosine of a phase difference, averaged over a band. Under 2, so sums stay positive."""
    terms = np.random.default_rng(0).normal(0, 0.9, (1024, len(spectra.CENTRES)))
    return terms.clip(-1.7, 1.7).astype(np.float32)
