"""Where studies are kept: SQLite in the project, or the database that `OPTUNA_STORAGE` names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import ArgumentError, IntegrityError, SQLAlchemyError

from timbrel.support.errors import MissingExtraError
from timbrel.support.files import atomic, sqlite_url
from timbrel.support.services import unavailable

FORMAT_VERSION = 1
VARIABLE = "OPTUNA_STORAGE"


class StoredStudy:
    """A study that stores only finished trials, each in one transaction, so a crash cannot corrupt it."""

    def __init__(self, name: str, state: Path) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._url = os.environ.get(VARIABLE) or _local(state / "optuna.db")
        with self._explained():
            self._storage = _open(self._url)
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=f"{name}-v{FORMAT_VERSION}",
                direction="maximize",
                load_if_exists=True,
            )

    def trials(self) -> list[FrozenTrial]:
        """The trials in order of their numbers, with one trial for each number.

        A number is stored twice if two pipelines both ran it, or if it failed and was run again. A trial that
        did not fail is preferred.
        """
        with self._explained():
            best_first = sorted(self._study.trials, key=lambda trial: trial.state == TrialState.FAIL)
        by_number = {trial.user_attrs["number"]: trial for trial in reversed(best_first)}
        return [by_number[number] for number in sorted(by_number)]

    def add(self, trial: FrozenTrial) -> None:
        with self._explained():
            self._study.add_trial(trial)

    def delete(self) -> None:
        with self._explained():
            optuna.delete_study(study_name=self._study.study_name, storage=self._storage)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ImportError:
            raise MissingExtraError(f"The database in {VARIABLE}", "postgres") from None
        except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            if not os.environ.get(VARIABLE):
                raise
            problem = (
                "is not a valid database URL"
                if isinstance(error, ArgumentError)
                else "is down or refuses the login"
            )
            raise unavailable("Optuna's database", VARIABLE, self._url, problem) from None


def _open(url: str) -> optuna.storages.RDBStorage:
    url = url.replace("postgresql://", "postgresql+psycopg://", 1)
    try:
        return optuna.storages.RDBStorage(url, {"pool_pre_ping": True})
    except IntegrityError:  # another pipeline was creating the tables at the same moment
        return optuna.storages.RDBStorage(url, {"pool_pre_ping": True})


def _local(path: Path) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomic(path) as scratch:
                _open(sqlite_url(scratch)).engine.dispose()
    return sqlite_url(path)
