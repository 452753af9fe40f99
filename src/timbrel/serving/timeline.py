"""A long recording as turns: who speaks when, and how. Memory does not grow with its length."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from timbrel.audio.samples import SAMPLE_RATE, is_silent
from timbrel.features.catalogue import front_end
from timbrel.support.parallel import core_count, on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.contract import Model, Target
from timbrel.tasks.scoring import WINDOW_SECONDS, Scores, score_clip, views_of, windows

FRAME = SAMPLE_RATE // 50
FRAMES_PER_SECOND = 50
PAUSE = 15
"""Frames of quiet that end a stretch of speech."""
MARGIN = 5
"""Frames kept on either side of speech, for soft onsets."""
MIN_SPEECH = 10
STEP = 25
"""Frames between decisions about the speaker; each hears `CONTEXT` frames more on either side."""
CONTEXT = 20
MIN_TURN_STEPS = 2


@dataclass(frozen=True)
class Stretch:
    first: int
    """Its first sample's place in the recording."""
    samples: np.ndarray

    def frames(self, start: int, end: int) -> "Stretch":
        start = max(start, 0) * FRAME
        return Stretch(self.first + start, self.samples[start : end * FRAME])


def timeline(
    models: Mapping[str, Model], blocks: Iterable[np.ndarray], marker: Target | None
) -> Iterator[tuple[float, float, Scores]]:
    """Each turn's start and end in seconds, and its scores. It ends at a pause or where `marker` changes."""

    def scored(stretch: Stretch) -> list[tuple[Stretch, Scores]]:
        turns = _turns(models[marker.name], marker, stretch) if marker else [stretch]
        return [(turn, score_clip(models, turn.samples)) for turn in turns]

    each = map if any(front_end(view).uses_all_cores for view in views_of(models)) else on_all_cores
    stretches = speech(blocks)
    with track(None, "timeline", unit="turn") as bar:
        while batch := list(islice(stretches, 16 * core_count())):
            for turns in each(scored, batch):
                for turn, scores in turns:
                    yield (
                        turn.first / SAMPLE_RATE,
                        (turn.first + len(turn.samples)) / SAMPLE_RATE,
                        scores,
                    )
                    bar.update()


def speech(blocks: Iterable[np.ndarray]) -> Iterator[Stretch]:
    """The stretches between pauses, none longer than a few windows."""
    held = Stretch(0, np.zeros(0, np.float32))
    for window in windows(blocks):
        held = Stretch(held.first, np.concatenate([held.samples, window]))
        spans, count = _loud_spans(held.samples), len(held.samples) // FRAME
        # Speech at the window's end may go on in the next, unless it has lasted a window already.
        goes_on = (
            spans
            and spans[-1][1] > count - PAUSE
            and count - spans[-1][0] < WINDOW_SECONDS * FRAMES_PER_SECOND
        )
        keep_from = spans.pop()[0] if goes_on else count
        yield from (held.frames(start, min(end, keep_from)) for start, end in spans)
        held = held.frames(keep_from, count + 1)
    yield from (held.frames(start, end) for start, end in _loud_spans(held.samples))


def _loud_spans(samples: np.ndarray) -> list[tuple[int, int]]:
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    if is_silent(frames):
        return []
    level = 10 * np.log10(frames.var(1) + 1e-12)
    floor, peak = np.percentile(level, [5, 99])
    # Above the room's noise where there are pauses to measure it in, and never far up into the speech.
    loud = np.flatnonzero(level > max(np.clip(floor + 8, peak - 45, peak - 18), -75))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE) + 1)
    return [(max(run[0] - MARGIN, 0), run[-1] + 1 + MARGIN) for run in runs if len(run) >= MIN_SPEECH]


def _turns(model: Model, marker: Target, stretch: Stretch) -> list[Stretch]:
    """Cut a stretch where the speaker changes without a pause."""
    count = len(stretch.samples) // FRAME
    steps = count // STEP
    if steps < 2 * MIN_TURN_STEPS:
        return [stretch]
    pieces = [
        stretch.frames(step * STEP - CONTEXT, (step + 1) * STEP + CONTEXT).samples for step in range(steps)
    ]
    scores = np.concatenate([score_clip({marker.name: model}, piece)[marker.name] for piece in pieces])
    names = model.decide(scores)[marker.judged]
    # A change counts once the new voice has lasted; shorter flickers stay with the turn they are in.
    changes, current = [], None
    for step in range(steps - MIN_TURN_STEPS + 1):
        if names[step] != current and len(set(names[step : step + MIN_TURN_STEPS])) == 1:
            changes.append(step * STEP)
            current = names[step]
    edges = [0, *changes[1:], count + 1]
    return [stretch.frames(start, end) for start, end in pairwise(edges)]
