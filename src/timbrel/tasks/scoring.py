"""From audio to prediction columns. Evaluation, the gate and every way of serving come through here."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE, cut, is_silent, require_length
from timbrel.features.computing import compute
from timbrel.features.extraction import extract
from timbrel.features.feature_set import FeatureSet
from timbrel.tasks.contract import Model

WINDOW_SECONDS = 15
"""Audio of two windows or more is scored window by window and averaged."""

CLIPS_PER_BATCH = 2048

Scores = dict[str, np.ndarray]
"""By target, `[clips, k]`."""


def views_of(models: Mapping[str, Model]) -> list[str]:
    return sorted({view for model in models.values() for view in model.views})


def windows(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Consecutive windows of a stream; the last one takes the remainder, so none is a stub."""
    length = WINDOW_SECONDS * SAMPLE_RATE
    held, size = [np.zeros(0, np.float32)], 0
    for block in blocks:
        held.append(block)
        size += len(block)
        while size >= 2 * length:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            yield joined[:length]
            held, size = [joined[length:]], size - length
    yield np.concatenate(held)


def score_clip(models: Mapping[str, Model], samples: np.ndarray) -> Scores:
    """One row of scores for each model, extracting each front end once."""
    features = {view: FeatureSet.of([""], [compute(view, samples)]) for view in views_of(models)}
    return {target: model.scores(features) for target, model in models.items()}


def score_stream(models: Mapping[str, Model], blocks: Iterable[np.ndarray]) -> Scores:
    """One row for a recording of any length: the mean over its windows, without the silent ones."""
    scored: list[Scores] = []
    weights = []
    for window in windows(blocks):
        require_length(window)
        silent = is_silent(window)
        if not (silent and scored):
            scored.append(score_clip(models, window))
            weights.append(0 if silent else len(window))
    heard = weights if any(weights) else None
    return {target: np.average([row[target] for row in scored], 0, heard) for target in models}


def decide(models: Mapping[str, Model], scores: Scores) -> dict[str, np.ndarray]:
    decided = (model.decide(scores[target]) for target, model in models.items())
    return {name: column for columns in decided for name, column in columns.items()}


def predict_clips(models: Mapping[str, Model], clips: pd.DataFrame, root: Path, cache: Path) -> pd.DataFrame:
    """Prediction columns for manifest rows, in their order."""
    is_long = clips["duration"] >= 2 * WINDOW_SECONDS
    short, parts = clips[~is_long], []
    for first in range(0, len(short), CLIPS_PER_BATCH):
        batch = short.iloc[first : first + CLIPS_PER_BATCH]
        features = {view: extract(view, batch, root, cache) for view in views_of(models)}
        scores = {target: model.scores(features) for target, model in models.items()}
        parts.append(pd.DataFrame(decide(models, scores), batch.index))
    for file, segments in clips[is_long].groupby("file"):
        samples = decoding.load(root / str(file))
        for row, start, end in segments[["start", "end"]].itertuples():
            scores = score_stream(models, [cut(samples, start, end)])
            parts.append(pd.DataFrame(decide(models, scores), [row]))
    return pd.concat(parts).loc[clips.index]
