"""Timelines: of a made-up hour of LibriSpeech turns, and of real conversations.

    python benchmarks/timelines.py corpora --measured corpora/measured [--features encoder.onnx]

The model is LibriSpeech's of `speaker_accuracy.py`. The hour has two of its speakers, from chapters that did
not train, and two strangers. `corpora/conversations` holds recordings and `.rttm` files that name them.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from speaker_accuracy import arguments_parser, chapter_clips, dataset, trained

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.audio.speech import FRAME, FRAMES_PER_SECOND, find_speech
from timbrel.serving.predictor import Predictor
from timbrel.tasks.speaker.settings import SpeakerSettings


def made_up_talk(
    corpus: Path, test: pd.DataFrame, minutes: float, seed: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Its samples, each frame's speaker or "", and the enrolled. A third of the turns have no pause."""
    random = np.random.default_rng(seed)
    people = [
        random.choice(test.loc[test["role"] == role, "speaker"].unique(), 2, replace=False)
        for role in ("other chapter", "stranger")
    ]
    chapters = {
        name: {(corpus / file).parent for file in test.loc[test["speaker"] == name, "file"]}
        for name in np.concatenate(people)
    }
    files = {name: find_audio(sorted(folders)) for name, folders in chapters.items()}
    parts, labels, speaker = [], [], ""
    while len(labels) < minutes * 60 * FRAMES_PER_SECOND:
        speaker = random.choice([name for name in files if name != speaker])
        samples = decoding.load(files[speaker][random.integers(len(files[speaker]))])
        spoken = np.flatnonzero(kept := find_speech(samples).kept)
        first, last = spoken[0], min(spoken[-1], spoken[0] + random.integers(200, 1200))
        pause = 0 if random.random() < 1 / 3 else random.integers(20, 150)
        parts += [
            samples[first * FRAME : last * FRAME],
            random.normal(0, 1e-4, pause * FRAME).astype(np.float32),
        ]
        labels += [*np.where(kept[first:last], speaker, ""), *[""] * pause]
    return np.concatenate(parts), np.array(labels), list(people[0])


def voices_by_frame(rows: pd.DataFrame, count: int) -> np.ndarray:
    voices = np.full(count, "", object)
    for start, end, voice in rows[["start", "end", "voice"]].dropna().to_numpy():
        voices[round(start * FRAMES_PER_SECOND) : round(end * FRAMES_PER_SECOND)] = voice
    return voices


def best_match(speaking: np.ndarray, voices: np.ndarray, names: list[str]) -> int:
    """The frames that agree when each row of `[people, frames]` is given a different one of the `names`."""
    overlap = np.array([[(person & (voices == name)).sum() for name in names] for person in speaking], int)
    return int(overlap[linear_sum_assignment(overlap, maximize=True)].sum()) if names else 0


def share_right(rows: pd.DataFrame, labels: np.ndarray, enrolled: list[str]) -> float:
    voices = voices_by_frame(rows, len(labels))
    strangers = np.array([labels == name for name in set(labels) - {"", *enrolled}])
    unnamed = list(rows.loc[rows["speaker"] == "unknown", "voice"].unique())
    right = ((voices == labels) & np.isin(labels, enrolled)).sum() + best_match(strangers, voices, unnamed)
    return right / (labels != "").sum()


def diarisation_errors(predictor: Predictor, folder: Path) -> pd.Series:
    """Shares of the reference's speech, with no collar and with overlapping speech counted."""
    lines = {line for path in folder.glob("*.rttm") for line in path.read_text("utf-8").splitlines()}
    turns = pd.DataFrame([line.split() for line in sorted(lines)]).astype({3: float, 4: float})
    totals = []
    for path in find_audio([folder]):
        if (own := turns[turns[1] == path.stem]).empty:
            continue
        times = np.arange(len(decoding.load(path)) // FRAME) / FRAMES_PER_SECOND
        speaking = np.array(
            [
                np.any(
                    [
                        (start <= times) & (times < start + length)
                        for start, length in rows[[3, 4]].to_numpy()
                    ],
                    0,
                )
                for _, rows in own.groupby(7)
            ]
        )
        voices = voices_by_frame(predictor.predict(path, timeline=True), len(times))
        present, found = speaking.sum(0), (voices != "").astype(int)
        confused = np.minimum(present, found).sum() - best_match(speaking, voices, sorted(set(voices) - {""}))
        overlapping = (present - 1).clip(0).sum()
        totals.append(
            [
                present.sum(),
                overlapping,
                (present - found).clip(0).sum() - overlapping,
                (found - present).clip(0).sum(),
                confused,
            ]
        )
    speech, *errors = np.sum(totals, 0)
    return (
        pd.Series(errors, ["overlapping speech", "other missed speech", "false alarms", "confusion"]) / speech
    )


def main() -> None:
    parser = arguments_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    arguments = parser.parse_args()
    corpus, settings = arguments.corpora / "librispeech", SpeakerSettings(encoders=arguments.features)
    development, test = chapter_clips(corpus, arguments.measured)
    predictor = Predictor(trained(dataset(corpus, development, settings.training_views()), settings, 0), {})

    samples, labels, enrolled = made_up_talk(corpus, test, arguments.minutes, arguments.seed)
    rows = predictor.predict((samples, SAMPLE_RATE), timeline=True)
    print(f"Made-up talk: {share_right(rows, labels, enrolled):.1%} right, {rows['voice'].nunique()} voices")
    errors = diarisation_errors(predictor, arguments.corpora / "conversations")
    parts = ", ".join(f"{name} {share:.1%}" for name, share in errors.items())
    print(f"Diarisation error: {errors.sum():.1%} ({parts})")


if __name__ == "__main__":
    main()
