"""The cross-corpus study: train on one corpus, or on all but one, and test on each."""

from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.columns import CORPUS
from timbrel.corpus.manifest import is_labelled
from timbrel.corpus.selection import can_be_scored
from timbrel.project.datasets import extract_dataset, extractor_for
from timbrel.project.layout import Project
from timbrel.report.plots import save_matrix
from timbrel.report.tables import write_table
from timbrel.studies.corpus import usable_corpus
from timbrel.studies.record import log_run, study_run
from timbrel.studies.training import search_and_train, study_params
from timbrel.support.errors import CorpusError
from timbrel.support.progress import note, track
from timbrel.support.records import measured
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Task
from timbrel.tasks.measures import headline_measure, score_rows
from timbrel.tasks.scoring import predict_clips

ALL_OTHERS = "all the others"


def across_corpora(
    project: Project, name: str, features: list[str], trials: int | None
) -> tuple[dict[str, pd.DataFrame], Path]:
    """Each target's matrix of scores, and the folder that holds them.

    Training leaves out each corpus's test speakers, who give the score on the diagonal. Every other cell is
    the score on a whole corpus.
    """
    task = get_task(name)
    params, prepared = study_params(task, project.task(name), features, trials), usable_corpus(project, name)
    clips = _comparable(task, prepared.clips)
    names = [corpus for corpus in prepared.info.parts if clips[CORPUS].eq(corpus).any()]
    is_test = clips["split"] == "test"
    plans = [(each, clips[CORPUS] == each, (clips[CORPUS] != each) | is_test) for each in names]
    if len(names) > 2:
        plans += [(ALL_OTHERS, clips[CORPUS] != each, clips[CORPUS] == each) for each in names]

    run = study_run(project, name, f"corpora {' + '.join(names)}", params, clips, prepared.info.synthetic)
    rows = []
    with measured(run):
        development = extract_dataset(project, name, clips[~is_test], params.views("development"))
        for label, trains, tests in track(plans, "corpora", unit="model"):
            training = development.where(trains[~is_test].to_numpy())
            bundles = search_and_train(task, params, project.params.seed, prepared.info, training)
            for corpus, tested in clips[tests].groupby(CORPUS):
                predictions = predict_clips(bundles, tested, extractor_for(project, name))
                rows += [
                    {"model": target, "trained on": label, "tested on": corpus} | row
                    for target, bundle in bundles.items()
                    if is_labelled(tested, bundle.target.label).any()
                    for row in score_rows(
                        headline_measure(task.metric, bundle.target, tested, predictions), tested
                    )
                ]
    scores, folder, matrices = pd.DataFrame(rows), project.reports / "studies" / "corpora" / name, {}
    write_table(scores.drop(columns="slice"), folder / "scores")
    for target, own in scores.groupby("model", sort=False):
        matrix = own.pivot(index="trained on", columns="tested on", values="value")
        matrix = matrix.reindex(index=[*names, ALL_OTHERS], columns=names).dropna(how="all")
        title = f"{task.metric.name} of {target}" + " (synthetic)" * prepared.info.synthetic
        matrices[title] = matrix.reset_index()
        write_table(matrices[title], folder / str(target))
        save_matrix(title, matrix, folder / str(target))
    log_run(project, run, scores, ["model", "trained on", "tested on"], folder)
    return matrices, folder


def _comparable(task: Task[Any, Any], clips: pd.DataFrame) -> pd.DataFrame:
    """The clips with labels that all the corpora share, so that every cell is for the same problem."""
    clips = clips[can_be_scored(clips, task.requirements)]
    if CORPUS not in clips or clips[CORPUS].nunique() < 2:
        raise CorpusError(
            f"The study needs two corpora or more with {task.requirements.described} labels. "
            f"List the others in `tasks.{task.name}.more_corpora`."
        )
    clips = clips[task.common_ground(clips, clips[CORPUS])].reset_index(drop=True)
    if column := task.requirements.classes:
        if len(shared := sorted(set(clips[column]))) < 2:
            raise CorpusError(
                "The corpora share fewer than two classes. Give them the same names with `data.merge`."
            )
        note(f"The corpora share these classes: {', '.join(shared)}.")
    return clips
