"""`reports/index.html`: one self-contained page for all tasks."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from timbrel.metrics.metric import Metric
from timbrel.project.layout import Outputs, Project
from timbrel.project.results import (
    curves_table,
    read_choices,
    read_evaluation,
    read_predictions,
    trials_table,
)
from timbrel.report.summary import SYNTHETIC, Decisions, decision_table, promote_command, remarks
from timbrel.support.files import atomic, hash_file, hash_json, read_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.records import load_records
from timbrel.tasks.catalogue import get_task

TEMPLATE = Path(__file__).with_name("page.html")
CAVEATS = ("text-dependent", "speaker-dependent", "same sitting", "rater agreement")


def write_page(project: Project, decisions: Decisions) -> Path:
    """Drawing takes seconds, so a page that shows the same inputs already is kept."""
    page, outputs = project.reports / "index.html", [project.outputs(task) for task in project.tasks]
    sources = [path for each in outputs for path in _sources(each)]
    code = fingerprint(__name__, *(type(get_task(task)).__module__ for task in project.tasks))
    inputs = hash_json([code, repr(decisions), [hash_file(path) for path in [TEMPLATE, *sources]]])
    if page.exists() and inputs.encode() in page.read_bytes():
        return page
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["cell"] = _cell
    html = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        inputs=inputs,
        project=project.params.project,
        summary=decision_table(project, decisions),
        remarks=remarks(project, decisions),
        synthetic_note=SYNTHETIC,
        tasks=[_section(project, task, decisions) for task in project.tasks],
    )
    with atomic(page) as scratch:
        scratch.write_text(html, "utf-8")
    return page


def _sources(outputs: Outputs) -> list[Path]:
    return [
        *sorted(path for path in outputs.evaluation.rglob("*") if path.is_file()),
        outputs.search_runs,
        outputs.train_run,
        outputs.corpus,
        outputs.findings,
        outputs.expectations,
        outputs.chosen,
        outputs.development,
    ]


def _section(project: Project, name: str, decisions: Decisions) -> dict[str, Any]:
    from timbrel.report import plots

    task, outputs = get_task(name), project.outputs(name)
    evaluation, test = read_evaluation(outputs), pd.read_parquet(outputs.test)
    exhibits = task.exhibits(evaluation, test, read_predictions(outputs))
    decided = {target: decisions[target] for target in task.targets if target in decisions}
    trials = trials_table(load_records(outputs.search_runs)[1:], list(project.task(name).space()))
    clips = pd.concat([pd.read_parquet(outputs.development), test])
    splits = clips.groupby("split").agg(
        clips=("id", "size"),
        speakers=("speaker", lambda names: names[names != ""].nunique()),
        minutes=("duration", lambda seconds: round(seconds.sum() / 60)),
    )
    refused = [decision for decision in decided.values() if decision.outcome == "refused"]
    return {
        "name": name,
        "corpus": read_json(outputs.corpus),
        "caveats": [each["message"] for each in read_json(outputs.findings) if each["kind"] in CAVEATS],
        "splits": splits.reindex(["train", "dev", "test"]).dropna().reset_index(),
        "findings": pd.DataFrame(read_json(outputs.findings), columns=["severity", "kind", "message"]),
        "expectations": pd.DataFrame(
            read_json(outputs.expectations) + read_json(outputs.feature_expectations)
        ),
        "metrics": pd.DataFrame(evaluation.metrics.items(), columns=["metric", "value"]),
        "tables": {
            title.replace("_", " ").capitalize(): table
            for title, table in exhibits.tables.items()
            if len(table)
        },
        "gate": _gate_table(decided, task.metric),
        "by_hand": [promote_command(decision) for decision in refused],
        "chosen": pd.DataFrame(
            [
                {"model": target, "trial": best.trial, "dev score": best.score} | best.values
                for target, best in read_choices(outputs).items()
            ]
        ),
        "trials": trials,
        "result_figures": dict(map(plots.draw, exhibits.figures)),
        "search_figures": _search_figures(outputs, trials),
    }


def _search_figures(outputs: Outputs, trials: pd.DataFrame) -> dict[str, str]:
    from timbrel.report import plots

    figures = {}
    if len(trials):
        figures["Search history"] = plots.search_history(trials)
    if importance := read_json(outputs.importance):
        figures["Parameter importance"] = plots.bars("Parameter importance", pd.Series(importance))
    if len(curves := curves_table(*load_records(outputs.train_run))):
        figures["Learning curves"] = plots.learning_curves("Final fit", curves.set_index("step"))
    return figures


def _gate_table(decisions: Decisions, metric: Metric) -> pd.DataFrame:
    rows = []
    for target, decision in decisions.items():
        if figures := decision.figures:
            compared = [("overall", figures.metric, figures.overall)]
            compared += [(part, figures.metric, each) for part, each in figures.parts.items()]
            compared += [(emotion, metric.slice_name, each) for emotion, each in figures.emotions.items()]
            rows += [
                {
                    "model": target,
                    "clips scored": part,
                    "against": f"v{figures.against_version}" if figures.against_version else figures.against,
                    "metric": measure,
                    "count": difference.clips,
                    "ours": difference.challenger,
                    "theirs": difference.champion,
                    "gain at least": difference.low,
                    "gain at most": difference.high,
                }
                for part, measure, difference in compared
            ]
    return pd.DataFrame(rows)


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:g}" if 0 < abs(value) < 0.01 or (value > 1 and value.is_integer()) else f"{value:.3f}"
