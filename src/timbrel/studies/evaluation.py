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
    """By model."""
    heard: dict[str, int]
    """By model, the clips that were left out because they would flatter it."""


def evaluate(
    models: Mapping[str, Bundle[Any]], corpus: Prepared, extractor: Extractor, by: Sequence[str]
) -> Scored:
    """`models` is by label."""
    clips = corpus.clips
    slices(clips, by)  # a slip in a column's name stops the work before it starts
    heard = {label: _heard(bundle, corpus) for label, bundle in models.items()}
    # All at once, so that each file is decoded only once.
    extractor.fill(views_of(models), clips[~pd.concat(heard, axis=1).all(axis=1)])
    measures: dict[str, dict[str, Measure]] = {}
    notes, rows = {}, []
    for label, bundle in models.items():
        new, left_out = clips[~heard[label]], int(heard[label].sum())
        notes[label] = [
            f"{left_out} of {len(clips)} clips are left out, since it has heard them or their speakers."
        ] * bool(left_out)
        if len(new) < FEWEST_CLIPS:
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
    counts = {label: int(mask.sum()) for label, mask in heard.items()}
    return Scored(pd.DataFrame(rows, columns=["model", *SCORE_COLUMNS]), notes, counts)


def _heard(bundle: Bundle[Any], corpus: Prepared) -> pd.Series:
    """Speaker `01` of a corpus that the model never met is not its speaker `01`, unless they share audio."""
    prefix = bundle.prefix_of(corpus.info)
    clips, whole = (
        named_after(each, "another corpus/" if prefix is None else prefix)
        for each in (corpus.clips, corpus.clips if corpus.whole is None else corpus.whole)
    )
    return pd.Series(bundle.has_heard(clips, labels_of(whole, "")), clips.index)
