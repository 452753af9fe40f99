"""Who has been enrolled or forgotten: a training input that outlives every model, branch and folder name.

The records in `enrolments/` belong in git, and the audio beside them is under DVC. This machine and the
registry each keep a copy of the records, so that no checkout can undo one.

Every `dvc repro` reads them first, so pandas is imported only by what applies them.
"""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from timbrel.corpus.columns import CORPUS, UNKNOWN_SPEAKER
from timbrel.corpus.names import person, tidy
from timbrel.support.errors import TimbrelError
from timbrel.support.files import SHORT_HASH, hash_file, hash_json
from timbrel.tasks.amendments import AMENDED_WITH, Amendments, Places
from timbrel.tasks.speaker import recognition
from timbrel.tasks.speaker.changes import (
    FOLDER,
    ID_LENGTH,
    Change,
    CorpusSample,
    Enrolment,
    Forgetting,
    from_json,
    read_changes,
    to_json,
    write_changes,
)
from timbrel.tasks.speaker.recordings import Recordings, usable
from timbrel.tasks.speaker.roster import ENROLLED, corpus_speakers, enrolled_speakers

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.speaker.model import SpeakerModel

IDS = "enrolments"
"""The key, in a bundle's training record, of the ids of the enrolments that were applied to it."""

Kind = TypeVar("Kind", bound=Change)


