"""Stage: runs into MLflow, bundles into the registry, each through the gate, and the report.

DVC cannot see the store, so this always runs, and does only what the store lacks.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.corpus.slices import values_of
from timbrel.project.datasets import extractor_for
from timbrel.project.layout import Project
from timbrel.project.results import read_evaluation
from timbrel.registry import gate
from timbrel.registry.promotion import bring_amendments_into_force, challenge
from timbrel.registry.versions import Registry, Version
from timbrel.report.page import write_page
from timbrel.report.summary import closing_summary, write_summary
from timbrel.support.files import hash_json, read_json
from timbrel.support.records import RunRecord, load_records
from timbrel.tasks.bundle import Bundle, stored_hash
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.decisions import Decision, Verdict
from timbrel.tasks.results import Evaluation
from timbrel.tasks.trials import Answers
from timbrel.tracking.connection import lock
from timbrel.tracking.lineage import COMMIT


def run(project: Project) -> None:
    registry, decisions, finals = Registry(project), {}, []
    for task in project.tasks:
        outputs = project.outputs(task)
        evaluation, test = read_evaluation(outputs), pd.read_parquet(outputs.test)
        (trained,) = load_records(outputs.train_run)
        key = hash_json([trained.key, evaluation.metrics])
        final = replace(trained, key=key, metrics=trained.metrics | evaluation.metrics)
        registry.store.send([*load_records(outputs.search_runs), final])
        finals.append(final)
        for target in get_task(task).targets:
            bring_amendments_into_force(registry, project.model_name(task, target))
            if (folder := outputs.models / target).is_dir():
                version = _register(registry, task, folder, final, evaluation)
                decisions[target] = _challenge(registry, task, folder, version, test)
    page = write_page(project, decisions)
    for final in finals:
        registry.store.attach(final.key, page)
    write_summary(project, decisions)
    print(closing_summary(project, decisions))


def _register(
    registry: Registry, task: str, folder: Path, final: RunRecord, evaluation: Evaluation
) -> Version:
    name, scores = registry.project.model_name(task, folder.name), evaluation.targets.get(folder.name)
    with lock(registry.project, "champions"):
        if version := registry.find(name, stored_hash(folder)):
            return version
        tags = {"commit": final.tags.get(COMMIT, ""), "score": get_task(task).headline(scores)}
        run_id = registry.store.run_id(final.key)
        return registry.register(name, Bundle.load(folder), run_id, scores, tags)


def _challenge(registry: Registry, task: str, folder: Path, version: Version, test: pd.DataFrame) -> Decision:
    project = registry.project
    settings, amendments = project.task(task).gate, project.amendments(task)

    def answer(bundle: Bundle[Any], clips: pd.DataFrame) -> Answers:
        conditions = project.task(task).test_conditions()
        return Answers.of({folder.name: bundle}, clips, extractor_for(project, task), conditions)

    def judge(champion: Version | None) -> Verdict:
        # A run that may not promote has left the champion without the latest amendments.
        defender = amendments.applied_to(registry.bundle(champion)) if champion else None
        return gate.judge(Bundle.load(folder), defender, test, answer, settings)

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
