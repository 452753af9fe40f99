"""`reports/index.html`: one self-contained page for all tasks."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from timbrel.files import atomic, hash_file, hash_json, read_json
from timbrel.fingerprint import fingerprint
from timbrel.project import TARGETS, Outputs, Project
from timbrel.report.summary import SYNTHETIC, Decisions, decision_table, promote_command

TEMPLATE = Path(__file__).with_name("page.html")
CAVEATS = ("text-dependent", "speaker-dependent")
TEXT_COLUMNS = dict.fromkeys(
    ["file", "speaker", "nearest_speaker", "true_speaker", "predicted", "emotion", "true_emotion"], str
)


def write_page(project: Project, decisions: Decisions) -> Path:
    """Drawing takes seconds, so a page that shows the same inputs already is kept."""
    page, outputs = project.reports / "index.html", [project.outputs(task) for task in project.tasks]
    sources = [path for each in outputs for path in _sources(each)]
    inputs = hash_json([fingerprint(__name__), decisions, [hash_file(path) for path in [TEMPLATE, *sources]]])
    if page.exists() and inputs.encode() in page.read_bytes():
        return page
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["cell"] = _cell
    html = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        inputs=inputs,
        project=project.params.project,
        summary=decision_table(project, decisions),
        synthetic_note=SYNTHETIC,
        tasks=[_section(project, task, decisions) for task in project.tasks],
    )
    with atomic(page) as scratch:
        scratch.write_text(html, "utf-8")
    return page


def _sources(outputs: Outputs) -> list[Path]:
    reports = sorted(path for path in outputs.metrics.parent.rglob("*") if path.is_file())
    return [
        *reports,
        outputs.corpus,
        outputs.findings,
        outputs.expectations,
        outputs.chosen,
        outputs.development,
    ]


def _section(project: Project, task: str, decisions: Decisions) -> dict[str, Any]:
    outputs = project.outputs(task)
    tables = {
        path.stem: _read(path)
        for path in sorted(outputs.tables.glob("*.csv"), key=lambda path: (path.stem != "scores", path))
    }
    targets = [target for target in TARGETS[task] if target in decisions]
    clips = pd.concat(map(pd.read_parquet, (outputs.development, outputs.test)))
    splits = clips.groupby("split").agg(
        clips=("id", "size"),
        speakers=("speaker", lambda names: names[names != ""].nunique()),
        minutes=("duration", lambda seconds: round(seconds.sum() / 60)),
    )
    if "confusion" in tables:
        counts = tables.pop("confusion")
        mistakes = counts[counts["speaker"] != counts["predicted"]]
        tables["most frequent confusions"] = mistakes.sort_values("clips", ascending=False).head(10)
    chosen = read_json(outputs.chosen)
    refused = [decisions[target] for target in targets if decisions[target]["outcome"] == "refused"]
    return {
        "name": task,
        "corpus": read_json(outputs.corpus),
        "caveats": [each["message"] for each in read_json(outputs.findings) if each["kind"] in CAVEATS],
        "splits": splits.reindex(["train", "dev", "test"]).dropna().reset_index(),
        "findings": pd.DataFrame(read_json(outputs.findings), columns=["severity", "kind", "message"]),
        "expectations": pd.DataFrame(
            read_json(outputs.expectations) + read_json(outputs.feature_expectations)
        ),
        "metrics": pd.DataFrame(read_json(outputs.metrics).items(), columns=["metric", "value"]),
        "tables": {
            name.replace("_", " ").capitalize(): table for name, table in tables.items() if len(table)
        },
        "gate": _gate_table({target: decisions[target]["figures"] for target in targets}),
        "by_hand": [promote_command(decision) for decision in refused],
        "chosen": pd.DataFrame(
            [
                {"model": name, "trial": best["trial"], "dev score": best["score"]} | best["values"]
                for name, best in chosen.items()
            ]
        ),
        "trials": _read(outputs.trials),
        "result_figures": _result_figures(outputs, targets),
        "search_figures": _search_figures(outputs),
    }


def _result_figures(outputs: Outputs, targets: list[str]) -> dict[str, str]:
    from timbrel.report import plots

    rows = _read(outputs.predictions)
    if targets != ["speaker"]:
        return {
            f"Predicted against rated {name}": plots.against_ratings(name, rows[f"true_{name}"], rows[name])
            for name in targets
        }
    figures = {"Confusion matrix": plots.confusions(rows["true_speaker"], rows["nearest_speaker"])}
    by_emotion = (rows["true_speaker"] == rows["nearest_speaker"]).groupby(rows["true_emotion"]).mean()
    if len(by_emotion):
        figures["Accuracy by emotion"] = plots.bars(
            "Accuracy by emotion", by_emotion.index.to_series(), by_emotion
        )
    return figures


def _search_figures(outputs: Outputs) -> dict[str, str]:
    from timbrel.report import plots

    figures = {}
    if len(trials := _read(outputs.trials)):
        figures["Search history"] = plots.search_history(trials)
    if len(importance := _read(outputs.importance)):
        title = "Parameter importance"
        figures[title] = plots.bars(title, importance["setting"], importance["importance"])
    if len(curves := _read(outputs.curves)):
        figures["Learning curves"] = plots.learning_curves("Final fit", curves.set_index("step"))
    return figures


def _gate_table(figures_by_target: dict[str, dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for target, figures in figures_by_target.items():
        if "metric" in figures:
            against = f"v{figures['against_version']}" if figures["against_version"] else figures["against"]
            per_emotion = "-RMSE / deviation" if figures["metric"] == "CCC" else figures["metric"]
            compared = [("all", figures["metric"], figures)]
            compared += [(emotion, per_emotion, each) for emotion, each in figures["emotions"].items()]
            rows += [
                (
                    target,
                    emotion,
                    against,
                    metric,
                    *map(each.get, ("clips", "challenger", "champion", "low", "high")),
                )
                for emotion, metric, each in compared
            ]
    columns = [
        "model",
        "emotion",
        "against",
        "metric",
        "clips",
        "ours",
        "theirs",
        "gain at least",
        "gain at most",
    ]
    return pd.DataFrame(rows, columns=columns)


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=TEXT_COLUMNS, keep_default_na=False, na_values=[""])


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:g}" if 0 < abs(value) < 0.01 or (value > 1 and value.is_integer()) else f"{value:.3f}"
