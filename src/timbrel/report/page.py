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
from timbrel.report.readable import heading, readable
from timbrel.report.sections import section
from timbrel.report.summary import SYNTHETIC, Decisions
from timbrel.support.files import atomic, hash_file, hash_json, read_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.records import load_records
from timbrel.tasks.catalogue import get_task

TEMPLATE = Path(__file__).with_name("page.html")
IMAGE = re.compile(r'<img data-of="([^"]+)" alt="([^"]*)" src="([^"]+)">')

Figures = dict[str, dict[str, str]]
"""By task and part of the page, each image under the text that describes it."""


def write_page(project: Project, decisions: Decisions, runs: Mapping[str, str]) -> Path:
    """`runs` has the address of each task's final run."""
    page, sections = _page(project), [section(project, task, decisions) for task in project.tasks]
    code = fingerprint(__name__, *(type(get_task(task)).__module__ for task in project.tasks))
    inputs = hash_json([code, [hash_file(path) for path in _sources(project)]])
    # Drawing takes seconds, so the figures of a page that has the same inputs are kept.
    earlier, figures = page.read_text("utf-8", "replace") if page.exists() else "", Figures()
    for place, text, image in IMAGE.findall(earlier) if inputs in earlier else ():
        figures.setdefault(place, {})[unescape(text)] = image
    for each in () if figures else sections:
        figures |= _drawn(each, project.outputs(each["name"]))

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["readable"] = readable
    html = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        inputs=inputs,
        project=project.params.project,
        synthetic_note=SYNTHETIC,
        tasks=sections,
        figures=figures,
        runs=runs,
    )
    with atomic(page) as scratch:
        scratch.write_text(html, "utf-8")
    return page


def can_rewrite_page(project: Project) -> bool:
    """Whether there is a page, and all that it was made from."""
    return all(path.is_file() for path in [_page(project), *_sources(project)])


def _page(project: Project) -> Path:
    return project.reports / "index.html"


def _sources(project: Project) -> list[Path]:
    paths = []
    for outputs in map(project.outputs, project.tasks):
        paths += [outputs.evaluation / "evaluation.json", outputs.evaluation / "predictions.parquet"]
        paths += [outputs.search_runs, outputs.train_run, outputs.importance, outputs.chosen]
        paths += [outputs.corpus, outputs.findings, outputs.development, outputs.test]
        paths += [outputs.expectations, outputs.feature_expectations]
    return paths


def _drawn(task: dict[str, Any], outputs: Outputs) -> Figures:
    from timbrel.report import plots

    search = {}
    if len(task["trials"]):
        search["Search history"] = plots.search_history(task["trials"])
    if importance := read_json(outputs.importance):
        search["Parameter importance"] = plots.bars(
            "Parameter importance", pd.Series(importance).rename(heading)
        )
    if len(curves := curves_table(*load_records(outputs.train_run))):
        search["Learning curves"] = plots.learning_curves(
            "Final fit", curves.set_index("step").rename(columns=heading)
        )
    return {
        f"{task['name']} results": dict(map(plots.draw, task["figures"])),
        f"{task['name']} search": search,
    }
