"""The records in `enrolments/`. Each is a file of its own, so that git merges any two clones' records."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.dataclasses import dataclass

from timbrel.corpus.names import person
from timbrel.support.errors import TimbrelError
from timbrel.support.files import hash_json, write_json
from timbrel.support.schema import Record, plain

FORMAT_VERSION = 2
FOLDER = "enrolments"
ID_LENGTH = 16


@dataclass(frozen=True)
class Change:
    id: str
    corpus: str
    """The name that its corpus had at the time."""

    def __post_init__(self) -> None:
        _require_file_names([self.id])


@dataclass(frozen=True)
class Enrolment(Change):
    name: str
    recordings: list[str]
    """The names of the audio files. Each is the hash of its contents, with its suffix."""
    folder: str
    """The folder within `enrolments/` that holds the recordings under DVC. Format 1 had one for each
    corpus."""
    objects: list[str]
    """DVC's hashes of the files that hold these recordings and nothing else."""
    after: list[str]
    """The ids of this person's forgettings that preceded the enrolment. Any other forgetting cancels it."""

    def __post_init__(self) -> None:
        _require_file_names([self.id, self.folder, *self.recordings, *self.objects])

    @property
    def contents(self) -> set[str]:
        return {file.partition(".")[0] for file in self.recordings}


@dataclass(frozen=True)
class Forgetting(Change):
    """The record that a person is forgotten. It holds only hashes, and so does not name them."""

    person: str
    """A salted hash of their name. It is empty in a record that only adds clips to one of format 1."""
    clips: list[str]
    """Each of their clips in the corpus, as `<clip hash>/<sound hash>`."""
    contents: list[str]
    objects: list[str]
    """`contents` and `objects` hash the recordings of the cancelled enrolments, so that they can be
    erased."""

    def __post_init__(self) -> None:
        _require_file_names([self.id, *self.objects])

    @property
    def audio(self) -> set[str]:
        return {each for clip in self.clips for each in clip.split("/")}

    def is_of(self, name: str) -> bool:
        return self.person == digest(self.id, name)


@dataclass(frozen=True)
class CorpusSample(Change):
    """A few of a corpus's audio hashes, by which the corpus is recognised under another name."""

    audio: list[str]


@dataclass(frozen=True)
class _Header:
    format: int


@dataclass(frozen=True)
class _Format1:
    enrolled: dict[str, list[str]]
    forgotten: list[str]


STORED: dict[str, Record[Any]] = {
    "enrol": Record(Enrolment, plain("id corpus name recordings folder objects after")),
    "forget": Record(Forgetting, plain("id corpus person clips contents objects")),
    "corpus": Record(CorpusSample, plain("id corpus audio")),
}


def digest(salt: str, name: str) -> str:
    return hash_json([salt, person(name)])


def id_from(*parts: Any) -> str:
    """An id derived from `parts`, for a record that must be identical in every clone that writes it."""
    return hash_json(parts)[:ID_LENGTH]


def to_json(change: Change) -> dict[str, Any]:
    kind = next(kind for kind, record in STORED.items() if isinstance(change, record.kind))
    return {"format": FORMAT_VERSION, "kind": kind} | STORED[kind].write(change)


def from_json(stored: Any, source: Path | str) -> list[Change]:
    try:
        if not isinstance(stored, dict):
            raise ValueError("it holds no JSON object")
        version = _Header(**stored).format
        if version > FORMAT_VERSION:
            raise TimbrelError(f"{source} was written by a newer Timbrel. Upgrade to read it.")
        if version == 1:
            return _from_format_1(_Format1(**stored), Path(source).stem)
        if (kind := str(stored.get("kind"))) not in STORED:
            raise ValueError(f"kind is {kind!r}, expected one of {', '.join(STORED)}")
        return [STORED[kind].read(stored)]
    except ValueError as error:
        raise _damaged(source, error) from None


def read_changes(folder: Path) -> dict[Path, list[Change]]:
    """The changes in each file of `folder`. Only a file of format 1 holds more than one."""
    found = {}
    for path in sorted(folder.glob("[!.]*.json")):
        text = path.read_bytes()
        try:
            found[path] = from_json(json.loads(text, object_pairs_hook=_without_lost_entries), path)
        except ValueError as error:
            if b"<<<<<<<" in text:
                raise TimbrelError(
                    f"{path} has a merge conflict. Delete git's markers, and keep the speakers of both sides "
                    'under "enrolled" and "forgotten". If the file has no such lists, keep either side.'
                ) from None
            raise _damaged(path, error) from None
    return found


def write_changes(folder: Path, changes: Iterable[Change]) -> None:
    for change in changes:
        if not (path := folder / f"{change.id}.json").exists():
            write_json(path, to_json(change))


def _without_lost_entries(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of a repeated key, which after a merge would drop one side's speakers."""
    entries = dict(pairs)
    for key, value in pairs:
        if isinstance(value, list | dict) and value != entries[key]:
            raise ValueError(f'"{key}" appears twice, as after a merge, and the two must be joined into one')
    return entries


def _from_format_1(stored: _Format1, corpus: str) -> list[Change]:
    """Format 1 was one file for each corpus, which listed the enrolled and the forgotten by name."""
    ids = {person(name): id_from(corpus, person(name)) for name in stored.forgotten}
    changes: list[Change] = [
        Forgetting(own, corpus, digest(own, name), [], [], []) for name, own in ids.items()
    ]
    for name, files in stored.enrolled.items():
        after = [ids[person(name)]] if person(name) in ids else []
        changes.append(Enrolment(id_from(corpus, name, files, after), corpus, name, files, corpus, [], after))
    return changes


def _require_file_names(names: list[str]) -> None:
    """Files are written and deleted under these names, so none may lead into another folder."""
    if odd := [name for name in names if not re.fullmatch(r"\w[^/\\]*", name)]:
        raise ValueError(f"{odd[0]!r} is not a plain file name")


def _damaged(source: Path | str, error: ValueError) -> TimbrelError:
    reason = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        reason = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
    return TimbrelError(f"{source} is damaged ({reason}). Correct it, or restore it from git.")
