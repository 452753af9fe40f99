"""Where studies are kept: SQLite in the project, or the database that the environment names."""

import os
from pathlib import Path

import optuna
from filelock import FileLock

from timbrel.files import atomic

FORMAT_VERSION = 1


def open_study(name: str, state: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    url = os.environ.get("OPTUNA_STORAGE") or _sqlite(state / "optuna.db")
    return optuna.create_study(
        storage=url, study_name=f"{name}-v{FORMAT_VERSION}", direction="maximize", load_if_exists=True
    )


def _sqlite(path: Path) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomic(path) as scratch:
                optuna.storages.RDBStorage(f"sqlite:///{scratch}").engine.dispose()
    return f"sqlite:///{path}"
