"""Simulated rooms, microphones and noise, so that augmentation needs no download."""

import numpy as np
import scipy.fft
import soxr

from timbrel.audio.samples import SAMPLE_RATE

Random = np.random.Generator

RESPONSE_SAMPLES = 1024
OCTAVES = 62.5 * 2.0 ** np.arange(8)


def room_response(random: Random) -> np.ndarray:
    """A room impulse response: direct sound, early reflections, and a tail whose treble decays first."""
    reverberation_seconds = _log_uniform(random, 0.12, 0.8)
    count = scipy.fft.next_fast_len(int(0.8 * reverberation_seconds * SAMPLE_RATE), real=True)
    time = np.arange(count) / SAMPLE_RATE
    tail = random.standard_normal(count) * np.clip(time / random.uniform(0.004, 0.03), 0, 1)
    reflections = random.integers(16, min(480, count), random.integers(3, 12))
    tail[reflections] += random.normal(0, 6, len(reflections))
    dull = filtered(tail, 1 / (1 + (_hertz(count) / _log_uniform(random, 800, 4000)) ** 2))
    decay = np.log(1000) * time / reverberation_seconds
    tail = dull * np.exp(-decay) + (tail - dull) * np.exp(-decay * random.uniform(1, 1.8))
    response = tail / np.linalg.norm(tail) * 10 ** (-random.uniform(-5, 14) / 20)
    response[0] += 1
    return convolved(response, _minimum_phase(_ripple(random, 2)))


def microphone_response(random: Random) -> np.ndarray:
    """A microphone's impulse response, with a random pass band, spectral tilt and resonances.

    The responses range from a studio microphone's flat one to a cheap capsule's.
    """
    hertz = _hertz(RESPONSE_SAMPLES).clip(min=10)
    octaves = np.log2(hertz / 1000)
    decibels = _ripple(random, 2) + random.normal(0, 2) * octaves.clip(min=-3)
    decibels -= 10 * np.log10(1 + (_log_uniform(random, 40, 800) / hertz) ** random.choice([2, 4]))
    decibels -= 10 * np.log10(1 + (hertz / _log_uniform(random, 2500, 16_000)) ** random.choice([4, 8]))
    unevenness = random.uniform(2, 8)
    for _ in range(random.integers(2, 14)):
        centre, width = random.uniform(-2.5, 3), _log_uniform(random, 0.03, 0.7)
        decibels += random.normal(0, unevenness) / (1 + ((octaves - centre) / width) ** 2)
    return _minimum_phase(decibels)


def ambient_noise(speech: np.ndarray, random: Random) -> np.ndarray:
    """Noise as long as `speech`: a steady background with, at random, babble, clatter and mains hum."""
    count = len(speech)
    size = scipy.fft.next_fast_len(count, real=True)
    steady = _coloured(random.standard_normal(size), random, random.uniform(0, 6))
    swell = np.interp(
        np.arange(size), np.linspace(0, size, 2 + size // 4000), random.normal(size=2 + size // 4000)
    )
    parts = [(steady * np.exp(random.uniform(0, 0.5) * swell), 1.0)]
    if random.random() < 0.55:
        parts.append((_coloured(_babble(speech, size, random), random, 0), random.uniform(1, 5)))
    if random.random() < 0.4:
        parts.append((_clatter(size, random), random.uniform(0.3, 1.5)))
    if random.random() < 0.15:
        phase = 2 * np.pi * random.choice([50, 60]) * np.arange(size) / SAMPLE_RATE
        parts.append(
            (np.tanh(random.uniform(1, 8) * np.sin(phase) + random.random()), random.uniform(0.5, 2))
        )
    return np.sum([(part - part.mean()) * weight / (part.std() + 1e-12) for part, weight in parts], 0)[:count]


def filtered(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return scipy.fft.irfft(scipy.fft.rfft(samples) * gains, len(samples))


def convolved(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The convolution of `samples` with `response`, cut to the length of `samples`."""
    size = scipy.fft.next_fast_len(len(samples) + len(response), real=True)
    spectrum = scipy.fft.rfft(samples, size) * scipy.fft.rfft(response.astype(samples.dtype), size)
    return scipy.fft.irfft(spectrum, size)[: len(samples)]


def _babble(speech: np.ndarray, size: int, random: Random) -> np.ndarray:
    """Babble made from the clip itself, reversed and pitch-shifted, so that it depends on no other clip."""
    crowd = np.zeros(size)
    for _ in range(random.integers(3, 7)):
        pitch = 2 ** (random.choice([-1, 1]) * random.uniform(0.15, 0.6))
        talker = soxr.resample(speech[::-1].copy(), SAMPLE_RATE * pitch, SAMPLE_RATE, "QQ")
        for start in random.integers(len(talker), size=3):
            crowd += np.resize(np.roll(talker, start), size) * random.uniform(0.3, 1)
    return convolved(crowd, room_response(random))


def _clatter(size: int, random: Random) -> np.ndarray:
    """Knocks and clinks: short decaying resonances."""
    clatter, time = np.zeros(size + 4000), np.arange(4000) / SAMPLE_RATE
    for start in random.integers(size, size=1 + random.poisson(3 * size / SAMPLE_RATE)):
        ring = np.sin(2 * np.pi * _log_uniform(random, 300, 7000) * time) + random.normal(0, 0.4, len(time))
        clatter[start : start + 4000] += (
            ring * np.exp(-time / _log_uniform(random, 0.004, 0.06)) * random.random()
        )
    return clatter[:size]


def _coloured(samples: np.ndarray, random: Random, fall_per_octave: float) -> np.ndarray:
    decibels = random.normal(0, 3, len(OCTAVES)) - fall_per_octave * np.arange(len(OCTAVES))
    return filtered(samples, np.interp(_hertz(len(samples)), OCTAVES, 10 ** (decibels / 20)))


def _ripple(random: Random, deviation: float) -> np.ndarray:
    """A smooth random response in decibels."""
    return np.interp(_hertz(RESPONSE_SAMPLES), OCTAVES, random.normal(0, deviation, len(OCTAVES)))


def _minimum_phase(decibels: np.ndarray) -> np.ndarray:
    """The minimum-phase impulse response with these gains. Real transducers are nearly minimum-phase."""
    cepstrum = scipy.fft.irfft(decibels.clip(min=decibels.max() - 70) * np.log(10) / 20)
    cepstrum[1 : RESPONSE_SAMPLES // 2] *= 2
    cepstrum[RESPONSE_SAMPLES // 2 + 1 :] = 0
    return scipy.fft.irfft(np.exp(scipy.fft.rfft(cepstrum)))


def _hertz(count: int) -> np.ndarray:
    return scipy.fft.rfftfreq(count, 1 / SAMPLE_RATE)


def _log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
