"""Commands that make and run a project."""

import importlib
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from timbrel.support.services import UI_PORT

Stage = Literal[
    "fingerprints", "demo", "prepare", "validate", "features", "search", "train", "evaluate", "publish"
]


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a new project: git, DVC, the pipeline, its parameters and the retraining workflow."""
    from timbrel.project.scaffold import create_project, name_for

    create_project(folder, name_for(folder))
    print(f"Made {folder}. Go there and run `dvc repro` to train on the demo corpus.")


def upgrade() -> None:
    """Bring a project made by an earlier Timbrel up to date. Your settings and edits are kept."""
    from itertools import chain

    from timbrel.cli.enrolment import upgrade_forgettings
    from timbrel.project import upgrade as files
    from timbrel.project.layout import Project
    from timbrel.project.upgrade_splits import upgrade_splits
    from timbrel.tracking.connection import upgrade_store

    project, said = Project.find(), False
    steps = upgrade_store(project), upgrade_splits(project), upgrade_forgettings(project)
    for sentence in chain(files.upgrade(project.root), *steps):
        print(sentence)
        said = True
    print("Commit the changes, then run `dvc repro`." if said else "The project is up to date.")


def stage(name: Stage, task: Annotated[str | None, typer.Argument()] = None) -> None:
    """Run one stage of the pipeline, as dvc.yaml does."""
    from timbrel.project.layout import Project

    importlib.import_module(f"timbrel.pipeline.{name}").run(Project.find(), *([task] if task else []))


def retrain(
    summary: Annotated[Path | None, typer.Option(help="A file to append the Markdown summary to.")] = None,
    commit: Annotated[
        bool, typer.Option("--commit", help="Commit and push dvc.lock, splits and metrics.")
    ] = False,
) -> None:
    """Pull the configured corpora, run the pipeline and push the results, as the CI workflow does."""
    from timbrel.project.layout import Project
    from timbrel.project.retrain import retrain

    text = retrain(Project.find(), commit)
    if summary:
        with summary.open("a", encoding="utf-8") as file:
            file.write(text)


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = UI_PORT) -> None:
    """Open this project's runs and registry in the MLflow UI, on this machine only."""
    from timbrel.project.layout import Project
    from timbrel.support.services import require_free_port, shared_uri
    from timbrel.tracking.connection import tracking_uri
    from timbrel.tracking.store import Store

    if (shared_uri() or "").startswith("http"):
        print("The runs are on the server that MLFLOW_TRACKING_URI names. Open that address in a browser.")
        return
    project = Project.find()
    require_free_port("127.0.0.1", port)
    store = Store(project)
    # The address may hold a password, which the environment keeps out of the process list.
    os.environ["MLFLOW_BACKEND_STORE_URI"] = tracking_uri(project)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # saves 20 seconds and 2 GB
    os.environ["PYTHONWARNINGS"] = "ignore"
    os.chdir(project.home)
    print("MLflow is starting; Ctrl-C stops it. The runs will be at:")
    for task in project.tasks:
        # Without `workflowType`, the UI opens on its view of traces, which shows no runs.
        page = (
            f"experiments/{store.experiment_id(project.experiment(task))}/runs?workflowType=machine_learning"
        )
        print(f"  {task:11}http://127.0.0.1:{port}/#/{page}", flush=True)
    options = ["--workers", "1", "--port", str(port), "--uvicorn-opts", "--log-level warning"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options])
