"""The gate's decisions in brief: for the terminal, and as Markdown for a CI job's summary."""

import math
from collections.abc import Mapping

import pandas as pd

from timbrel.project.datasets import read_info
from timbrel.project.layout import Project
from timbrel.project.results import read_evaluation
from timbrel.report.tables import markdown, plain_text
from timbrel.support.files import atomic
from timbrel.support.markdown import escape
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Target
from timbrel.tasks.decisions import Decision
from timbrel.tasks.results import AS_RECORDED, TargetScores

Decisions = Mapping[str, Decision]
"""The decision for each target, such as `arousal`."""

SYNTHETIC = "The demo corpus is synthetic: its scores show that the pipeline works, not how accurate it is."

OUTCOMES = {
    "promoted": "promoted to champion",
    "champion": "is the champion",
    "refused": "refused",
    "withheld": "passed, but this run promotes nothing",
    "replaced": "was the champion earlier",
}


def outcome_of(decision: Decision) -> str:
    if decision.champion in (None, decision.version):
        return OUTCOMES[decision.outcome]
    if decision.outcome != "champion":
        return f"{OUTCOMES[decision.outcome]}; v{decision.champion} stays the champion"
    if decision.champion and decision.champion > decision.version:
        return f"is the champion as v{decision.champion}, with the latest enrolments"
    return f"is the same trained model as the champion, v{decision.champion}"


def decision_table(project: Project, decisions: Decisions) -> pd.DataFrame:
    rows = []
    for task in map(get_task, project.tasks):
        outputs = project.outputs(task.name)
        scores, synthetic = read_evaluation(outputs).targets, read_info(outputs).synthetic
        for target in filter(decisions.__contains__, task.targets):
            decision = decisions[target]
            model = f"{decision.name} v{decision.version}" + " (synthetic)" * synthetic
            own, metric = scores.get(target), task.metric.name
            degraded = f"{own.under_conditions[metric]:.3f}" if own and own.under_conditions else ""
            rows.append((model, task.headline(own), degraded, outcome_of(decision), decision.reason))
    return pd.DataFrame(rows, columns=["Model", "Test score", "Under conditions", "Outcome", "Verdict"])


def remarks(project: Project, decisions: Decisions) -> list[str]:
    """Sentences for the summary: each model's rates, any baseline that beats it, and the caveats."""
    sentences = []
    for task in map(get_task, project.tasks):
        evaluation = read_evaluation(project.outputs(task.name))
        for name, scores in evaluation.targets.items():
            own = [_rates(task.targets[name], scores)]
            if name in decisions:
                own.append(beaten_by_a_baseline(scores, decisions[name], task.metric.name))
            sentences += [f"{name}: {sentence}" for sentence in own if sentence]
        sentences += [f"{task.name}: {caveat}" for caveat in evaluation.caveats]
    if any(read_info(project.outputs(task)).synthetic for task in project.tasks):
        sentences.append(SYNTHETIC)
    return sentences


def _rates(target: Target, scores: TargetScores) -> str:
    """A sentence with the target's rates, such as the share of clips named wrongly; empty if it has none."""
    parts = {AS_RECORDED: scores.versions[AS_RECORDED], "under conditions": scores.under_conditions}
    clauses = [
        f"of the clips {part}, "
        + " and ".join(f"{row[rate.name]:.1%} are {rate.name}" for rate in target.rates)
        for part, row in parts.items()
        if row
    ]
    return f"{'; '.join(clauses)}." if target.rates else ""


def beaten_by_a_baseline(scores: TargetScores, decision: Decision, metric: str) -> str:
    """A sentence if the best baseline scores above the champion, and otherwise an empty string.

    Where the champion was not scored on these test clips, this run's model is compared in its place.
    """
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
    lines = ["", plain_text(table.drop(columns="Verdict")), ""]
    for target, decision in decisions.items():
        if decision.outcome in ("refused", "replaced"):
            lines += [
                f"{target}: {decision.reason}",
                f"  To promote it anyway: {promote_command(decision)}",
            ]
    lines += remarks(project, decisions)
    lines += [
        "Report: reports/index.html",
        "Next:   timbrel ui (compare runs), timbrel predict PATH, timbrel serve",
    ]
    return "\n".join(lines)


def write_summary(project: Project, decisions: Decisions) -> None:
    parts = ["## Timbrel\n", markdown(decision_table(project, decisions))]
    parts += [f"{escape(remark)}\n" for remark in remarks(project, decisions)]
    with atomic(project.reports / "summary.md") as scratch:
        scratch.write_text("\n".join(parts) + "\n", "utf-8")


def promote_command(decision: Decision) -> str:
    return f"timbrel models promote {decision.name} {decision.version}"
