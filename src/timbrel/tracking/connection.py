"""Opening MLflow: SQLite in the project, unless `MLFLOW_TRACKING_URI` names another store."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock

from timbrel.errors import RegistryError
from timbrel.files import atomic, sqlite_url
from timbrel.project import Project
from timbrel.services import unavailable

VARIABLE = "MLFLOW_TRACKING_URI"
PROBLEMS = {
    "INTERNAL_ERROR": "does not answer, or cannot reach its database",
    "TEMPORARILY_UNAVAILABLE": "cannot reach its database",
    "ENDPOINT_NOT_FOUND": "is not an MLflow server",
    "UNAUTHENTICATED": "refuses the login",
    "CUSTOMER_UNAUTHORIZED": "refuses the login",
    "PERMISSION_DENIED": "refuses this user",
}


def shared_uri() -> str | None:
    return os.environ.get(VARIABLE) or None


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


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Around creating something that another machine may be creating too."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


@contextmanager
def explained() -> Iterator[None]:
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except (MlflowException, OperationalError) as error:
        # MLflow gives a refused connection and a server's failure the same code.
        code, uri = getattr(error, "error_code", "INTERNAL_ERROR"), shared_uri()
        if not uri or code not in PROBLEMS:
            raise
        raise unavailable("The MLflow server", VARIABLE, uri, PROBLEMS[code]) from None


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
            "The MLflow database is from another version of MLflow. Back it up, then run "
            "`mlflow db upgrade sqlite:///mlflow.db`, or the same with your database's address."
        ) from None
