"""A recording as turns: who speaks when, and how. The audio is streamed, so it may have any length."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.audio.speech import FRAME, FRAMES_PER_SECOND, find_speech, runs
from timbrel.audio.windows import WINDOW_SECONDS, windows
from timbrel.features.computing import compute_all
from timbrel.features.extraction import fills_the_machine
from timbrel.features.feature_set import FeatureSet
from timbrel.models.diarisation import VoiceClusters, changes_of_voice
from timbrel.support.cores import core_count
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.contract import Target, TellsVoices
from timbrel.tasks.scoring import Bundles, clip_features, decide, score_features, score_stream, views_of

VOICE = "voice"
PAUSE = 10
"""A gap of more frames than this between two stretches of speech, not counting their margins, ends a turn."""
STEP = 50
"""The frames between candidate speaker changes. Each step is embedded with `CONTEXT` frames either side."""
CONTEXT = 35
MIN_TURN_STEPS = 2

Row = dict[str, Any]
Turn = tuple[Row, np.ndarray | None]
"""A turn's row, and its speaker embedding if the speaker is unknown."""


@dataclass(frozen=True)
class Stretch:
    first: int
    """The index of its first sample in the recording."""
    samples: np.ndarray

    def frames(self, start: int, end: int) -> "Stretch":
        start = max(start, 0) * FRAME
        return Stretch(self.first + start, self.samples[start : end * FRAME])


def timeline(
    bundles: Bundles, blocks: Iterable[np.ndarray], marker: Target | None, threaded: bool = True
) -> list[Row]:
    """A row for each turn. A turn ends at a pause, or where the model of `marker` finds a speaker change.

    Without `threaded`, this uses one core, shows no progress and reads at most one window ahead.
    """
    model: TellsVoices | None = bundles[marker.name].model if marker else None
    opening: list[np.ndarray] = []

    def scored(stretch: Stretch) -> Iterator[Turn]:
        for turn in _turns(model, stretch) if model else [stretch]:
            features = clip_features(bundles, turn.samples)
            if not (scores := score_features(bundles, features)).measures[0].speech_seconds:
                continue
            start, end = turn.first / SAMPLE_RATE, (turn.first + len(turn.samples)) / SAMPLE_RATE
            row, voice = {"start": start, "end": end} | _first(decide(bundles, scores)), None
            if marker and model:
                name = marker.columns[0]
                row[VOICE] = row[name.name]
                if row[VOICE] == name.without_speech:
                    voice = model.voices(features)[0]
            yield row, voice

    def remembered() -> Iterator[np.ndarray]:
        for window in windows(blocks):
            opening[:] = opening or [window]
            yield window

    def in_batches(stretches: Iterator[Stretch]) -> Iterator[list[Turn]]:
        each = map if any(map(fills_the_machine, views_of(bundles))) else on_all_cores
        while batch := list(islice(stretches, 16 * core_count())):
            yield from each(lambda stretch: list(scored(stretch)), batch)

    stretches = _speech(remembered())
    if threaded:
        turns: Iterable[Turn] = track(chain.from_iterable(in_batches(stretches)), "timeline", unit="turn")
    else:
        turns = chain.from_iterable(map(scored, stretches))
    rows, unnamed, strangers = [], [], VoiceClusters(model.same_voice if model else 0)
    for row, voice in turns:
        rows.append(row)
        if voice is not None:
            strangers.add(voice, row["end"] - row["start"])
            unnamed.append(row)
    for row, number in zip(unnamed, strangers.labels(), strict=True):
        row[VOICE] += f"-{number + 1}"
    return rows or [_first(decide(bundles, score_stream(bundles, opening)))]


def to_rttm(rows: Sequence[Row]) -> str:
    """Turns in the format that diarisation tools read. Spaces separate its fields, so names get underscores.

    A recording's id is its file's stem. Files that share a stem go by their paths, so that they stay apart.
    """
    stems = Counter(Path(file).stem for file in {row["file"] for row in rows})
    lines = []
    for row in (row for row in rows if row.get(VOICE)):
        path = Path(row["file"])
        name = path.stem if stems[path.stem] == 1 else path.as_posix()
        recording, voice = ("_".join(text.split()) for text in (name, row[VOICE]))
        channel, start, length = (row.get("channel") or 0) + 1, row["start"], row["end"] - row["start"]
        lines.append(f"SPEAKER {recording} {channel} {start:.3f} {length:.3f} <NA> <NA> {voice} <NA> <NA>\n")
    return "".join(lines)


def _first(columns: dict[str, list[Any]]) -> Row:
    return {name: column[0] for name, column in columns.items()}


def _speech(pieces: Iterable[np.ndarray]) -> Iterator[Stretch]:
    """The stretches between pauses, none longer than a few windows."""
    held = Stretch(0, np.zeros(0, np.float32))
    for window in pieces:
        held = Stretch(held.first, np.concatenate([held.samples, window]))
        spans, count = _spans(held.samples), len(held.samples) // FRAME
        # Speech at the window's end may go on in the next, unless it has lasted a window already.
        goes_on = (
            spans
            and spans[-1][1] > count - PAUSE
            and count - spans[-1][0] < WINDOW_SECONDS * FRAMES_PER_SECOND
        )
        keep_from = spans.pop()[0] if goes_on else count
        yield from (held.frames(start, min(end, keep_from)) for start, end in spans)
        held = held.frames(keep_from, count + 1)
    yield from (held.frames(start, end) for start, end in _spans(held.samples))


def _spans(samples: np.ndarray) -> list[tuple[int, int]]:
    if len(samples) < PAUSE * FRAME or not (speech := find_speech(samples)).found:
        return []
    spans: list[tuple[int, int]] = []
    for start, end in runs(speech.kept):
        spans.append((spans.pop()[0] if spans and start - spans[-1][1] <= PAUSE else start, end))
    return spans


def _turns(model: TellsVoices, stretch: Stretch) -> list[Stretch]:
    """Cut a stretch where the speaker changes without a pause."""
    count = len(stretch.samples) // FRAME
    if (steps := count // STEP) < 2 * MIN_TURN_STEPS:
        return [stretch]
    pieces = [
        compute_all(model.views, stretch.frames(step * STEP - CONTEXT, (step + 1) * STEP + CONTEXT).samples)
        for step in range(steps)
    ]
    features = {view: FeatureSet.of([""] * steps, [piece[view] for piece in pieces]) for view in model.views}
    changes = changes_of_voice(model.voices(features), model.same_voice, MIN_TURN_STEPS)
    return [
        stretch.frames(start, end)
        for start, end in pairwise([0, *(STEP * step for step in changes), count + 1])
    ]
