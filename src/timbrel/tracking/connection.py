"""Opening MLflow: SQLite in the project, unless `MLFLOW_TRACKING_URI` names another store."""

import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from timbrel.files import atomic
from timbrel.project import Project


def shared_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(project: Project) -> str:
    """The store's address. A local store is created if it is missing."""
    if uri := shared_uri():
        return uri
    database = project.home / "mlflow.db"
    if not database.exists():
        # MLflow's own first use is safe neither against a second process nor against a kill.
        with lock(project, "create"):
            if not database.exists():
                with atomic(database) as scratch:
                    _client(_sqlite(scratch))._tracking_client.store.engine.dispose()
    return _sqlite(database)


def connect(project: Project) -> Any:
    return _client(tracking_uri(project))


def lock(project: Project, name: str) -> FileLock:
    """Held across this project's processes, and released by the system if its holder dies."""
    project.state.mkdir(parents=True, exist_ok=True)
    return FileLock(project.state / f"{name}.lock", is_singleton=True)


def _sqlite(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def _client(uri: str) -> Any:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient

    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.ERROR)
    return MlflowClient(uri, uri)
