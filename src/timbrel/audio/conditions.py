"""Simulated recording conditions, for augmentation and scoring. Each effect is a seeded function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
import numpy as np
import scipy.fft
import soxr

from timbrel.audio import simulation
from timbrel.audio.samples import FULL_SCALE, SAMPLE_RATE
from timbrel.audio.simulation import Random, convolved
from timbrel.audio.speech import FRAME, without_offset

TELEPHONE_RATE = 8000
TELEPHONE_BAND = (300, 3400)
MU = 255
"""The parameter of G.711's mu-law companding."""
PAUSE_SECONDS = 3


class Codec(NamedTuple):
    encoder: str
    decoder: str
    sample_format: str
    fastest_level: str
    bit_rates: tuple[int, int]


CODECS = (
    Codec("libopus", "libopus", "s16", "0", (8000, 20_000)),
    Codec("libmp3lame", "mp3float", "s16p", "9", (16_000, 32_000)),
)


@dataclass(frozen=True)
class Sources:
    """Recorded noise and impulse responses for the effects to draw from.

    An effect simulates its own if there are no recordings, and otherwise with the probability `simulated`.
    """

    noise: Sequence[np.ndarray] = ()
    rooms: Sequence[np.ndarray] = ()
    microphones: Sequence[np.ndarray] = ()
    simulated: float = 0
    snr_range: tuple[float, float] = (10, 10)
    """The range of signal-to-noise ratios, in decibels."""

    def draw(self, recordings: Sequence[np.ndarray], random: Random) -> np.ndarray | None:
        if not len(recordings) or random.random() < self.simulated:
            return None
        return recordings[int(random.integers(len(recordings)))]


def noise(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    if (recorded := sources.draw(sources.noise, random)) is None:
        added = simulation.ambient_noise(samples, random)
    else:
        added = recorded.take(random.integers(len(recorded)) + np.arange(len(samples)), mode="wrap")
    return samples + _as_loud_as(added, samples) * 10 ** (-random.uniform(*sources.snr_range) / 20)


def room(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    measured = sources.draw(sources.rooms, random)
    return _through(simulation.room_response(random) if measured is None else measured, samples)


def microphone(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    measured = sources.draw(sources.microphones, random)
    return _through(simulation.microphone_response(random) if measured is None else measured, samples)


def telephone(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    """Band-pass to about 300 to 3,400 Hz at 8 kHz, and half the time quantise to 8-bit mu-law as in G.711."""
    narrow = soxr.resample(samples, SAMPLE_RATE, TELEPHONE_RATE)
    size = scipy.fft.next_fast_len(len(narrow) + TELEPHONE_RATE // 20, real=True)
    hertz = scipy.fft.rfftfreq(size, 1 / TELEPHONE_RATE).clip(min=1)
    low, high = TELEPHONE_BAND * random.uniform([0.7, 0.95], [1.2, 1.08])
    order = random.choice([4, 8, 12, 16])
    gains = ((1 + (low / hertz) ** order) * (1 + (hertz / high) ** (2 * order))) ** -0.5
    narrow = simulation.filtered(np.pad(narrow, (0, size - len(narrow))), gains)[: len(narrow)]
    if random.random() < 0.5:
        peak = np.abs(narrow).max() * random.uniform(1, 4) + 1e-12
        steps = np.round(127 * np.log1p(MU * np.abs(narrow) / peak) / np.log1p(MU))
        narrow = np.sign(narrow) * np.expm1(steps / 127 * np.log1p(MU))
    return _as_loud_as(soxr.resample(narrow, TELEPHONE_RATE, SAMPLE_RATE), samples)


def codec(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    """Encode and decode with Opus or MP3, at the low bit rates of calls and voice messages."""
    chosen = CODECS[random.integers(len(CODECS))]
    encoder: Any = av.CodecContext.create(chosen.encoder, "w")
    decoder: Any = av.CodecContext.create(chosen.decoder, "r")
    encoder.layout = decoder.layout = "mono"
    encoder.sample_rate, encoder.format = SAMPLE_RATE, chosen.sample_format
    encoder.bit_rate = int(random.uniform(*chosen.bit_rates))
    encoder.options = {"compression_level": chosen.fastest_level}
    whole = (samples * (2**14 / (np.abs(samples).max() + 1e-12))).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(whole[None], chosen.sample_format, "mono")
    frame.sample_rate = SAMPLE_RATE
    frames = [
        each for packet in (*encoder.encode(frame), *encoder.encode(None)) for each in decoder.decode(packet)
    ]
    decoded = np.concatenate([each.to_ndarray().ravel() for each in frames]).astype(np.float32)
    return _as_loud_as(soxr.resample(decoded, frames[0].sample_rate, SAMPLE_RATE), samples)


def gain(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    """Scale the clip so that its peak is at a random level from full scale to 30 dB below it."""
    return samples * (10 ** (-random.uniform(0, 30) / 20) / (np.abs(samples).max() + 1e-12))


def pauses(samples: np.ndarray, random: Random, sources: Sources) -> np.ndarray:
    """Add `PAUSE_SECONDS` of white noise at each end, at the level of the clip's quietest frames."""
    floor = np.quantile(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME).std(1), 0.05)
    before, after = random.normal(0, floor, (2, PAUSE_SECONDS * SAMPLE_RATE))
    return np.concatenate([before, samples, after])


EFFECTS: dict[str, Callable[[np.ndarray, Random, Sources], np.ndarray]] = {
    effect.__name__: effect for effect in (gain, pauses, room, noise, microphone, telephone, codec)
}


def apply(
    samples: np.ndarray, chances: Sequence[tuple[str, float]], random: Random, sources: Sources
) -> np.ndarray:
    """Apply each named effect in turn, with its probability. The result is scaled down if it would clip."""
    samples = without_offset(samples)
    for name, chance in chances:
        if random.random() < chance:
            samples = EFFECTS[name](samples, random, sources).astype(np.float32)
    return samples / max(1, float(np.abs(samples).max()) / FULL_SCALE)


def _through(response: np.ndarray, samples: np.ndarray) -> np.ndarray:
    # A measured impulse response may start with silence, whose delay would cut off the end of the clip.
    start = max(int(np.abs(response).argmax()) - FRAME, 0)
    return _as_loud_as(convolved(samples, response[start:]), samples)


def _as_loud_as(samples: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return samples * (reference.std() / (samples.std() + 1e-12))
