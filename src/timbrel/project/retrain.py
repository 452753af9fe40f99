"""What CI does: pull, reproduce, push and record. It runs the same way on any machine."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from timbrel.features.catalogue import pretrained
from timbrel.project.layout import DEMO, Project
from timbrel.project.scaffold import create_project
from timbrel.project.template import require_current
from timbrel.support.errors import TimbrelError
from timbrel.support.progress import note
from timbrel.support.services import shared_uri
from timbrel.support.yaml_files import read_yaml

DVC = (sys.executable, "-m", "dvc")
RECORDED = ["dvc.lock", "splits", "reports"]


def retrain(project: Project, commit: bool) -> str:
    """Pull the corpora, run the pipeline and push its results. Returns the summary as Markdown."""
    require_current(project.root)
    has_remote = bool(_run(project.root, *DVC, "config", "core.remote", check=False).stdout.strip())
    absent = [
        name for name, there in (("DVC remote", has_remote), ("tracking server", shared_uri())) if not there
    ]
    if absent:
        notice = (
            f"No {' and no '.join(absent)} is set, so this run trained on the demo corpus and kept nothing."
        )
        note(notice)
        return f"{_on_the_demo(project)}\n{notice}\n"

    if pins := _pins(project):
        _dvc(project.root, "pull", *pins)
    # Earlier results only save time, and a first run has none.
    _run(project.root, *DVC, "pull", "--allow-missing", "dvc.yaml", check=False)
    _dvc(project.root, "repro")
    if project.may_promote:
        _dvc(project.root, "push", "dvc.yaml")
        if commit:
            _record(project.root)
    return (project.reports / "summary.md").read_text("utf-8")


def _pins(project: Project) -> list[str]:
    """The `.dvc` files of what this configuration reads, and no others."""
    folders = [corpus.folder for task in project.tasks for corpus in project.corpora(task)]
    folders += [folder for task in project.tasks for folder in project.task(task).training_folders()]
    folders += [folder for task in project.tasks for folder in project.task(task).scoring.folders().named()]
    folders += [folder for task in project.tasks for folder in project.amendments(task).dvc_folders()]
    views = [view for task in project.tasks for view in project.task(task).views("test")]
    folders += [weights for view in views if (weights := pretrained(view.front_end))]
    candidates = (f"{path}.dvc" for folder in folders for path in (Path(folder), *Path(folder).parents))
    return sorted({pin for pin in candidates if (project.root / pin).is_file()})


def _on_the_demo(project: Project) -> str:
    """Train on the demo corpus in a temporary project, so that this project's results do not change."""
    params = read_yaml(project.root / "params.yaml")
    for task in project.tasks:
        model = project.task(task).model.without_folders().model_dump(mode="json", exclude_defaults=True)
        params["tasks"][task].update(
            corpus=DEMO, name=None, data={}, model=model, scoring={}, more_corpora=[]
        )
        params["tasks"][task].get("gate", {}).pop("by", None)
        params["tasks"][task].pop("features", None)  # an encoder's file may exist only on the remote
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        create_project(folder)
        YAML(typ="safe", pure=True).dump(params, folder / "params.yaml")
        for variable in ("MLFLOW_TRACKING_URI", "OPTUNA_STORAGE"):
            os.environ.pop(variable, None)
        _dvc(folder, "repro")
        project.reports.mkdir(exist_ok=True)
        shutil.copyfile(folder / "reports" / "index.html", project.reports / "demo.html")
        return (folder / "reports" / "summary.md").read_text("utf-8")


def _record(root: Path) -> None:
    _run(root, "git", "add", "--", *RECORDED)
    if _run(root, "git", "diff", "--cached", "--quiet", "--", *RECORDED, check=False).returncode:
        _run(root, "git", "commit", "--message", "Record the retrained pipeline [skip ci]", "--", *RECORDED)
        _run(root, "git", "pull", "--rebase", "--autostash")
        _run(root, "git", "push")


def _dvc(root: Path, *arguments: str) -> None:
    if subprocess.run([*DVC, *arguments], cwd=root).returncode:
        hint = (
            "" if arguments[0] == "repro" else " Check that the DVC remote is up and its credentials are set."
        )
        raise TimbrelError(f"`dvc {arguments[0]}` failed, as it says above.{hint}")


def _run(root: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if check and done.returncode:
        raise TimbrelError(f"`{' '.join(command[:2])}` failed: {done.stderr.strip()}")
    return done
