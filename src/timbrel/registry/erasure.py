"""Finding and deleting what the registry and the runs hold about one person."""

import html
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from timbrel.registry import amendments
from timbrel.registry.promotion import substitute
from timbrel.registry.versions import LABELS, RESULTS, Registry, Version
from timbrel.support.errors import BundleError, RegistryError, TrainingError
from timbrel.support.files import hash_file
from timbrel.support.progress import note
from timbrel.support.services import shared_uri
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import TASKS
from timbrel.tasks.erasure import Person, Trace
from timbrel.tracking.deletion import runs_of_kind

REPORT = "index.html"

StoredModels = Sequence[tuple[Version, Bundle[Any]]]


def stored_models(registry: Registry, tasks: Sequence[str]) -> StoredModels:
    """Every version of these tasks that can be opened, on any corpus, newest first."""
    versions = [
        each for task in tasks for name in registry.own_names(task) for each in registry.versions(name)
    ]
    found = []
    for version in sorted(versions, key=lambda version: -version.created):
        try:
            found.append((version, registry.bundle(version)))
        except (RegistryError, BundleError) as error:
            note(f"{version} cannot be opened, so it is not searched for this person. {error}")
    return found


def holders(registry: Registry, models: StoredModels, person: Person) -> list[Version]:
    """The versions whose files hold the person's voiceprint, name or ratings, oldest first."""
    return [
        version
        for version, bundle in reversed(models)
        if person.is_named_by(bundle) or person.is_stored_in(Bundle.load(registry.folder(version)))
    ]


def registry_traces(registry: Registry, holding: list[Version], person: Person) -> Iterator[Trace]:
    for name in dict.fromkeys(version.name for version in holding):
        versions = [version for version in holding if version.name == name]
        listed = ", ".join(f"v{version.number}" for version in versions)
        yield Trace(f"{name} {listed}, with the files", partial(_delete_versions, registry, versions))
    yield from _run_traces(registry, {version.run_id for version in holding}, person)


def compact(registry: Registry) -> None:
    """Rebuild the local database, since SQLite otherwise leaves deleted rows in its file."""
    if not shared_uri():
        with closing(sqlite3.connect(registry.project.home / "mlflow.db", timeout=60)) as database:
            database.execute("VACUUM")


def _delete_versions(registry: Registry, versions: list[Version]) -> None:
    """The champion, and any version that a rollback can reach, is first replaced by an amended copy."""

    def copy_of(version: Version) -> Version | None:
        if version.number not in (each.number for each in versions):
            return version
        with suppress(TrainingError):  # some speaker systems cannot remove a speaker
            bundle = amendments.received(registry, version.tags["task"]).applied_to(registry.bundle(version))
            return amendments.derived(registry, version, bundle, "with a speaker erased")
        return None

    substitute(registry, versions[0].name, copy_of)
    for version in versions:
        registry.delete(version)


def _run_traces(registry: Registry, runs_of_holders: set[str], person: Person) -> Iterator[Trace]:
    store, pages, pages_to_delete = registry.store, {}, set()
    finals = runs_of_kind(store, map(registry.project.experiment, TASKS), "final")
    for run in (each.info.run_id for each in finals):
        labels = registry.labels(run)
        if labels is not None and (own_rows := person.rows(labels)).any():
            if _results_mention(registry, run, person):
                yield Trace(
                    f"the predictions and tables of run {run[:8]}", partial(store.delete, run, RESULTS)
                )
            keep_the_rest = partial(registry.keep_labels, run, labels[~own_rows])
            yield Trace(f"their {own_rows.sum()} rows in {LABELS} of run {run[:8]}", keep_the_rest)
        with tempfile.TemporaryDirectory() as scratch:
            if page := store.fetch(run, REPORT, Path(scratch)):
                pages[run] = hash_file(page)
                # A report can show a name in a figure alone, and the runs of all tasks hold the same report.
                if run in runs_of_holders or person.is_mentioned_in(_text_of(page)):
                    pages_to_delete.add(pages[run])
    for run, content in pages.items():
        if content in pages_to_delete:
            yield Trace(f"the report of run {run[:8]}", partial(store.delete, run, REPORT))


def _results_mention(registry: Registry, run: str, person: Person) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        results = registry.store.fetch(run, RESULTS, Path(scratch))
        return any(
            person.is_mentioned_in(path.read_text("utf-8"))
            for path in (results.glob("*.csv") if results else ())
        )


def _text_of(page: Path) -> str:
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page.read_text("utf-8"), flags=re.S))
