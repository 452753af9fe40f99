"""A small synthetic corpus: source-filter voices with a planted speaker, sentence and affect."""

import csv
import wave
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.corpus.columns import RATINGS
from timbrel.corpus.manifest import SYNTHETIC_MARKER, SYNTHETIC_SCALE
from timbrel.support.progress import track

AFFECT = {  # arousal, valence, dominance, from -1 to 1
    "neutral": (-0.15, 0.05, -0.05),
    "angry": (0.65, -0.6, 0.65),
    "happy": (0.5, 0.65, 0.1),
    "sad": (-0.6, -0.55, -0.6),
}
VOWELS = np.array(  # the first three formants of a, e, i, o, u in Hz
    [(730, 1090, 2440), (530, 1840, 2480), (300, 2250, 3000), (570, 840, 2410), (320, 870, 2240)]
)
SYLLABLES = 6


@dataclass(frozen=True)
class Voice:
    pitch: float
    tract: float
    """The factor on every formant."""
    resonances: np.ndarray
    """Upper resonances in Hz, the same in every vowel."""


def generate(
    folder: Path,
    seed: int = 0,
    *,
    speakers: int = 12,
    sentences: int = 5,
    takes: int = 1,
    seconds: float = 1.2,
) -> None:
    """Write `speakers x sentences x 4 emotions x takes` clips under `wav/`, and their `manifest.csv`.

    A clip depends only on the seed and its own name, so a larger corpus contains a smaller one.
    """
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    (folder / SYNTHETIC_MARKER).write_bytes(
        b"Generated voices. Results on them say nothing of real speech.\n"
    )
    rows = []
    clips = list(product(range(speakers), range(sentences), enumerate(AFFECT), range(takes)))
    for speaker, sentence, (index, emotion), take in track(clips, "demo corpus"):
        rng = np.random.default_rng([seed, 0, speaker, sentence, index, take])
        affect = np.clip(AFFECT[emotion] + rng.normal(0, 0.18, 3), -1, 1)
        vowels = np.random.default_rng([seed, 1, sentence]).permutation(SYLLABLES) % len(VOWELS)
        labels = [f"s{speaker + 1:02}", f"t{sentence + 1}", emotion]
        file = f"wav/{'_'.join(labels)}_{take + 1}.wav"
        _write_wav(folder / file, _speak(_voice(seed, speaker), vowels, affect, seconds, rng))
        ratings = np.interp(affect + rng.normal(0, 0.06, 3), (-1, 1), SYNTHETIC_SCALE)
        rows.append([file, *labels, *(f"{rating:.2f}" for rating in ratings)])
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as table:
        header = ["file", "speaker", "sentence", "emotion", *RATINGS]
        csv.writer(table, lineterminator="\n").writerows([header, *rows])


def _voice(seed: int, speaker: int) -> Voice:
    # Irrational steps spread any number of speakers evenly over each trait.
    traits = (np.random.default_rng([seed, 2]).random(5) + speaker * np.sqrt([2, 3, 5, 7, 11])) % 1
    return Voice(100 * 2 ** traits[0], 0.88 + 0.27 * traits[1], [3500, 4700, 6000] + 1100 * traits[2:])


def _speak(
    voice: Voice, vowels: np.ndarray, affect: np.ndarray, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    """Synthesise one clip.

    Arousal sets its loudness, pitch and pace, valence its melody and breathiness, and dominance its attack
    and brightness.
    """
    arousal, valence, dominance = affect
    length = int(seconds * (1 - 0.12 * arousal) * SAMPLE_RATE / SYLLABLES)
    time = np.linspace(-1, 1, length * SYLLABLES)
    melody = 0.2 * valence * time + 0.04 * (1.2 + valence) * np.sin(9 * time + rng.uniform(0, 2 * np.pi))
    cycles = np.cumsum(voice.pitch * 2 ** (0.2 * arousal + melody)) / SAMPLE_RATE
    source = np.diff(np.floor(cycles), prepend=0) + rng.normal(0, 0.02 * 2.5**-valence, len(time))
    source = lfilter([1, -1], np.poly([0.95, 0.6 - 0.25 * dominance]), source)
    envelope = np.sin(np.linspace(0, np.pi, length)) ** (0.8 - 0.5 * dominance)
    syllables = []
    for vowel, pulses in zip(vowels, source.reshape(SYLLABLES, length), strict=True):
        formants = np.r_[VOWELS[vowel] * voice.tract * rng.normal(1, 0.015, 3), voice.resonances]
        poles = np.exp((-np.pi * (60 + 0.04 * formants) + 2j * np.pi * formants) / SAMPLE_RATE)
        sound = lfilter([1], np.poly(np.r_[poles, poles.conj()]).real, pulses)
        syllables.append(sound / sound.std() * envelope)
    speech = np.concatenate(syllables) * 0.04 * 2.5**arousal
    return speech + rng.normal(0, 3e-4, len(speech))


def _write_wav(path: Path, samples: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).round().astype("<i2").tobytes())
