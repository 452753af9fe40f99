"""Opening MLflow: SQLite in the project, unless `MLFLOW_TRACKING_URI` names another store."""

import logging
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from timbrel.project.layout import Project
from timbrel.support.errors import RegistryError
from timbrel.support.files import atomic, hash_file, sqlite_url
from timbrel.support.services import TRACKING_VARIABLE, shared_uri, unavailable
from timbrel.tracking.failures import diagnosis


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
                    _client(sqlite_url(scratch))._tracking_client.store.engine.dispose()
    return sqlite_url(database)


def upgrade_store(project: Project) -> Iterator[str]:
    """Bring the project's own database up to the installed MLflow. A shared one is its administrator's."""
    database = project.home / "mlflow.db"
    if not database.exists():
        return
    try:
        _client(sqlite_url(database))
    except RegistryError:
        # A migration that fails halfway leaves a database unusable, so it runs on a copy.
        backup = database.with_name(f"{database.name}.{hash_file(database)[:8]}.backup")
        with lock(project, "create"), tempfile.TemporaryDirectory() as folder:
            scratch = shutil.copyfile(database, Path(folder) / database.name)
            command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_url(scratch)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = done.stderr.strip().rpartition("\n")[2]
                raise RegistryError(f"MLflow cannot migrate mlflow.db, so it is unchanged: {cause}") from None
            shutil.copyfile(database, backup)
            # In one transaction and in place, since a server may have the database open.
            with closing(sqlite3.connect(scratch)) as migrated, closing(sqlite3.connect(database)) as store:
                migrated.backup(store)
        yield f"Migrated mlflow.db to this version of MLflow. The earlier one is {backup.name}."


def connect(project: Project) -> Any:
    return _Shared(uri) if (uri := shared_uri()) else _client(tracking_uri(project))


def lock(project: Project, name: str) -> FileLock:
    """Held across this project's processes, and released by the system if its holder dies."""
    project.state.mkdir(parents=True, exist_ok=True)
    return FileLock(project.state / f"{name}.lock", is_singleton=True)


class _Shared:
    """A client of a shared store, whose failures name the service and never its credentials."""

    def __init__(self, uri: str) -> None:
        self.tracking_uri = uri
        with explained():
            self._client = _client(uri)

    def __getattr__(self, name: str) -> Any:
        return explained()(getattr(self._client, name))


def unless_it_exists() -> AbstractContextManager[None]:
    """Around creating something that another machine may be creating too."""
    return _ignoring("RESOURCE_ALREADY_EXISTS")


def unless_it_is_gone() -> AbstractContextManager[None]:
    """Around reading something that a user or another machine may have deleted."""
    return _ignoring("RESOURCE_DOES_NOT_EXIST")


@contextmanager
def _ignoring(error_code: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


@contextmanager
def explained() -> Iterator[None]:
    """Around any use of the store or its artifacts."""
    try:
        yield
    except Exception as error:  # MLflow lets the errors of requests, SQLAlchemy and boto3 through
        if not (uri := shared_uri()) or not (found := diagnosis(error)):
            raise
        raise unavailable("The MLflow server", TRACKING_VARIABLE, uri, *found) from None


def _client(uri: str) -> Any:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        return MlflowClient(uri, uri)
    except MlflowException as error:
        if "out-of-date database schema" not in str(error):
            raise
        raise RegistryError(
            "The MLflow database is from another version of MLflow. Run `timbrel upgrade` for a "
            "project's own. Back up a shared one, and run `mlflow db upgrade` with its address."
        ) from None
