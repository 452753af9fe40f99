"""Find the files in DVC's cache and default remote that hold a person's name, audio or labels."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML, YAMLError

from timbrel.project.git import git_output
from timbrel.project.layout import Project
from timbrel.project.traces import delete_files, files_holding
from timbrel.support.errors import ServiceError
from timbrel.tasks.erasure import Person, Trace


def dvc_traces(project: Project, person: Person) -> Iterator[Trace]:
    """The person's enrolment audio, and whatever any run or commit of the stages made from their clips."""
    from dvc.repo import Repo
    from dvc_data.hashfile.db import get_index

    with Repo(str(project.root)) as repo:
        stores = {"DVC's cache": repo.cache.local}
        if remote := repo.config["core"].get("remote"):
            stores[f"the DVC remote {remote}"] = repo.cloud.get_remote_odb()
        runs = {path: _parsed(path.read_bytes()) for path in Path(repo.stage_cache.cache_dir).glob("*/*/*")}

    def has(place: str, key: str) -> bool:
        try:
            return stores[place].exists(key)
        except Exception as error:  # each kind of remote raises its own exceptions
            raise ServiceError(
                f"Nothing was changed, since {place} cannot be read ({type(error).__name__}). "
                "Check that it is reachable and its credentials are set, and run the command again."
            ) from None

    @cache
    def read(key: str) -> bytes | None:
        store = next((store for place, store in stores.items() if has(place, key)), None)
        return store.fs.cat_file(store.oid_to_path(key)) if store is not None else None

    @cache
    def holding(files: tuple[tuple[PurePosixPath, str], ...]) -> set[str]:
        return files_holding(dict(files), read, person)

    def delete(place: str, keys: list[str]) -> None:
        for key in keys:
            stores[place].delete(key)
        get_index(stores[place]).clear()

    stages = [*runs.values(), *_locked_stages(project.root)]
    to_delete = person.objects.union(
        *(holding(tuple(_files(stage, ("deps", "outs"), read).items())) for stage in stages)
    )
    # DVC would otherwise restore these runs from files that are gone.
    stale = [
        path for path, run in runs.items() if not to_delete.isdisjoint(_files(run, ("outs",), read).values())
    ]
    if stale:
        yield Trace(f"{len(stale)} entries of DVC's run cache", partial(delete_files, stale))
    for place in stores:
        if keys := [key for key in sorted(to_delete) if has(place, key)]:
            yield Trace(f"{len(keys)} files in {place}", partial(delete, place, keys))


def _files(
    stage: Any, sides: tuple[str, ...], read: Callable[[str], bytes | None]
) -> dict[PurePosixPath, str]:
    """DVC's hash of each file that one of Timbrel's stages made or read, without the corpus."""
    files: dict[PurePosixPath, str] = {}
    is_timbrel_stage = str(stage.get("cmd")).startswith("timbrel stage ")
    for entry in (entry for side in sides if is_timbrel_stage for entry in stage.get(side, ())):
        path, key = PurePosixPath(entry["path"]), entry.get("md5", "")
        if key and path.parts[0] in ("outputs", "reports"):
            listed = json.loads(read(key) or "[]") if key.endswith(".dir") else [{"relpath": "", "md5": key}]
            files |= {path / each["relpath"]: each["md5"] for each in listed}
    return files


def _locked_stages(root: Path) -> list[Any]:
    """The stages in the current `dvc.lock`, and in that of every commit of every branch and experiment."""
    commits = git_output(root, "log", "--all", "--full-history", "--format=%H", "--", "dvc.lock").decode()
    locks = {git_output(root, "show", f"{commit}:./dvc.lock") for commit in commits.split()}
    locks |= set(map(Path.read_bytes, root.glob("dvc.lock")))
    return [stage for lock in locks for stage in _parsed(lock).get("stages", {}).values()]


def _parsed(text: bytes) -> Any:
    with suppress(YAMLError):  # a commit may hold an unresolved merge conflict
        return YAML(typ="safe").load(text) or {}
    return {}
