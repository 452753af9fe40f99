"""The benchmarks' conditions, from measured rooms, microphones and noise.

They are written apart from `timbrel.audio.conditions`, which training uses, so that a model cannot score
well by learning a quirk of that code. The folder holds
 `noise/test`, `responses/rooms` and `responses/microphones`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE, cut

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]

NOISE_DB = 10
TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")


def add_measured_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--measured", type=Path, required=True, help="noise and responses, for scoring only")
    parser.add_argument("--only", nargs="+", help="these conditions, besides the audio as recorded")


def samples_of(clips: pd.DataFrame, root: Path) -> list[np.ndarray]:
    return [
        cut(decoding.load(root / file), start, end)
        for file, start, end in clips[["file", "start", "end"]].to_numpy()
    ]


def conditions(measured: Path) -> dict[str, Change]:
    noises, rooms, microphones = (
        [decoding.load(path) for path in find_audio([measured / folder])]
        for folder in ("noise/test", "responses/rooms", "responses/microphones")
    )

    def noise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
        recording = noises[random.integers(len(noises))]
        added = recording.take(random.integers(len(recording)) + np.arange(len(samples)), mode="wrap")
        return samples + added * samples.std() / added.std() / 10 ** (NOISE_DB / 20)

    def through(responses: list[np.ndarray]) -> Change:
        def change(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
            heard = signal.fftconvolve(samples, responses[random.integers(len(responses))])[: len(samples)]
            return heard * samples.std() / heard.std()

        return change

    def telephone(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
        return signal.resample_poly(signal.resample_poly(signal.sosfilt(TELEPHONE, samples), 1, 2), 2, 1)

    def pauses(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
        floor = np.percentile(samples[: len(samples) // 320 * 320].reshape(-1, 320).std(1), 5)
        before, after = random.normal(0, floor, (2, 3 * SAMPLE_RATE))
        return np.concatenate([before, samples, after])

    changes: dict[str, Change] = {
        "as recorded": lambda samples, _: samples,
        "20 dB quieter": lambda samples, _: samples / 10,
        "peak at 0.9": lambda samples, _: samples * 0.9 / np.abs(samples).max(),
        "offset": lambda samples, _: samples / 2 + 0.2,
        "pauses": pauses,
        "repeated": lambda samples, _: np.tile(samples, 4),
        "noise": noise,
        "room": through(rooms),
        "microphone": through(microphones),
        "telephone": telephone,
    }
    return {
        name: lambda *given, change=change: change(*given).astype(np.float32)
        for name, change in changes.items()
    }