@dataclass(frozen=True)
class Enrolments(Amendments):
    places: Places
    changes: Mapping[str, Change]
    """Every change by its id, including cancelled enrolments."""

    @classmethod
    def read(cls, places: Places) -> Self:
        files = read_changes(places.state / FOLDER) | read_changes(places.root / FOLDER)
        return cls(places, {}).adding(change for changes in files.values() for change in changes)

    def adding(self, changes: Iterable[Change]) -> Self:
        """These records and `changes`. Nothing is stored until `save`."""
        return replace(self, changes=dict(sorted({**self.changes, **{c.id: c for c in changes}}.items())))

    @property
    def forgettings(self) -> list[Forgetting]:
        return self._all(Forgetting)

    @property
    def samples(self) -> list[CorpusSample]:
        return self._all(CorpusSample)

    @property
    def enrolments(self) -> list[Enrolment]:
        """The enrolments in force. If two clones enrol and forget a person independently, forgetting wins."""
        return [
            enrolment
            for enrolment in self._all(Enrolment)
            if all(each.id in enrolment.after for each in self.forgettings_of(enrolment.name))
        ]

    def forgettings_of(self, name: str) -> list[Forgetting]:
        return [forgetting for forgetting in self.forgettings if forgetting.is_of(name)]

    @property
    def label(self) -> str:
        ids = [change.id for change in (*self.enrolments, *self.forgettings)]
        return hash_json(ids) if ids else ""

    def records(self) -> dict[str, Any]:
        return {change.id: to_json(change) for change in self._in_force()}

    def receiving(self, records: Mapping[str, Any]) -> Self:
        received = [
            change
            for key, stored in records.items()
            if key not in self.changes
            for change in from_json(stored, f"The registry's record {key}")
        ]
        write_changes(self.places.state / FOLDER, received)
        return self.adding(received)

    def keep(self) -> None:
        recordings, kept = Recordings(self.places), self.enrolments
        write_changes(self.places.state / FOLDER, self._in_force())
        for enrolment in self._all(Enrolment):
            if enrolment in kept:
                recordings.of(enrolment)
            else:
                recordings.discard(enrolment, kept)
                (self.places.state / FOLDER / f"{enrolment.id}.json").unlink(missing_ok=True)

    def save(self, changes: Iterable[Change]) -> None:
        """Write `changes` to the checkout, and take out of it every record that names someone forgotten."""
        folder, kept = self.places.root / FOLDER, self._in_force()
        write_changes(folder, [*changes, *self.samples])
        self.keep()
        for path, held in read_changes(folder).items():
            if [change.id for change in held] != [path.stem] or held[0] not in kept:
                write_changes(folder, [change for change in held if change in kept])
                path.unlink()
                for change in held:
                    if isinstance(change, Enrolment) and change not in kept:
                        Recordings(self.places).unpin(change, self.enrolments)

    def recognising(self, bundle: Bundle[Any]) -> Self:
        table = recognition.known_to(bundle)
        changed = {change.corpus for change in (*self.enrolments, *self.forgettings)}
        names = recognition.names_of_corpus(bundle.about.corpus, table, self.samples) & changed
        rows = table[table[CORPUS] == bundle.about.corpus]
        return self.adding(new for name in names for new in recognition.new_sample(name, rows, self.samples))

    def dvc_folders(self) -> list[str]:
        return sorted({f"{FOLDER}/{enrolment.folder}" for enrolment in self.enrolments})

    def inputs_of_clips(self) -> list[str]:
        return [forgetting.id for forgetting in self.forgettings]

    def allowed(self, clips: pd.DataFrame, corpus: str) -> pd.DataFrame:
        from timbrel.tasks.labels import labels_of

        return clips[~self.forgotten_rows(labels_of(clips, corpus))] if self.forgettings else clips

    def forgotten_rows(self, table: pd.DataFrame) -> pd.Series:
        by_label, by_audio = recognition.forgotten_rows(table, self.forgettings, self.samples)
        return by_label | by_audio

    def forgotten_names(self, bundle: Bundle[SpeakerModel]) -> set[str]:
        """The names on the bundle's roster whose voiceprints date from before they were forgotten."""
        table = recognition.known_to(bundle, corpus_speakers(bundle))
        by_label, _ = recognition.forgotten_rows(table, self.forgettings, self.samples)
        again = {person(each.name) for each in self.enrolments if _has(bundle, each)}
        enrolled = {name for name in enrolled_speakers(bundle) if person(name) not in again}
        return set(filter(self.forgettings_of, enrolled)) | (
            set(table.loc[by_label, "speaker"]) & corpus_speakers(bundle)
        )

    def forbids(self, bundle: Bundle[SpeakerModel]) -> bool:
        return bool(self.forgotten_names(bundle))

    def outdates(self, bundle: Bundle[Any]) -> bool:
        audio = {each for forgetting in self.forgettings for each in forgetting.audio}
        return any(each[:SHORT_HASH] in audio for each in bundle.trained_on["clip"].tolist())

    def lacking(self, bundle: Bundle[SpeakerModel]) -> str:
        for name, enrolments in self._due(bundle).items():
            if self._audio(enrolments) is None:
                return (
                    f"{name!r} is enrolled, and their recordings are not on this machine. Get them with "
                    "`git pull` and `dvc pull`. If they are lost, `timbrel forget` that name."
                )
        return ""

    def applied_to(self, bundle: Bundle[SpeakerModel]) -> Bundle[SpeakerModel]:
        if not self.label:
            return bundle
        due = {name: each for name, each in self._due(bundle).items() if self._audio(each) is not None}
        respelt = {name for name in enrolled_speakers(bundle) if person(name) in map(person, due)}
        gone, model = self.forgotten_names(bundle) | (respelt - set(due)), bundle.model
        if not (gone or due):
            return bundle
        for name in sorted(gone):
            model = model.forget(name)
        for name, enrolments in due.items():
            model = model.enroll(name, self._features(model, self._audio(enrolments) or []))
        names = enrolled_speakers(bundle) - gone | set(due)
        added = [each for enrolments in due.values() for each in enrolments]
        kept = [each for each in self.enrolments if each in added or _has(bundle, each)]
        dropped = {content for forgetting in self.forgettings for content in forgetting.contents}
        contents = set(bundle.trained_on.get(AMENDED_WITH, ())) - dropped
        noted = {
            ENROLLED: names,
            AMENDED_WITH: contents.union(*(each.contents for each in kept)),
            IDS: {each.id for each in kept},
        }
        record = {key: values for key, values in bundle.trained_on.items() if key not in noted}
        record |= {key: np.array(sorted(values), str) for key, values in noted.items() if names}
        return replace(bundle, model=model, trained_on=record)

    def enroll(self, champion: Bundle[SpeakerModel], name: str, paths: list[Path]) -> None:
        """Store the recordings under `name`, once the champion has shown that it can learn them."""
        if not name.isprintable() or name != name.strip() or person(name) in ("", UNKNOWN_SPEAKER):
            raise TimbrelError(
                f"{name!r} cannot be a speaker's name. Use printable text other than 'unknown'."
            )
        recordings = usable(paths)
        if person(name) in map(person, corpus_speakers(champion) - self.forgotten_names(champion)):
            raise TimbrelError(
                f"{name!r} is a speaker of the corpus. Add these recordings to it, or use another name."
            )
        earlier = [each for each in self._for(champion) if person(each.name) == person(name)]
        if self._audio(earlier) is None:
            raise TimbrelError(f"The earlier recordings of {name!r} are not on this machine. Run `dvc pull`.")
        name = min((each.name for each in earlier), default=tidy(name))
        champion.model.enroll(name, self._features(champion.model, recordings))

        own, files = new_id(), {hash_file(path) + path.suffix.lower(): path for path in recordings}
        archive = Recordings(self.places).store(own, files)
        after = [forgetting.id for forgetting in self.forgettings_of(name)]
        enrolment = Enrolment(own, champion.about.corpus, name, sorted(files), own, [archive], after)
        self.adding([enrolment]).recognising(champion).save([enrolment, *self.forgettings_of(name)])

    def _all(self, kind: type[Kind]) -> list[Kind]:
        return [change for change in self.changes.values() if isinstance(change, kind)]

    def _in_force(self) -> list[Change]:
        return [*self.forgettings, *self.enrolments, *self.samples]

    def _for(self, bundle: Bundle[SpeakerModel]) -> list[Enrolment]:
        corpora = recognition.names_of_corpus(bundle.about.corpus, recognition.known_to(bundle), self.samples)
        return [enrolment for enrolment in self.enrolments if enrolment.corpus in corpora]

    def _due(self, bundle: Bundle[SpeakerModel]) -> dict[str, list[Enrolment]]:
        """For each person with an enrolment that the bundle lacks, all their enrolments, by name.

        A speaker of the training corpus is skipped, unless they have been forgotten.
        """
        taught = set(map(person, corpus_speakers(bundle) - self.forgotten_names(bundle)))
        people = defaultdict(list)
        for enrolment in self._for(bundle):
            people[person(enrolment.name)].append(enrolment)
        return {
            min(each.name for each in enrolments): enrolments
            for key, enrolments in sorted(people.items())
            if key not in taught and not all(_has(bundle, each) for each in enrolments)
        }

    def _audio(self, enrolments: list[Enrolment]) -> list[Path] | None:
        found = [Recordings(self.places).of(enrolment) for enrolment in enrolments]
        return None if None in found else [path for paths in found for path in paths or ()]

    def _features(self, model: SpeakerModel, recordings: list[Path]) -> dict[Any, Any]:
        from timbrel.features.extraction import Extractor, clips_of

        return Extractor(Path(), self.places.cache).features(model.enrolment_views, clips_of(recordings))


def new_id() -> str:
    return secrets.token_hex(ID_LENGTH // 2)


def _has(bundle: Bundle[SpeakerModel], enrolment: Enrolment) -> bool:
    record = bundle.trained_on
    if IDS in record:
        return enrolment.id in record[IDS]
    # Format 1 noted only the names and the recordings.
    return enrolment.name in enrolled_speakers(bundle) and enrolment.contents <= set(record[AMENDED_WITH])
