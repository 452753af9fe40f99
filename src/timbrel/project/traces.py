"""A person's traces in a project's own files: the splits, the caches and the stages' outputs."""

import io
import json
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pandas as pd

from timbrel.corpus import statistics
from timbrel.corpus.names import person as identity
from timbrel.corpus.prepare import read_whole
from timbrel.corpus.splits.assignments import copy_assignments, read_assignments
from timbrel.corpus.splits.history import AUDIO
from timbrel.features.cache import FeatureCache
from timbrel.project.datasets import read_labels
from timbrel.project.layout import Project
from timbrel.support.errors import BundleError, CorpusError
from timbrel.support.files import SHORT_HASH
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.erasure import Person, Trace
from timbrel.tasks.labels import labels_of

Key = TypeVar("Key", bound=Hashable)

MANIFESTS = ("development.parquet", "test.parquet")
FEATURE_SET = ("keys.json", "ids.json", "values.npy")
BUNDLE = ("bundle.json", "arrays.npz")


def current_labels(project: Project) -> list[pd.DataFrame]:
    """A table of labels for each corpus that can be read, then one for each task's last run."""
    corpora = {
        (corpus.name, repr(corpus.data)): corpus for task in project.tasks for corpus in project.corpora(task)
    }
    tables = []
    for corpus in corpora.values():
        with suppress(CorpusError):
            if len(clips := read_whole(corpus.root, corpus.data, project.cache).clips):
                tables.append(labels_of(clips, corpus.name))
    for task in project.tasks:
        with suppress(FileNotFoundError):
            tables.append(read_labels(project.outputs(task)))
    return tables


def remove_from_splits(project: Project, person: Person) -> None:
    """Remove a person's name from the split files, which go into git.

    The `audio:` rows stay, since they hold only hashes.
    """
    for path in project.root.glob("splits/*/*.csv"):
        names = set(map(identity, person.speakers.get(path.stem, ())))
        follows_audio = any(group.startswith(AUDIO) for group in read_assignments(path, path.parent.name))

        def is_kept(group: str, names: set[str] = names, follows_audio: bool = follows_audio) -> bool:
            kind, _, value = group.partition(":")
            # A path may hold the name too. Its row can go where an `audio:` row records the same split.
            if kind in ("clip", "file"):
                return not (follows_audio and person.is_mentioned_in(value))
            speaker = {"speaker": value, "session": value.rpartition("/")[0]}.get(kind, "")
            return identity(speaker) not in names

        if names:
            copy_assignments(path, path, is_kept)


def cache_traces(project: Project, person: Person) -> Iterator[Trace]:
    entries = [
        path for _, path, _ in FeatureCache(project.cache).entries() if path.name[:SHORT_HASH] in person.audio
    ]
    if entries:
        yield Trace(
            f"{len(entries)} files of their features in {project.cache}", partial(delete_files, entries)
        )
    for database, keys in statistics.entries_of(project.cache, person.audio).items():
        yield Trace(f"{len(keys)} rows of {database}", partial(statistics.delete_entries, database, keys))


def output_traces(project: Project, person: Person) -> Iterator[Trace]:
    """The stages' outputs and reports that hold the person's data. `dvc repro` remakes them without it."""
    found: list[Path] = []
    for outputs in project.root.glob("outputs/*/"):
        paths = [*outputs.rglob("*"), *(project.reports / outputs.name).rglob("*")]
        files = {PurePosixPath(path.as_posix()): path for path in paths if path.is_file()}
        found += sorted(files_holding(files, Path.read_bytes, person))
    if found:
        found += [
            path for path in (project.reports / "index.html", project.reports / "summary.md") if path.exists()
        ]
        yield Trace(f"{len(found)} files in outputs/ and reports/", partial(delete_files, found))


def files_holding(
    files: Mapping[PurePosixPath, Key], read: Callable[[Key], bytes | None], person: Person
) -> set[Key]:
    """Among the files of one task or stage, find those that hold the person's name, audio or labels."""
    found = set()
    for path, key in files.items():
        if path.name in MANIFESTS and (data := read(key)):
            clips = pd.read_parquet(io.BytesIO(data))
            found |= {path} if len(clips) and person.rows(labels_of(clips, "")).any() else set()
        elif path.name == FEATURE_SET[0] and (data := read(key)):
            if any(each.partition("/")[2][:SHORT_HASH] in person.audio for each in json.loads(data)["keys"]):
                found |= set(map(path.with_name, FEATURE_SET))
        elif path.name == BUNDLE[0] and (data := read(key)):
            arrays = files.get(path.with_name(BUNDLE[1]))
            if _is_in_bundle(person, data, None if arrays is None else partial(read, arrays)):
                found |= set(map(path.with_name, BUNDLE))
    # A name alone could belong to another corpus's speaker, so a table that mentions it counts only if the
    # person was also found above.
    for path, key in files.items() if found else ():
        is_listing = path.stem in ("findings", "predictions") or path.parent.name == "tables"
        if is_listing and (data := read(key)):
            text = pd.read_parquet(io.BytesIO(data)).to_csv() if path.suffix == ".parquet" else data.decode()
            found |= {path} if person.is_mentioned_in(text) else set()
    return {files[path] for path in found if path in files}


def _is_in_bundle(person: Person, description: bytes, arrays: Callable[[], bytes | None] | None) -> bool:
    is_named = person.is_mentioned_in(description.decode())
    if not is_named and json.loads(description)["format"] > 1:
        return False
    with tempfile.TemporaryDirectory() as scratch, suppress(BundleError):
        Path(scratch, BUNDLE[0]).write_bytes(description)
        Path(scratch, BUNDLE[1]).write_bytes((arrays and arrays()) or b"")
        bundle = Bundle.load(Path(scratch))
        # The bundle's labels are not at hand. So a class with one of the person's former names counts as that
        # person if the bundle was also trained on their audio.
        names = set(map(identity, bundle.task.classes(bundle.model))) & set(map(identity, person.names))
        used_their_audio = any(
            each[:SHORT_HASH] in person.audio for each in bundle.trained_on["clip"].tolist()
        )
        return person.is_stored_in(bundle) or bool(names and used_their_audio)
    return is_named


def delete_files(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
