"""The records in `enrolments/`. Each is a file of its own, so that git merges any two clones' records."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timbrel.corpus.names import person
from timbrel.support.errors import TimbrelError
from timbrel.support.files import hash_json, read_json, write_json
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
    """Files, each named by its hash."""
    folder: str
    """That holds them under DVC, within `enrolments/`. Format 1 had one for a whole corpus."""
    objects: list[str]
    """DVC's hashes of the files that hold these recordings and nothing else."""
    after: list[str]
    """The forgettings of this person that came before. Any other cancels it."""

    def __post_init__(self) -> None:
        _require_file_names([self.id, self.folder, *self.recordings, *self.objects])

    @property
    def contents(self) -> set[str]:
        return {file.partition(".")[0] for file in self.recordings}


@dataclass(frozen=True)
class Forgetting(Change):
    """It holds only hashes."""

    person: str
    clips: list[str]
    """Each of their clips in the corpus, as `<clip hash>/<sound hash>`."""
    contents: list[str]
    objects: list[str]
    """These two are of the enrolments that it cancelled, so that their traces can be erased later."""

    def __post_init__(self) -> None:
        _require_file_names([self.id, *self.objects])

    @property
    def audio(self) -> set[str]:
        return {each for clip in self.clips for each in clip.split("/")}

    def is_of(self, name: str) -> bool:
        return self.person == digest(self.id, name)


@dataclass(frozen=True)
class CorpusSample(Change):
    """By these few hashes a corpus is known again under another name."""

    audio: list[str]


STORED: dict[str, Record[Any]] = {
    "enrol": Record(Enrolment, plain("id corpus name recordings folder objects after")),
    "forget": Record(Forgetting, plain("id corpus person clips contents objects")),
    "corpus": Record(CorpusSample, plain("id corpus audio")),
}


def digest(salt: str, name: str) -> str:
    return hash_json([salt, person(name)])


def id_from(*parts: Any) -> str:
    """For a record that every clone would write alike."""
    return hash_json(parts)[:ID_LENGTH]


def to_json(change: Change) -> dict[str, Any]:
    kind = next(kind for kind, record in STORED.items() if isinstance(change, record.kind))
    return {"format": FORMAT_VERSION, "kind": kind} | STORED[kind].write(change)


def from_json(stored: Any, source: Path | str) -> list[Change]:
    try:
        if stored["format"] > FORMAT_VERSION:
            raise TimbrelError(f"{source} was written by a newer Timbrel. Upgrade to read it.")
        if stored["format"] == 1:
            return _from_format_1(stored, Path(source).stem)
        return [STORED[stored["kind"]].read(stored)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(source, error) from None


def read_changes(folder: Path) -> dict[Path, list[Change]]:
    """By file. Only one of format 1 holds several."""
    found = {}
    for path in sorted(folder.glob("[!.]*.json")):
        try:
            found[path] = from_json(read_json(path), path)
        except ValueError as error:
            if b"<<<<<<<" in path.read_bytes():
                raise TimbrelError(
                    f"{path} has a merge conflict. Delete git's markers, and keep the speakers of both sides."
                ) from None
            raise _damaged(path, error) from None
    return found


def write_changes(folder: Path, changes: Iterable[Change]) -> None:
    for change in changes:
        if not (path := folder / f"{change.id}.json").exists():
            write_json(path, to_json(change))


def _from_format_1(stored: Any, corpus: str) -> list[Change]:
    """That was one list for each corpus, which spelt out the forgotten."""
    ids = {person(name): id_from(corpus, person(name)) for name in stored["forgotten"]}
    changes: list[Change] = [
        Forgetting(own, corpus, digest(own, name), [], [], []) for name, own in ids.items()
    ]
    for name, files in stored["enrolled"].items():
        after = [ids[person(name)]] if person(name) in ids else []
        changes.append(Enrolment(id_from(corpus, name, files, after), corpus, name, files, corpus, [], after))
    return changes


def _require_file_names(names: list[str]) -> None:
    """Files are written and deleted under these names."""
    if odd := [name for name in names if not re.fullmatch(r"\w[^/\\]*", name)]:
        raise ValueError(f"{odd[0]!r} is no file name")


def _damaged(source: Path | str, error: Exception) -> TimbrelError:
    return TimbrelError(f"{source} is damaged ({error}). Restore it from git.")
