"""Stage: score the stored models on the test set, as recorded and under conditions."""

from dataclasses import replace
from typing import Any

import pandas as pd

from timbrel.corpus.columns import OTHER
from timbrel.corpus.manifest import other_columns
from timbrel.corpus.slices import with_corpus
from timbrel.project.datasets import extractor_for, read_dataset, read_info
from timbrel.project.layout import Project
from timbrel.project.results import write_evaluation
from timbrel.support.errors import within_memory
from timbrel.support.files import write_json
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Task
from timbrel.tasks.measures import ALL_CLIPS, SCORE_COLUMNS, headline_measure, judged, score_rows
from timbrel.tasks.mistakes import errors_by_slice
from timbrel.tasks.results import AS_RECORDED, Evaluation
from timbrel.tasks.scoring import views_of
from timbrel.tasks.trials import Answers, score_versions

DIGITS = 6


def run(project: Project, name: str) -> None:
    task, params, outputs = get_task(name), project.task(name), project.outputs(name)
    folders = {target: outputs.models / target for target in task.targets}
    bundles = {target: Bundle.load(folder) for target, folder in folders.items() if folder.is_dir()}
    models = {target: bundle.model for target, bundle in bundles.items()}
    settings = {target: params.start().changed(bundle.about.settings) for target, bundle in bundles.items()}
    development, test = (read_dataset(project, name, part) for part in ("development", "test"))

    extractor, conditions = extractor_for(project, name), params.test_conditions()
    answers = Answers.of(bundles, test.clips, extractor, conditions)
    conditioned = [view.under(condition) for condition in conditions for view in views_of(bundles)]
    test = replace(test, feature_sets={**test.feature_sets, **extractor.features(conditioned, test.clips)})
    targets = [bundle.target for bundle in bundles.values()]
    answered = answers.recorded.assign(
        **{target.judged: judged(task.metric, target, test.clips, answers.recorded) for target in targets}
    )
    with within_memory(name):  # evaluation also trains baselines, and refits models on part of the data
        evaluation = task.evaluate(models, answered, development, test, settings, project.params.seed)
    evaluation = _with_conditions(task, evaluation, test.clips, answers)
    by = with_corpus(test.clips, params.scoring.by)
    evaluation = _with_slices(task, evaluation, test.clips, answered, by).rounded(DIGITS)
    if scored := [target for target in targets if target.name in evaluation.targets]:
        errors = pd.concat([errors_by_slice(task.metric, each, test.clips, answered, by) for each in scored])
        evaluation = replace(evaluation, tables={"errors": errors.reset_index(drop=True)} | evaluation.tables)
    write_evaluation(outputs, evaluation, answered)

    synthetic = {"synthetic": True} if read_info(outputs).synthetic else {}
    write_json(outputs.metrics, synthetic | evaluation.metrics)
    where = ["file", "start", "end"] if test.clips[["start", "end"]].notna().any(axis=None) else ["file"]
    where += ["channel"] * bool(test.clips["channel"].notna().any())
    where = with_corpus(test.clips, where)
    labels = dict.fromkeys([*(target.label for target in targets), "speaker", "emotion"])
    truth = test.clips[list(labels)].add_prefix("true_")
    rows = pd.concat([test.clips[where], answers.recorded, truth], axis=1)
    for column in other_columns(test.clips):
        header = column.removeprefix(OTHER)
        rows[column if header in rows else header] = test.clips[column]
    write_csv(rows, outputs.predictions)
    for title, table in evaluation.tables.items():
        write_csv(table, outputs.tables / f"{title}.csv")


def _with_slices(
    task: Task[Any, Any],
    evaluation: Evaluation,
    clips: pd.DataFrame,
    predictions: pd.DataFrame,
    by: list[str],
) -> Evaluation:
    """Add the score of each slice, as a table and as metrics such as `test_ccc_arousal_language_Danish`."""
    if not by:
        return evaluation
    rows, metrics = [], {}
    for name in evaluation.targets:
        for row in score_rows(
            headline_measure(task.metric, task.targets[name], clips, predictions), clips, by
        ):
            rows.append({"model": name} | row)
            if row["slice"] != ALL_CLIPS:
                metrics[_key(task, row["measure"], name, row["slice"].replace(":", "", 1))] = row["value"]
    table = pd.DataFrame(rows, columns=["model", *SCORE_COLUMNS])
    return replace(
        evaluation, shared=evaluation.shared | metrics, tables=evaluation.tables | {"by_slice": table}
    )


def _key(task: Task[Any, Any], measure: str, target: str, *qualifiers: str) -> str:
    words = ["test", measure.lower(), *[target] * (len(task.targets) > 1), *qualifiers]
    return "_".join(words).replace(" ", "_")


def _with_conditions(
    task: Task[Any, Any], evaluation: Evaluation, clips: pd.DataFrame, answers: Answers
) -> Evaluation:
    """Add the scores under each condition, as a table and as metrics like `test_ccc_arousal_under_noise`."""

    def key(measure: str, target: str, condition: str) -> str:
        return _key(task, measure, target, *["under", condition] * (condition != AS_RECORDED))

    targets, rows = {}, []
    for name, scores in evaluation.targets.items():
        scores = replace(scores, versions=score_versions(task, task.targets[name], clips, answers))
        named = scores.versions | {"conditions": scores.under_conditions}
        metrics = {
            key(measure, name, version): row[measure] for version, row in named.items() for measure in row
        }
        targets[name] = replace(scores, metrics=scores.metrics | metrics)
        rows += [{"model": name, "condition": version} | row for version, row in scores.versions.items()]
    table = pd.DataFrame(rows, columns=None if rows else ["model", "condition", task.metric.name])
    shared = {"test_warned_share": float((answers.recorded["warning"] != "").mean())}
    if len(task.targets) > 1:
        means = (
            table[table["condition"] != AS_RECORDED].groupby("condition", sort=False)[task.metric.name].mean()
        )
        by_condition = means.to_dict() | ({"conditions": means.mean()} if len(means) else {})
        shared |= {key(task.metric.name, "mean", str(name)): mean for name, mean in by_condition.items()}
    return replace(
        evaluation,
        targets=targets,
        shared=evaluation.shared | shared,
        tables=evaluation.tables | {"conditions": table},
    )
