"""Trained models on any labelled corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from timbrel.corpus.joining import named_after
from timbrel.corpus.manifest import Prepared
from timbrel.corpus.slices import slices
from timbrel.features.extraction import Extractor
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.labels import labels_of
from timbrel.tasks.measures import SCORE_COLUMNS, Measure, difference_rows, score_rows
from timbrel.tasks.scoring import predict_clips, views_of

FEWEST_CLIPS = 2


@dataclass(frozen=True)
class Scored:
    scores: pd.DataFrame
    """`model` and `SCORE_COLUMNS`. A paired difference is the model `A minus B`."""
    notes: dict[str, list[str]]
    """Sentences about each model's scores, by its label."""
    left_out: dict[str, int]
    """For each model, how many clips were left out because it trained on their audio or their speakers."""


def evaluate(
    models: Mapping[str, Bundle[Any]], corpus: Prepared, extractor: Extractor, by: Sequence[str]
) -> Scored:
    """Score each of `models`, which are keyed by their labels, and compare those of the same target."""
    clips = corpus.clips
    slices(clips, by)  # raises now, before any extraction, if a column is misspelt
    seen = {label: _seen(bundle, corpus) for label, bundle in models.items()}
    # Extracting every view in one call decodes each file only once.
    extractor.fill(views_of(models), clips[~pd.concat(seen, axis=1).all(axis=1)])
    measures: dict[str, dict[str, Measure]] = {}
    notes: dict[str, list[str]] = {}
    rows = []
    for label, bundle in models.items():
        new, left_out = clips[~seen[label]], int(seen[label].sum())
        notes[label] = []
        if left_out:
            notes[label].append(
                f"{left_out} of {len(clips)} clips are left out, since it trained on them or their speakers."
            )
        if len(new) < FEWEST_CLIPS:
            notes[label].append(f"A score needs at least {FEWEST_CLIPS} clips, and there are fewer to score.")
            continue
        predictions = predict_clips({bundle.about.target: bundle}, new, extractor)
        measured = bundle.task.measure(bundle, new, predictions, corpus.info)
        measures[label] = {measure.name: measure for measure in measured.measures}
        notes[label] += measured.notes
        if measured.measures and len(warnings := predictions.loc[predictions["warning"] != "", "warning"]):
            notes[label].append(f"{len(warnings)} clips get a warning, most often: {warnings.mode()[0]}")
        rows += [{"model": label} | row for each in measured.measures for row in score_rows(each, clips, by)]
    for one, other in combinations(measures, 2):
        if models[one].about.target == models[other].about.target:
            rows += [
                {"model": f"{one} minus {other}"} | row
                for name in measures[one]
                if name in measures[other]
                for row in difference_rows(measures[one][name], measures[other][name], clips, by)
            ]
    counts = {label: int(mask.sum()) for label, mask in seen.items()}
    return Scored(pd.DataFrame(rows, columns=["model", *SCORE_COLUMNS]), notes, counts)


def _seen(bundle: Bundle[Any], corpus: Prepared) -> pd.Series:
    """A mask of the clips whose audio or speaker the model trained on.

    Speaker `01` of another corpus is not the model's speaker `01`, unless the two share audio.
    """
    prefix = bundle.prefix_of(corpus.info)
    clips, whole = (
        named_after(each, "another corpus/" if prefix is None else prefix)
        for each in (corpus.clips, corpus.clips if corpus.whole is None else corpus.whole)
    )
    return pd.Series(bundle.has_seen(clips, labels_of(whole, "")), clips.index)
