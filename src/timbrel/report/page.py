"""`reports/index.html`: one page for all tasks. It needs no network, and plays the project's own audio."""

import re
from collections.abc import Mapping
from html import unescape
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from timbrel.project.layout import Outputs, Project
from timbrel.project.results import curves_table
from timbrel.report.readable import NOTES, has_long_word, heading, least_width, readable
from timbrel.report.sections import section
from timbrel.report.summary import SYNTHETIC, Decisions
from timbrel.support.files import atomic, hash_file, hash_json, read_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.records import load_records
from timbrel.tasks.catalogue import get_task

TEMPLATE = Path(__file__).with_name("page.html")
IMAGE = re.compile(r'<img data-of="([^"]+)" alt="([^"]*)" src="([^"]+)">')
CODE = re.compile(r"`([^`]+)`")
"""Messages put commands and column names between backticks."""

Figures = dict[str, dict[str, str]]
"""The images of each part of the page, such as `speaker results`, by their alternative text."""


def write_page(project: Project, decisions: Decisions, runs: Mapping[str, str]) -> Path:
    """`runs` has the address of each task's final run."""
    sections = [section(project, task, decisions) for task in project.tasks]
    code = fingerprint(__name__, *(type(get_task(task)).__module__ for task in project.tasks))
    inputs = " ".join([code, *(_results_hash(project.outputs(task)) for task in project.tasks)])
    # Drawing takes seconds, so the figures of the earlier page are kept if it had the same inputs.
    earlier, figures = _read_page(project), Figures()
    if inputs in earlier:
        for place, text, image in IMAGE.findall(earlier):
            figures.setdefault(place, {})[unescape(text)] = image
    else:
        for each in sections:
            figures |= _drawn(each, project.outputs(each["name"]))

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"readable": readable, "least_width": least_width, "split_at_code": CODE.split}
    environment.globals |= {"notes": NOTES, "has_long_word": has_long_word}
    html = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        inputs=inputs,
        project=project.params.project,
        synthetic_note=SYNTHETIC,
        tasks=sections,
        figures=figures,
        runs=runs,
    )
    with atomic(_page(project)) as scratch:
        scratch.write_text(html, "utf-8")
    return _page(project)


def page_is_current(project: Project) -> bool:
    """Whether the page shows the results that are in `outputs/` now, and so can be written again from them.

    After only some of the stages have run, the test clips may no longer match the predictions.
    """
    page = _read_page(project)
    return all(
        all(path.is_file() for path in (*_figure_sources(outputs), *_other_sources(outputs)))
        and _results_hash(outputs) in page
        for outputs in map(project.outputs, project.tasks)
    )


def _page(project: Project) -> Path:
    return project.reports / "index.html"


def _read_page(project: Project) -> str:
    return _page(project).read_text("utf-8", "replace") if _page(project).exists() else ""


def _results_hash(outputs: Outputs) -> str:
    return hash_json([hash_file(path) for path in _figure_sources(outputs)])


def _figure_sources(outputs: Outputs) -> list[Path]:
    evaluation = [outputs.evaluation / "evaluation.json", outputs.evaluation / "predictions.parquet"]
    return [*evaluation, outputs.test, outputs.search_runs, outputs.importance, outputs.train_run]


def _other_sources(outputs: Outputs) -> list[Path]:
    checks = [outputs.findings, outputs.expectations, outputs.feature_expectations]
    return [outputs.corpus, outputs.development, outputs.chosen, *checks]


def _drawn(task: dict[str, Any], outputs: Outputs) -> Figures:
    from timbrel.report import plots

    search = {}
    if len(task["trials"]):
        search["Search history"] = plots.search_history(task["trials"])
    if importance := read_json(outputs.importance):
        search["Parameter importance"] = plots.bars(
            "Parameter importance", pd.Series(importance).rename(heading)
        )
    if len(curves := curves_table(*load_records(outputs.train_run))) > 1:  # one point is no curve
        search["Learning curves"] = plots.learning_curves(
            "Final fit", curves.set_index("step").rename(columns=heading)
        )
    return {
        f"{task['name']} results": dict(map(plots.draw, task["figures"])),
        f"{task['name']} search": search,
    }
