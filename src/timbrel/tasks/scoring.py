"""From audio to prediction columns. Evaluation, the gate and every way of serving use this module."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.profile import NO_SPEECH, SILENT, Measures, combined
from timbrel.audio.samples import cut, is_silent, require_length
from timbrel.audio.windows import WINDOW_SECONDS, windows
from timbrel.features.computing import compute_all, under
from timbrel.features.extraction import Extractor, channel_of, chosen_for
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import PROFILE, Condition, View
from timbrel.tasks.bundle import Bundle

CLIPS_PER_BATCH = 2048

Bundles = Mapping[str, Bundle[Any]]
"""Each target's bundle."""


@dataclass(frozen=True)
class Scores:
    by_target: dict[str, np.ndarray]
    """Each target's raw scores, as `[clips, scores]`."""
    measures: list[Measures]


def views_of(bundles: Bundles) -> list[View]:
    return list(
        dict.fromkeys([PROFILE, *(view for bundle in bundles.values() for view in bundle.model.views)])
    )


def depends_on_level(bundle: Bundle[Any]) -> bool:
    """Whether any of the model's features depend on the recording's level."""
    return any(view.preparation != "speech" for view in bundle.model.views)


def keeps_pauses(bundle: Bundle[Any]) -> bool:
    """Whether all of the model's features are computed with the pauses left in."""
    return all(view.preparation == "none" for view in bundle.model.views)


def score_features(bundles: Bundles, features: Mapping[View, FeatureSet]) -> Scores:
    by_target = {target: bundle.model.scores(features) for target, bundle in bundles.items()}
    return Scores(by_target, [Measures(*row) for row in features[PROFILE].values.tolist()])


def clip_features(bundles: Bundles, samples: np.ndarray) -> dict[View, FeatureSet]:
    return feature_sets([compute_all(views_of(bundles), samples)])


def feature_sets(clips: Sequence[Mapping[View, np.ndarray]]) -> dict[View, FeatureSet]:
    """Join the features of single clips into one set for each view."""
    return {view: FeatureSet.of([""] * len(clips), [clip[view] for clip in clips]) for view in clips[0]}


def score_stream(bundles: Bundles, blocks: Iterable[np.ndarray]) -> Scores:
    """Score a recording of any length as the mean over its windows.

    A window is weighted by its seconds of speech, or of sound for a model that does not remove pauses.
    """
    scored: list[Scores] = []
    for window in windows(blocks):
        require_length(window)
        if not (scored and is_silent(window)):
            scored.append(score_features(bundles, clip_features(bundles, window)))
    measures, by_target = [each.measures[0] for each in scored], {}
    for target, bundle in bundles.items():
        weights = [each.sound_seconds if keeps_pauses(bundle) else each.speech_seconds for each in measures]
        rows = [each.by_target[target] for each in scored]
        by_target[target] = np.average(rows, 0, weights if any(weights) else None)
    return Scores(by_target, [combined(measures)])


def decide(bundles: Bundles, scores: Scores) -> dict[str, list[Any]]:
    """The prediction columns and `warning`. A clip without speech gets each column's `without_speech`."""
    columns = {}
    for target, bundle in bundles.items():
        decided = bundle.model.decide(scores.by_target[target])
        for column in bundle.target.columns:
            answers = zip(np.asarray(decided[column.name]).tolist(), scores.measures, strict=True)
            columns[column.name] = [
                answer if clip.speech_seconds else column.without_speech for answer, clip in answers
            ]
    return columns | {"warning": [_warning(bundles, clip) for clip in scores.measures]}


def predict_clips(
    bundles: Bundles, clips: pd.DataFrame, extractor: Extractor, condition: Condition | None = None
) -> pd.DataFrame:
    """The prediction columns for manifest rows, in order. With a condition, only for rows that get it."""
    clips = clips[chosen_for(condition, clips)]
    views, parts = [view.under(condition) for view in views_of(bundles)], []
    is_long = clips["duration"] >= 2 * WINDOW_SECONDS
    for first in range(0, (~is_long).sum(), CLIPS_PER_BATCH):
        batch = clips[~is_long].iloc[first : first + CLIPS_PER_BATCH]
        features = {view.under(None): found for view, found in extractor.features(views, batch).items()}
        parts.append(pd.DataFrame(decide(bundles, score_features(bundles, features)), batch.index))
    load = lru_cache(1)(decoding.load)  # the clips of one file are neighbours
    for row, clip in clips[is_long].to_dict("index").items():
        samples = cut(load(extractor.path(clip), channel=channel_of(clip)), clip["start"], clip["end"])
        samples = under(condition, samples, extractor.sources(views)) if condition else samples
        parts.append(pd.DataFrame(decide(bundles, score_stream(bundles, [samples])), [row]))
    kinds = {column.name: column.kind for bundle in bundles.values() for column in bundle.target.columns}
    return pd.concat(parts).loc[clips.index].astype(kinds)


def _warning(bundles: Bundles, clip: Measures) -> str:
    if not clip.speech_seconds:
        return NO_SPEECH if clip.sound_seconds else SILENT
    sentences = []
    for bundle in bundles.values():
        if profile := bundle.about.profile:
            sentences += profile.warnings(clip, depends_on_level(bundle))
    return " ".join(dict.fromkeys(sentences))
