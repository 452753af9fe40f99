"""The gate's decisions in brief: for the terminal, and as Markdown for a CI job's summary."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from timbrel.files import atomic, read_json
from timbrel.project import TARGETS, Project
from timbrel.report.tables import markdown

Decisions = Mapping[str, Mapping[str, Any]]
"""By target, the fields of a promotion `Decision`."""

SYNTHETIC = "The demo corpus is synthetic: its scores show that the pipeline works, not how accurate it is."

OUTCOMES = {
    "promoted": "promoted to champion",
    "champion": "is the champion",
    "refused": "refused",
    "withheld": "passed, but this run promotes nothing",
    "replaced": "not restored",
}


def headline(target: str, metrics: Mapping[str, float]) -> str:
    metric, key = ("accuracy", "test_accuracy") if target == "speaker" else ("CCC", f"test_ccc_{target}")
    return f"{metric} {metrics[key]:.3f}" if key in metrics else "no test clip is rated"


def decision_table(project: Project, decisions: Decisions) -> pd.DataFrame:
    rows = []
    for task in project.tasks:
        metrics = read_json(project.outputs(task).metrics)
        for target in filter(decisions.__contains__, TARGETS[task]):
            decision = decisions[target]
            outcome = OUTCOMES[decision["outcome"]]
            if decision["champion"] not in (None, decision["version"]):
                outcome += f"; v{decision['champion']} stays"
            model = f"{decision['name']} v{decision['version']}" + " (synthetic)" * ("synthetic" in metrics)
            rows.append((model, headline(target, metrics), outcome, decision["reason"]))
    return pd.DataFrame(rows, columns=["Model", "Test score", "Outcome", "Verdict"])


def closing_summary(project: Project, decisions: Decisions) -> str:
    table = decision_table(project, decisions)
    lines = ["", table.drop(columns="Verdict").to_markdown(index=False, tablefmt="simple"), ""]
    for target, decision in decisions.items():
        if decision["outcome"] in ("refused", "replaced"):
            lines += [
                f"{target}: {decision['reason']}",
                f"  To promote it anyway: {promote_command(decision)}",
            ]
    lines += [SYNTHETIC] * _any_synthetic(project)
    lines += [
        "Report: reports/index.html",
        "Next:   timbrel ui (compare runs), timbrel predict PATH, timbrel serve",
    ]
    return "\n".join(lines)


def write_summary(project: Project, decisions: Decisions) -> None:
    parts = ["## Timbrel\n", markdown(decision_table(project, decisions))] + [SYNTHETIC] * _any_synthetic(
        project
    )
    with atomic(project.reports / "summary.md") as scratch:
        scratch.write_text("\n".join(parts) + "\n", "utf-8")


def promote_command(decision: Mapping[str, Any]) -> str:
    return f"timbrel models promote {decision['name']} {decision['version']}"


def _any_synthetic(project: Project) -> bool:
    return any("synthetic" in read_json(project.outputs(task).metrics) for task in project.tasks)
