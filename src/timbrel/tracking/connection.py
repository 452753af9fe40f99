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
        # MLflow corrupts a database that two processes create at once, or whose creator is killed.
        with lock(project, "create"):
            if not database.exists():
                with atomic(database) as scratch:
                    _client(sqlite_url(scratch))._tracking_client.store.engine.dispose()
    return sqlite_url(database)


def upgrade_store(project: Project) -> Iterator[str]:
    """Migrate the project's own database to the installed MLflow. A shared one is never migrated."""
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
            # The result is copied back in one transaction, since a server may have the database open.
            with closing(sqlite3.connect(scratch)) as migrated, closing(sqlite3.connect(database)) as store:
                migrated.backup(store)
        yield f"Migrated mlflow.db to this version of MLflow. The earlier file is kept as {backup.name}."


def connect(project: Project) -> Any:
    return _SharedClient(uri) if (uri := shared_uri()) else _client(tracking_uri(project))


def lock(project: Project, name: str) -> FileLock:
    """A lock among this project's processes, which the system releases if its holder dies."""
    project.state.mkdir(parents=True, exist_ok=True)
    return FileLock(project.state / f"{name}.lock", is_singleton=True)


class _SharedClient:
    """A client of a shared store, whose failures name the service and never its credentials."""

    def __init__(self, uri: str) -> None:
        self.tracking_uri = uri
        with explained():
            self._client = _client(uri)

    def __getattr__(self, name: str) -> Any:
        return explained()(getattr(self._client, name))


def unless_it_exists() -> AbstractContextManager[None]:
    """Ignore the error from creating something that another machine has just created."""
    return _ignoring("RESOURCE_ALREADY_EXISTS")


def unless_it_is_gone() -> AbstractContextManager[None]:
    """Skip the rest of the block if it needs something that a user or another machine has deleted."""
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
    """Turn a failure of a shared store, or of its artifacts, into a message with the cause and remedy."""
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
            "The MLflow database is from another version of MLflow. If it is the project's own "
            "mlflow.db, run `timbrel upgrade`. If it is a shared database, back it up and run "
            "`mlflow db upgrade` with its address."
        ) from None
