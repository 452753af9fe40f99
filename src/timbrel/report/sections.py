"""What the report says of one task: its models, their errors, the gate, the search and the corpus."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from timbrel.corpus.summary import HEADINGS
from timbrel.metrics.metric import Metric
from timbrel.project.datasets import extractor_for
from timbrel.project.layout import Outputs, Project
from timbrel.project.results import read_choices, read_evaluation, read_predictions, trials_table
from timbrel.report.readable import heading, readable, title
from timbrel.report.summary import Decisions, beaten_by_a_baseline, outcome_of, promote_command
from timbrel.support.files import read_json
from timbrel.support.records import COMMIT, DIRTY, load_records
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Target, Task
from timbrel.tasks.decisions import Decision
from timbrel.tasks.mistakes import worst_clips
from timbrel.tasks.results import AS_RECORDED, SCORE, TargetScores

CAVEATS = ("text-dependent", "speaker-dependent", "same session", "rater agreement")
"""The kinds of finding that qualify a score, and so are repeated at the top of the page."""
WORST_CLIPS = 8


def section(project: Project, name: str, decisions: Decisions) -> dict[str, Any]:
    task, outputs = get_task(name), project.outputs(name)
    evaluation, predictions = read_evaluation(outputs), read_predictions(outputs)
    test, varied = pd.read_parquet(outputs.test), list(project.task(name).space())
    exhibits, (final,) = task.exhibits(evaluation, test, predictions), load_records(outputs.train_run)
    decided = {target: decisions[target] for target in task.targets if target in decisions}
    findings = pd.DataFrame(read_json(outputs.findings), columns=["severity", "kind", "message"])
    warnings = [*evaluation.caveats, *findings.loc[findings["kind"].isin(CAVEATS), "message"]]
    if dropped := (findings["severity"] == "dropped").sum():
        warnings.append(f"{dropped} of the corpus's clips were left out. The findings below say why.")
    choices, trials = read_choices(outputs), trials_table(load_records(outputs.search_runs)[1:], varied)
    highest = trials.loc[trials["state"] == "complete", SCORE].max()
    chosen = [
        {"model": target, "trial": best.trial, "dev score": best.score} | best.values
        for target, best in choices.items()
    ]
    return {
        "name": name,
        "corpus": read_json(outputs.corpus),
        "trained": f"{datetime.fromtimestamp(final.ended, UTC):%Y-%m-%d %H:%M} UTC",
        "commit": final.tags.get(COMMIT, "")[:8],
        "uncommitted": final.tags.get(DIRTY) == "true",
        "models": [
            _model(task, outputs, target, evaluation.targets.get(target), each)
            for target, each in decided.items()
        ],
        "warnings": warnings,
        "figures": exhibits.figures,
        "tables": {title(key): readable(table) for key, table in exhibits.tables.items() if len(table)},
        "worst": {
            target: _worst(project, task, task.targets[target], test, predictions)
            for target in evaluation.targets
        },
        "gate": readable(_gate_table(decided, task.metric)),
        "chosen": readable(pd.DataFrame(chosen), varied),
        "varied": varied,
        "trials": trials,
        "chose_another_trial": any(trials[SCORE][choice.trial] < highest for choice in choices.values()),
        "splits": readable(_splits(pd.concat([pd.read_parquet(outputs.development), test]))),
        "dropped": dropped,
        "findings": readable(findings.replace({"severity": HEADINGS}).rename(columns={"severity": "effect"})),
        "checks": Counter(
            result["suite"].partition(".")[0]
            for result in read_json(outputs.expectations) + read_json(outputs.feature_expectations)
            if result["success"]
        ),
    }


def _model(
    task: Task[Any, Any], outputs: Outputs, target: str, scores: TargetScores | None, decision: Decision
) -> dict[str, Any]:
    facts = {"As recorded": task.headline(scores)}
    if scores and scores.under_conditions:
        by_condition = {
            name: row[task.metric.name] for name, row in scores.versions.items() if name != AS_RECORDED
        }
        worst = min(by_condition, key=by_condition.__getitem__)
        facts["Under conditions"] = f"{scores.under_conditions[task.metric.name]:.3f}"
        facts["Worst condition"] = f"{by_condition[worst]:.3f} ({worst})"
        for rate in task.targets[target].rates:  # the verdict gives them as recorded
            facts[f"{heading(rate.name)} under conditions"] = f"{scores.under_conditions[rate.name]:.1%}"
    if scores and scores.baselines:
        system = max(scores.baselines, key=scores.baselines.__getitem__)
        facts["Best baseline"] = f"{scores.baselines[system]:.3f} ({system})"
    facts["Front end"] = ", ".join(read_json(outputs.models / target / "bundle.json")["about"]["front_ends"])
    beaten = beaten_by_a_baseline(scores, decision, task.metric.name) if scores else ""
    return {
        "name": f"{decision.name} v{decision.version}",
        "facts": facts,
        "serves": decision.outcome in ("promoted", "champion"),
        "outcome": heading(outcome_of(decision)),
        "reason": decision.reason,
        "remark": beaten[:1].upper() + beaten[1:],
        "by_hand": promote_command(decision) if decision.outcome in ("refused", "replaced") else "",
    }


def _worst(
    project: Project, task: Task[Any, Any], target: Target, test: pd.DataFrame, predictions: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """A table of the clips, and the address of each one's audio."""
    clips = test.loc[worst_clips(task.metric, target, test, predictions, WORST_CLIPS)]
    labels = [name for name in ("speaker", "emotion") if name != target.label and (clips[name] != "").any()]
    table = clips[["file", *labels]].assign(
        label=clips[target.label], prediction=predictions[target.judged][clips.index]
    )
    extractor = extractor_for(project, task.name)
    return readable(table), [
        _address(extractor.path(clip), clip, project.reports) for clip in clips.to_dict("records")
    ]


def _address(path: Path, clip: dict[Any, Any], folder: Path) -> str:
    """The clip's URL, with the times of a segment. It is relative, so it works in a copy of the project."""
    edges = ("" if pd.isna(clip[edge]) else f"{clip[edge]:.3f}" for edge in ("start", "end"))
    times = ",".join(edges).rstrip(",")
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix())) + f"#t={times}" * bool(times)


def _splits(clips: pd.DataFrame) -> pd.DataFrame:
    table = clips.groupby("split").agg(
        clips=("id", "size"),
        speakers=("speaker", lambda names: names[names != ""].nunique()),
        minutes=("duration", lambda seconds: f"{seconds.sum() / 60:.1f}"),
    )
    return table.reindex(["train", "dev", "test"]).dropna().reset_index()


def _gate_table(decisions: Decisions, metric: Metric) -> pd.DataFrame:
    rows = []
    for target, decision in decisions.items():
        if figures := decision.figures:
            compared = [("overall", figures.metric, figures.overall)]
            compared += [(part, figures.metric, each) for part, each in figures.parts.items()]
            compared += [(emotion, metric.slice_name, each) for emotion, each in figures.emotions.items()]
            other = f"v{figures.against_version}" if figures.against_version else figures.against
            rows += [
                {
                    "model": target,
                    "compared with": other,
                    "test clips": part,
                    "metric": measure,
                    "count": difference.clips,
                    "score": difference.challenger,
                    "score to beat": difference.champion,
                    "gain, lower bound": difference.low,
                    "gain, upper bound": difference.high,
                }
                for part, measure, difference in compared
            ]
    return pd.DataFrame(rows)
