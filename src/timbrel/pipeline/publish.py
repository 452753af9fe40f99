"""Stage: runs into MLflow, bundles into the registry, each through the gate, and the report.

DVC cannot see the store, so this always runs, and does only what the store lacks.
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
from timbrel.project.datasets import extractor_for, read_labels, still_allowed
from timbrel.project.layout import Project
from timbrel.project.results import read_evaluation
from timbrel.registry import gate
from timbrel.registry.amendments import received
from timbrel.registry.corrections import Outdated, correction, relabelled
from timbrel.registry.promotion import bring_amendments_into_force, challenge, standing
from timbrel.registry.versions import LABELS, RESULTS, Registry, Version
from timbrel.report.page import can_rewrite_page, write_page
from timbrel.report.summary import closing_summary, write_summary
from timbrel.support.errors import TrainingError
from timbrel.support.files import hash_json, read_json
from timbrel.support.records import COMMIT, DIRTY, RunRecord, load_records
from timbrel.support.services import ui_address
from timbrel.tasks.bundle import Bundle, stored_hash
from timbrel.tasks.catalogue import TASKS, get_task
from timbrel.tasks.decisions import Decision, Verdict
from timbrel.tasks.results import Evaluation
from timbrel.tasks.scoring import predict_clips
from timbrel.tasks.trials import Answers
from timbrel.tracking.connection import lock, unless_it_is_gone
from timbrel.tracking.lineage import write_sources

SOURCES = "sources"
"""The artifact of a final run from which it can be rebuilt."""


def run(project: Project) -> None:
    registry, decisions, finals = Registry(project), {}, {}
    # Someone may have been enrolled or forgotten on another branch or machine, or since the training.
    for task in TASKS:
        (bring_amendments_into_force if project.may_promote else received)(registry, task)
    for task in project.tasks:
        outputs = project.outputs(task)
        evaluation, labels = read_evaluation(outputs), read_labels(outputs)
        (trained,) = load_records(outputs.train_run)
        key = hash_json([trained.key, evaluation.metrics])
        final = replace(trained, key=key, metrics=trained.metrics | evaluation.metrics)
        registry.store.send([*load_records(outputs.search_runs), final])
        _keep_lineage(registry, task, final, labels)
        finals[task] = registry.store.run_id(final.key)
        for target in get_task(task).targets:
            if (folder := outputs.models / target).is_dir():
                version = _register(registry, task, folder, final, evaluation)
                decisions[target] = _challenge(registry, task, target, version)
    page = write_page(project, decisions, _run_addresses(registry, finals))
    for run_id in finals.values():
        registry.store.put(run_id, page)
    write_summary(project, decisions)
    print(closing_summary(project, decisions))


def refresh_report(registry: Registry) -> None:
    """After a command has moved an alias. The report of an unfinished or older pipeline is left as it is."""
    project, decisions, finals = registry.project, {}, {}
    if not can_rewrite_page(project):
        return
    for task in project.tasks:
        for description in project.outputs(task).models.glob("*/bundle.json"):
            about = read_json(description)["about"]
            versions = registry.versions(project.model_name(task, about["target"]))
            judged = [
                each
                for each in versions
                if each.tags.get("origin") == about["origin"] and "gate.terms" in each.tags
            ]
            if not judged:
                return
            decisions[about["target"]], finals[task] = standing(registry, judged[0]), judged[0].run_id
    write_page(project, decisions, _run_addresses(registry, finals))
    write_summary(project, decisions)


def _run_addresses(registry: Registry, runs: dict[str, str]) -> dict[str, str]:
    """By task, where MLflow's UI shows its final run."""
    store, project = registry.store, registry.project
    return {
        task: f"{ui_address()}/#/experiments/{store.experiment_id(project.experiment(task))}/runs/{run}"
        for task, run in runs.items()
    }


def _keep_lineage(registry: Registry, task: str, final: RunRecord, labels: pd.DataFrame) -> None:
    """Once, since a later publish of the same models may have other parameters around it."""
    project, store, run_id = registry.project, registry.store, registry.store.run_id(final.key)
    if store.has(run_id, SOURCES):
        return
    registry.keep_labels(run_id, labels)
    with tempfile.TemporaryDirectory() as scratch:
        outputs = project.outputs(task)
        shutil.copytree(outputs.tables, Path(scratch, RESULTS))
        shutil.copy(outputs.predictions, Path(scratch, RESULTS))
        write_sources(project, task, Path(scratch, SOURCES))
        store.attach(final.key, Path(scratch))
    # The first release kept no labels with a run, but its champion of the same data learnt these.
    for target in get_task(task).targets:
        champion = registry.champion(project.model_name(task, target))
        if (
            champion
            and champion.tags.get("data_hash") == final.tags["data_hash"]
            and not store.has(champion.run_id, LABELS)
        ):
            with unless_it_is_gone():
                registry.keep_labels(champion.run_id, labels)


def _register(
    registry: Registry, task: str, folder: Path, final: RunRecord, evaluation: Evaluation
) -> Version:
    project = registry.project
    name, scores = project.model_name(task, folder.name), evaluation.targets.get(folder.name)
    with lock(project, "champions"):
        amendments = project.amendments(task)
        if not amendments.label and (version := registry.find(name, stored_hash(folder))):
            return version
        bundle = replace(Bundle.load(folder), labels=read_labels(project.outputs(task)))
        with suppress(TrainingError):  # the gate refuses it, and says why
            bundle = amendments.applied_to(bundle)
        tags = {"commit": final.tags.get(COMMIT, ""), "dirty": final.tags.get(DIRTY, "false")}
        tags["score"] = get_task(task).headline(scores)
        return registry.register(name, bundle, registry.store.run_id(final.key), scores, tags)


def _challenge(registry: Registry, task: str, target: str, version: Version) -> Decision:
    project, outputs = registry.project, registry.project.outputs(task)
    settings, amendments = project.task(task).gate, project.amendments(task)
    test = still_allowed(project, project.corpus_name(task), pd.read_parquet(outputs.test))

    def answer(bundle: Bundle[Any], clips: pd.DataFrame) -> Answers:
        conditions = project.task(task).test_conditions()
        return Answers.of({target: bundle}, clips, extractor_for(project, task), conditions)

    def judge(champion: Version | None) -> Verdict:
        challenger = replace(Bundle.load(registry.folder(version)), labels=read_labels(outputs))
        if lacking := amendments.lacking(challenger):
            return Verdict(False, lacking)
        if champion is None:
            return gate.judge(challenger, None, test, answer, settings)
        defender = registry.bundle(champion)
        with suppress(TrainingError):  # a run that may not promote has left it without the latest amendments
            defender = amendments.applied_to(defender)
        return gate.judge(
            challenger, defender, test, answer, settings, _outdated(project, challenger, defender)
        )

    conditions = read_json(project.outputs(task).fingerprints / "evaluate.json")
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
    task = challenger.task
    if reason := task.outdated(challenger, champion):
        return Outdated(reason)
    development, extractor = (
        pd.read_parquet(project.outputs(task.name).development),
        extractor_for(project, task.name),
    )

    def predict(bundle: Bundle[Any], clips: pd.DataFrame) -> pd.DataFrame:
        return predict_clips({bundle.about.target: bundle}, clips, extractor)

    if len(before := relabelled(champion, development)):
        confidence = project.task(task.name).gate.confidence
        return correction(challenger, champion, development.loc[before.index], before, predict, confidence)
    if any(each.outdates(champion) and not each.outdates(challenger) for each in project.all_amendments()):
        return Outdated("the champion learnt from the speech of someone who is forgotten")
    return None
