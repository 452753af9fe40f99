"""Cross-validation by speaker: every clip is scored by models that did not train on its speaker."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.corpus.selection import can_be_scored
from timbrel.corpus.slices import matching, slices, with_corpus
from timbrel.features.extraction import chosen_for
from timbrel.features.view import Condition
from timbrel.project.datasets import extract_dataset, extractor_for
from timbrel.project.layout import Project
from timbrel.report.tables import write_table
from timbrel.studies.corpus import usable_corpus
from timbrel.studies.record import log_run, study_run
from timbrel.studies.training import search_and_train, study_params
from timbrel.support.errors import SettingsError
from timbrel.support.progress import track
from timbrel.support.records import measured
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import speaker_folds, speaker_groups
from timbrel.tasks.measures import headline_measure, score_rows
from timbrel.tasks.scoring import predict_clips


def cross_validate(
    project: Project, name: str, folds: int | Sequence[list[str]], features: list[str], trials: int | None
) -> tuple[pd.DataFrame, Path]:
    """The pooled scores as recorded and under each condition, and the folder that holds them.

    `folds` is the number of folds, or the speakers that each holds out.
    """
    task = get_task(name)
    params, prepared = study_params(task, project.task(name), features, trials), usable_corpus(project, name)
    clips, by = prepared.clips, with_corpus(prepared.clips, params.scoring.by)
    slices(clips, by)  # raises now, before any training, if a column is misspelt
    masks = _masks(clips, clips[can_be_scored(clips, task.requirements)], folds)
    run = study_run(project, name, f"folds {prepared.info.name}", params, clips, prepared.info.synthetic)
    run.params["folds"] = len(masks)
    extractor, conditions = extractor_for(project, name), [None, *params.test_conditions()]
    chosen = {condition: chosen_for(condition, clips) for condition in conditions}
    parts = defaultdict[Condition | None, list[pd.DataFrame]](list)
    with measured(run):
        dataset = extract_dataset(project, name, clips, params.views("development"))
        for number, mask in enumerate(track(masks, "folds", unit="fold"), 1):
            bundles = search_and_train(task, params, project.params.seed, prepared.info, dataset.where(~mask))
            for condition in conditions:
                if len(held_out := clips[mask & chosen[condition]]):
                    parts[condition].append(
                        predict_clips(bundles, held_out, extractor, condition).assign(fold=number)
                    )
    pooled = {condition: pd.concat(each).sort_index() for condition, each in parts.items()}
    predictions = pooled[None]
    tested = clips.loc[predictions.index]
    targets = [target for target in task.targets.values() if target.judged in predictions]
    rows = []
    for target, (condition, answers) in product(targets, pooled.items()):
        measure = headline_measure(task.metric, target, clips.loc[answers.index], answers)
        named = {"slice": f"under {condition.name}"} if condition else {}
        rows += [
            {"model": target.name} | row | named
            for row in score_rows(measure, clips, () if condition else by)
        ]
    scores = pd.DataFrame(rows)
    folder = project.reports / "studies" / "folds" / f"{name}-{prepared.info.name}"
    write_table(scores, folder / "scores")
    truth = tested[list(dict.fromkeys(["speaker", *(target.label for target in targets)]))].add_prefix(
        "true_"
    )
    write_csv(pd.concat([tested["id"], predictions, truth], axis=1), folder / "predictions.csv")
    log_run(project, run, scores, ["model"], folder / "scores.csv")
    return scores, folder


def _masks(clips: pd.DataFrame, scored: pd.DataFrame, folds: int | Sequence[list[str]]) -> list[np.ndarray]:
    if isinstance(folds, int):
        speakers = (speaker_groups(scored[fold]) for fold in speaker_folds(scored, folds))
        return [speaker_groups(clips).isin(held_out).to_numpy() for held_out in speakers]
    masks = [matching(clips, {"speaker": list(speakers)}).to_numpy() for speakers in folds]
    if len(twice := clips.loc[np.sum(masks, 0) > 1, "speaker"]):
        raise SettingsError(f"The speaker {twice.iloc[0]} is in two folds. Keep each in one.")
    return masks
