"""Writing the report from the registry's decisions, after a run or a command that moves an alias."""

from collections.abc import Mapping
from pathlib import Path

from timbrel.registry.promotion import standing
from timbrel.registry.versions import Registry
from timbrel.report.page import page_is_current, write_page
from timbrel.report.summary import Decisions, write_summary
from timbrel.support.files import read_json


def write_report(registry: Registry, decisions: Decisions, run_ids: Mapping[str, str]) -> Path:
    """Write the page and its Markdown summary, and return the page. `run_ids` has each task's final run."""
    project = registry.project
    runs = {task: registry.store.run_address(run, project.experiment(task)) for task, run in run_ids.items()}
    write_summary(project, decisions)
    return write_page(project, decisions, runs)


def refresh_report(registry: Registry) -> None:
    """Update the outcomes in the report. It is left alone if some stage has run since it was written."""
    project, decisions, run_ids = registry.project, {}, {}
    if not page_is_current(project):
        return
    for task in project.tasks:
        for description in project.outputs(task).models.glob("*/bundle.json"):
            about = read_json(description)["about"]
            versions = registry.versions(project.model_name(task, about["target"]))
            judged = [
                each
                for each in versions
                if each.tags.get("origin") == about["origin"] and "gate.terms" in each.tags
            ]
            if not judged:
                return
            decisions[about["target"]], run_ids[task] = standing(registry, judged[0]), judged[0].run_id
    write_report(registry, decisions, run_ids)
