"""Stage: runs into MLflow, bundles into the registry, each through the gate, and the report.

DVC cannot see the store, so this always runs, and does only what the store lacks.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.enrolment import Enrolments
from timbrel.files import hash_json, read_json
from timbrel.project import TARGETS, Project
from timbrel.records import RunRecord, load_records
from timbrel.report.page import write_page
from timbrel.report.summary import closing_summary, headline, write_summary
from timbrel.tasks.bundle import Bundle, stored_hash
from timbrel.tasks.scoring import predict_clips
from timbrel.tracking.connection import lock
from timbrel.tracking.lineage import COMMIT
from timbrel.tracking.promotion import Decision, bring_enrolments_into_force, challenge
from timbrel.tracking.registry import Registry, Version

if TYPE_CHECKING:
    from timbrel.tracking.gate import Verdict


def run(project: Project) -> None:
    registry, decisions, finals = Registry(project), {}, []
    for task in project.tasks:
        outputs, final = project.outputs(task), final_record(project, task)
        registry.store.send([*load_records(outputs.search_runs), final])
        finals.append(final)
        test = pd.read_parquet(outputs.test)
        if task == "speaker":
            bring_enrolments_into_force(registry)
        for target in TARGETS[task]:
            if (outputs.models / target).is_dir():
                decisions[target] = asdict(_publish(registry, task, outputs.models / target, final, test))
    page = write_page(project, decisions)
    for final in finals:
        registry.store.attach(final.key, page)
    write_summary(project, decisions)
    print(closing_summary(project, decisions))


def final_record(project: Project, task: str) -> RunRecord:
    outputs = project.outputs(task)
    (trained,) = load_records(outputs.train_run)
    scores = {name: value for name, value in read_json(outputs.metrics).items() if name != "synthetic"}
    return replace(trained, key=hash_json([trained.key, scores]), metrics=trained.metrics | scores)


def _publish(registry: Registry, task: str, folder: Path, final: RunRecord, test: pd.DataFrame) -> Decision:
    project, target = registry.project, folder.name
    name, gate = project.model_name(task, target), project.task(task).gate
    others = [other for other in TARGETS[task] if other != target] + ["mean"] * (task == "attributes")
    scores = {
        key: value
        for key, value in final.metrics.items()
        if key.startswith("test_") and not any(other in key for other in others)
    }
    with lock(project, "champions"):
        version = registry.find(name, stored_hash(folder))
        if version is None:
            tags = {"commit": final.tags.get(COMMIT, ""), "score": headline(target, scores)}
            version = registry.register(
                name, Bundle.load(folder), registry.store.run_id(final.key), scores, tags
            )

    def predict(bundle: Bundle, clips: pd.DataFrame) -> pd.DataFrame:
        return predict_clips({target: bundle.model}, clips, project.corpus(task), project.cache)

    def judge(champion: Version | None) -> "Verdict":
        from timbrel.tracking import gate as rules

        defender = registry.bundle(champion) if champion else None
        if defender and task == "speaker":  # a run that may not promote has left the champion as it was
            defender = Enrolments.of(project).applied_to(defender)
        return rules.judge(Bundle.load(folder), defender, test, predict, gate)

    return challenge(
        registry,
        version,
        judge,
        hash_json([data_hash(test), gate.flat(), Enrolments.of(project, task).label]),
    )
