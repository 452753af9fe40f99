"""The gate's decisions in brief: for the terminal, and as Markdown for a CI job's summary."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from timbrel.project.datasets import read_info
from timbrel.project.layout import Project
from timbrel.project.results import read_evaluation
from timbrel.report.tables import markdown
from timbrel.support.files import atomic
from timbrel.support.markdown import escape
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Task
from timbrel.tasks.decisions import Decision
from timbrel.tasks.results import AS_RECORDED, TargetScores

Decisions = Mapping[str, Decision]
"""By target."""

SYNTHETIC = "The demo corpus is synthetic: its scores show that the pipeline works, not how accurate it is."

OUTCOMES = {
    "promoted": "promoted to champion",
    "champion": "is the champion",
    "refused": "refused",
    "withheld": "passed, but this run promotes nothing",
    "replaced": "not restored",
}


def outcome_of(decision: Decision) -> str:
    if decision.champion in (None, decision.version):
        return OUTCOMES[decision.outcome]
    if decision.outcome == "champion":
        return f"is the champion as v{decision.champion}, with the latest enrolments"
    return f"{OUTCOMES[decision.outcome]}; v{decision.champion} stays"


def decision_table(project: Project, decisions: Decisions) -> pd.DataFrame:
    rows = []
    for task in map(get_task, project.tasks):
        outputs = project.outputs(task.name)
        scores, synthetic = read_evaluation(outputs).targets, read_info(outputs).synthetic
        for target in filter(decisions.__contains__, task.targets):
            decision = decisions[target]
            model = f"{decision.name} v{decision.version}" + " (synthetic)" * synthetic
            own, metric = scores.get(target), task.metric.name
            changed = f"{own.under_conditions[metric]:.3f}" if own and own.under_conditions else ""
            rows.append((model, task.headline(own), changed, outcome_of(decision), decision.reason))
    return pd.DataFrame(rows, columns=["Model", "Test score", "Under conditions", "Outcome", "Verdict"])


def remarks(project: Project, decisions: Decisions) -> list[str]:
    """What users get from a model besides its score, and what its evaluation warns of."""
    sentences = []
    for task in map(get_task, project.tasks):
        evaluation = read_evaluation(project.outputs(task.name))
        for name, scores in evaluation.targets.items():
            sentences += [
                f"{name}: {each}" for each in model_remarks(task, name, scores, decisions.get(name))
            ]
        sentences += [f"{task.name}: {caveat}" for caveat in evaluation.caveats]
    return sentences


def model_remarks(
    task: Task[Any, Any], target: str, scores: TargetScores, decision: Decision | None
) -> list[str]:
    parts = {AS_RECORDED: scores.versions[AS_RECORDED], "under conditions": scores.under_conditions}
    rates = task.targets[target].rates
    shown = [
        f"{part}, " + " and ".join(f"{rate.name} {row[rate.name]:.1%}" for rate in rates)
        for part, row in parts.items()
        if row and rates
    ]
    beaten = beaten_by_a_baseline(scores, decision, task.metric.name) if decision else ""
    return [f"{'; '.join(shown)}."] * bool(shown) + [beaten] * bool(beaten)


def beaten_by_a_baseline(scores: TargetScores, decision: Decision, metric: str) -> str:
    """Empty unless a baseline scores above the champion, or above this run's model if it alone is scored."""
    figures, model, score = decision.figures, f"v{decision.version}", scores.headline
    if decision.outcome in ("promoted", "champion"):
        model = "the champion"
    elif figures and decision.champion and figures.against_version == decision.champion:
        model, score = "the champion", figures.parts.get(AS_RECORDED, figures.overall).champion
    system, best = max(scores.baselines.items(), key=lambda each: each[1], default=("", -math.inf))
    if not round(best, 3) > round(score, 3):
        return ""
    return f"the baseline {system} beats {model} as recorded, with {metric} {best:.3f} against {score:.3f}."


def closing_summary(project: Project, decisions: Decisions) -> str:
    table = decision_table(project, decisions)
    lines = [
        "",
        table.drop(columns="Verdict").to_markdown(index=False, tablefmt="simple", disable_numparse=True),
        "",
    ]
    for target, decision in decisions.items():
        if decision.outcome in ("refused", "replaced"):
            lines += [
                f"{target}: {decision.reason}",
                f"  To promote it anyway: {promote_command(decision)}",
            ]
    lines += remarks(project, decisions) + [SYNTHETIC] * _any_synthetic(project)
    lines += [
        "Report: reports/index.html",
        "Next:   timbrel ui (compare runs), timbrel predict PATH, timbrel serve",
    ]
    return "\n".join(lines)


def write_summary(project: Project, decisions: Decisions) -> None:
    parts = ["## Timbrel\n", markdown(decision_table(project, decisions))]
    parts += [f"{escape(remark)}\n" for remark in remarks(project, decisions)] + [SYNTHETIC] * _any_synthetic(
        project
    )
    with atomic(project.reports / "summary.md") as scratch:
        scratch.write_text("\n".join(parts) + "\n", "utf-8")


def promote_command(decision: Decision) -> str:
    return f"timbrel models promote {decision.name} {decision.version}"


def _any_synthetic(project: Project) -> bool:
    return any(read_info(project.outputs(task)).synthetic for task in project.tasks)
