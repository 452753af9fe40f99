"""Stage: log the runs to MLflow, register each bundle, put it through the gate, and write the report.

DVC cannot see what the store holds, so this stage always runs, and does only what is missing there.
"""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.corpus.slices import values_of
from timbrel.pipeline.reporting import write_report
from timbrel.project.datasets import extractor_for, read_labels, still_allowed
from timbrel.project.layout import Project
from timbrel.project.results import read_evaluation
from timbrel.registry import first_release, gate
from timbrel.registry.amendments import received
from timbrel.registry.corrections import Outdated, correction, relabelled
from timbrel.registry.promotion import bring_amendments_into_force, challenge
from timbrel.registry.versions import RESULTS, Registry, Version
from timbrel.report.summary import closing_summary
from timbrel.support.errors import TrainingError
from timbrel.support.files import hash_json, read_json
from timbrel.support.records import COMMIT, DIRTY, RunRecord, load_records
from timbrel.tasks.bundle import Bundle, stored_hash
from timbrel.tasks.catalogue import TASKS, get_task
from timbrel.tasks.decisions import Decision, Verdict
from timbrel.tasks.results import Evaluation
from timbrel.tasks.scoring import predict_clips
from timbrel.tasks.trials import Answers
from timbrel.tracking.connection import lock
from timbrel.tracking.lineage import write_sources

SOURCES = "sources"
"""The artifact of a final run from which it can be rebuilt."""


def run(project: Project) -> None:
    registry, decisions, run_ids = Registry(project), {}, {}
    for task in TASKS:
        first_release.link_versions(registry, task)
        # Someone may have been enrolled or forgotten on another branch or machine, or since the training.
        (bring_amendments_into_force if project.may_promote else received)(registry, task)
    for task in project.tasks:
        outputs = project.outputs(task)
        evaluation, labels = read_evaluation(outputs), read_labels(outputs)
        (trained,) = load_records(outputs.train_run)
        key = hash_json([trained.key, evaluation.metrics])
        final = replace(trained, key=key, metrics=trained.metrics | evaluation.metrics)
        registry.store.send([*load_records(outputs.search_runs), final])
        _keep_lineage(registry, task, final, labels)
        run_ids[task] = registry.store.run_id(final.key)
        for target in get_task(task).targets:
            if (folder := outputs.models / target).is_dir():
                version = _register(registry, task, folder, final, evaluation, labels)
                decisions[target] = _challenge(registry, task, target, version, labels)
    page = write_report(registry, decisions, run_ids)
    for run_id in run_ids.values():
        registry.store.put(run_id, page)
    print(closing_summary(project, decisions))


def _keep_lineage(registry: Registry, task: str, final: RunRecord, labels: pd.DataFrame) -> None:
    """Store the run's labels, results and sources. This happens once, as the sources may change later."""
    project, store, run_id = registry.project, registry.store, registry.store.run_id(final.key)
    if store.has(run_id, SOURCES):
        return
    registry.keep_labels(run_id, labels)
    with tempfile.TemporaryDirectory() as scratch:
        outputs = project.outputs(task)
        shutil.copytree(outputs.tables, Path(scratch, RESULTS))
        shutil.copy(outputs.predictions, Path(scratch, RESULTS))
        write_sources(project, task, Path(scratch, SOURCES))
        store.put(run_id, Path(scratch))
    first_release.supply_labels(registry, task, final.tags["data_hash"], labels)


def _register(
    registry: Registry,
    task: str,
    folder: Path,
    final: RunRecord,
    evaluation: Evaluation,
    labels: pd.DataFrame,
) -> Version:
    project = registry.project
    name, scores = project.model_name(task, folder.name), evaluation.targets.get(folder.name)
    with lock(project, "champions"):
        amendments = project.amendments(task)
        if not amendments.label and (version := registry.find(name, stored_hash(folder))):
            return version
        bundle = replace(Bundle.load(folder), labels=labels)
        with suppress(TrainingError):  # the gate refuses a bundle that cannot be amended, and says why
            bundle = amendments.applied_to(bundle)
        tags = {"commit": final.tags.get(COMMIT, ""), "dirty": final.tags.get(DIRTY, "false")}
        tags["score"] = get_task(task).headline(scores)
        return registry.register(name, bundle, registry.store.run_id(final.key), scores, tags)


def _challenge(
    registry: Registry, task: str, target: str, version: Version, labels: pd.DataFrame
) -> Decision:
    project, outputs = registry.project, registry.project.outputs(task)
    settings, amendments = project.task(task).gate, project.amendments(task)
    test = still_allowed(project, project.corpus_name(task), pd.read_parquet(outputs.test))

    def answer(bundle: Bundle[Any], clips: pd.DataFrame) -> Answers:
        conditions = project.task(task).test_conditions()
        return Answers.of({target: bundle}, clips, extractor_for(project, task), conditions)

    def judge(champion: Version | None) -> Verdict:
        challenger = replace(Bundle.load(registry.folder(version)), labels=labels)
        if lacking := amendments.lacking(challenger):
            return Verdict(False, lacking)
        if champion is None:
            return gate.judge(challenger, None, test, answer, settings)
        incumbent = registry.bundle(champion)
        # In a run that may not promote, the stored champion can still lack the latest amendments.
        with suppress(TrainingError):
            incumbent = amendments.applied_to(incumbent)
        return gate.judge(
            challenger, incumbent, test, answer, settings, _outdated(project, challenger, incumbent)
        )

    conditions = read_json(outputs.fingerprints / "evaluate.json")
    terms = [
        data_hash(test),
        conditions["conditions"],
        conditions["folders"],
        settings.flat(),
        [values_of(test, name).tolist() for name in settings.by],
        amendments.label,
    ]
    return challenge(registry, version, judge, hash_json(terms))


def _outdated(project: Project, challenger: Bundle[Any], champion: Bundle[Any]) -> Outdated | None:
    """Why the challenger need only be no worse than the champion, or None if it must be better."""
    task = challenger.task
    if reason := task.outdated(challenger, champion):
        return Outdated(reason)
    development = pd.read_parquet(project.outputs(task.name).development)
    extractor = extractor_for(project, task.name)

    def predict(bundle: Bundle[Any], clips: pd.DataFrame) -> pd.DataFrame:
        return predict_clips({bundle.about.target: bundle}, clips, extractor)

    if len(before := relabelled(champion, development)):
        confidence = project.task(task.name).gate.confidence
        return correction(challenger, champion, development.loc[before.index], before, predict, confidence)
    if any(each.outdates(champion) and not each.outdates(challenger) for each in project.all_amendments()):
        return Outdated("the champion was trained on the speech of someone who has since been forgotten")
    return None
