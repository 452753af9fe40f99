"""The champions' folders, remembered while the store is unchanged, since opening MLflow takes seconds."""

from pathlib import Path

from timbrel.project.layout import Project
from timbrel.registry.versions import Registry
from timbrel.support.files import hash_json, read_json, write_json
from timbrel.support.services import shared_uri


def champion_folders(project: Project, task: str | None = None) -> dict[str, Path]:
    """Each champion's folder on this machine, by a label such as `timbrel-data-speaker v3`."""
    memo, state = project.state / f"champions-{task or 'all'}.json", _store_state(project)
    if state and memo.exists() and (known := read_json(memo))["state"] == state:
        folders = {label: project.cache / "models" / name for label, name in known["folders"].items()}
        if all(folder.is_dir() for folder in folders.values()):
            return folders
    registry = Registry(project)
    folders = {str(version): registry.folder(version) for version in registry.champions(task).values()}
    if state:
        write_json(
            memo, {"state": state, "folders": {label: folder.name for label, folder in folders.items()}}
        )
    return folders


def _store_state(project: Project) -> str | None:
    """A hash that changes with any write to the local store, even by MLflow's UI. None for a shared store."""
    database = project.home / "mlflow.db"
    if shared_uri() or not database.exists():
        return None
    with database.open("rb") as file:
        header = file.read(100)  # holds SQLite's count of transactions
    return hash_json([header.hex(), database.stat().st_mtime_ns, project.params.model_dump(mode="json")])
