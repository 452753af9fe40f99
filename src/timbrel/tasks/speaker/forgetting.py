"""Finding a named person in a project's corpora, models and enrolments, and forgetting them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.corpus.columns import CORPUS
from timbrel.corpus.names import person
from timbrel.features.extraction import clip_hashes
from timbrel.support.errors import TimbrelError
from timbrel.support.files import SHORT_HASH
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.erasure import Person
from timbrel.tasks.speaker import recognition
from timbrel.tasks.speaker.changes import FOLDER, Enrolment, Forgetting, digest, id_from, write_changes
from timbrel.tasks.speaker.enrolment import Enrolments, new_id
from timbrel.tasks.speaker.recordings import Recordings, dvc_hash
from timbrel.tasks.speaker.roster import corpus_speakers, enrolled_speakers
from timbrel.tasks.speaker.settings import TARGET


@dataclass(frozen=True)
class Forgotten:
    """What forgetting someone would store. Nothing is stored until `save`."""

    enrolments: Enrolments
    """All the project's records, including the new forgetting."""
    forgettings: list[Forgetting]
    person: Person
    namesakes: list[str]
    """Speakers of other corpora who have the same name, each as `<corpus>/<name>`."""

    @classmethod
    def of(
        cls,
        name: str,
        enrolments: Enrolments,
        corpus: str,
        tables: Sequence[pd.DataFrame],
        bundles: Sequence[Bundle[Any]],
    ) -> Self:
        """Find the person, looking in `corpus` first. Give `tables` of labels and `bundles` newest first."""
        models = [bundle for bundle in bundles if bundle.about.target == TARGET]
        tables = [*tables, *(recognition.known_to(bundle, corpus_speakers(bundle)) for bundle in models)]
        # The other models' labels give the names under which earlier studies stored the person.
        tables += [
            recognition.known_to(bundle)
            for bundle in bundles
            if bundle.about.target != TARGET and bundle.labels is not None
        ]
        cancelled = [each for each in enrolments.enrolments if person(each.name) == person(name)]
        is_enrolled = cancelled or any(
            person(name) in map(person, enrolled_speakers(each)) for each in models
        )
        earlier = enrolments.forgettings_of(name)
        earlier += [added for each in earlier for added in _supplements(each, enrolments)]
        elsewhere = [] if is_enrolled else [each for table in tables for each in table[CORPUS].unique()]
        for candidate in dict.fromkeys([corpus, *elsewhere]):
            rows = next((part for table in tables if len(part := table[table[CORPUS] == candidate])), None)
            sampled = enrolments.adding(
                [] if rows is None else recognition.new_sample(candidate, rows, enrolments.samples)
            )
            own = new_id()
            new, is_found = _with_their_clips(
                Forgetting(own, candidate, digest(own, name), [], [], []), sampled, tables
            )
            if is_found or is_enrolled or any(each.corpus == candidate for each in earlier):
                break
        else:
            if not earlier:
                raise TimbrelError(
                    f"No corpus, model or enrolment of this project knows {name!r}. Check the spelling."
                )
            return cls._found(name, enrolments, earlier, tables)
        new = _with_their_recordings(new, cancelled, enrolments, tables)
        same = [each for each in earlier if each.corpus == new.corpus]
        is_news = cancelled or not same or set(new.clips).difference(*(each.clips for each in same))
        return cls._found(name, sampled, [*earlier, new] if is_news else earlier, tables)

    def save(self) -> None:
        # Someone may have been enrolled while the user read what would be erased.
        latest = Enrolments.read(self.enrolments.places)
        latest.adding([*self.forgettings, *self.enrolments.samples]).save(self.forgettings)

    @classmethod
    def _found(
        cls, name: str, enrolments: Enrolments, forgettings: list[Forgetting], tables: Sequence[pd.DataFrame]
    ) -> Self:
        theirs = Enrolments(enrolments.places, {}).adding([*forgettings, *enrolments.samples])
        speakers, namesakes = defaultdict(set), set()
        for table in tables:
            by_label, _ = recognition.forgotten_rows(table, forgettings, enrolments.samples)
            labels = table[[CORPUS, "speaker"]].assign(is_theirs=by_label).drop_duplicates()
            for corpus, label, is_theirs in labels.itertuples(index=False):
                bare = label.removeprefix(f"{corpus}/")
                if is_theirs:
                    speakers[corpus].add(bare)
                elif person(bare) == person(name):
                    namesakes.add(f"{corpus}/{bare}")
        audio = _as_clips([content for each in forgettings for content in each.contents])
        found = Person(
            names={name}.union(*speakers.values()),
            speakers=dict(speakers),
            audio=audio.union(*(each.audio for each in forgettings)),
            objects={each for forgetting in forgettings for each in forgetting.objects},
            rows=theirs.forgotten_rows,
            is_named_by=lambda bundle: bundle.about.target == TARGET and theirs.forbids(bundle),
        )
        return cls(enrolments.adding(forgettings), forgettings, found, sorted(namesakes))


def record_clips(enrolments: Enrolments, read_tables: Callable[[], Sequence[pd.DataFrame]]) -> int:
    """Store the clips of each person whom format 1 forgot by name alone, and return how many were found.

    Records are never edited, so the clips go into a supplementary record. It holds no hash of the name,
    since that would cancel an enrolment made after the person was forgotten.
    """
    by_name_alone = [
        each
        for each in enrolments.forgettings
        if not (each.clips or each.contents or _supplements(each, enrolments))
    ]
    tables = read_tables() if by_name_alone else []
    found = [_with_their_clips(each, enrolments, tables)[0] for each in by_name_alone]
    added = [replace(each, id=id_from(each.id, each.clips), person="") for each in found if each.clips]
    write_changes(enrolments.places.root / FOLDER, added)
    return sum(len(each.clips) for each in added)


def _supplements(forgetting: Forgetting, enrolments: Enrolments) -> list[Forgetting]:
    return [each for each in enrolments.forgettings if each.id == id_from(forgetting.id, each.clips)]


def _with_their_clips(
    forgetting: Forgetting, enrolments: Enrolments, tables: Sequence[pd.DataFrame]
) -> tuple[Forgetting, bool]:
    """The forgetting with the person's clips, and whether any table has their name.

    The newest table that has a clip decides whose clip it is.
    """
    is_found = False
    seen: set[str] = set()
    others: set[str] = set()
    for table in tables:
        by_label, _ = recognition.forgotten_rows(table, [forgetting], enrolments.samples)
        # Until the name is found, a newer table may have the same person under a newer name.
        rows = table[
            by_label & table["clip"].ne("") & ~recognition.has_audio(table, others if is_found else set())
        ]
        clips = rows["clip"].str[:SHORT_HASH] + "/" + rows["sound"].str[:SHORT_HASH]
        forgetting = replace(forgetting, clips=sorted({*forgetting.clips, *clips}))
        is_found |= bool(by_label.any())
        seen |= recognition.audio_of(table)
        others = seen - forgetting.audio
    return forgetting, is_found


def _with_their_recordings(
    forgetting: Forgetting, cancelled: list[Enrolment], enrolments: Enrolments, tables: Sequence[pd.DataFrame]
) -> Forgetting:
    objects = {each for enrolment in cancelled for each in enrolment.objects}
    # Format 1 put the bare files under DVC, where a corpus or another enrolment may share one.
    shared = set().union(*map(recognition.audio_of, tables))
    shared |= _as_clips([c for each in enrolments.enrolments if each not in cancelled for c in each.contents])
    for enrolment in cancelled:
        paths = [] if enrolment.objects else Recordings(enrolments.places).of(enrolment) or []
        objects |= {dvc_hash(path) for path in paths if not _as_clips([path.name.partition(".")[0]]) & shared}
    contents = sorted({content for enrolment in cancelled for content in enrolment.contents})
    return replace(forgetting, contents=contents, objects=sorted(objects))


def _as_clips(contents: list[str]) -> set[str]:
    """The short clip hashes of whole recordings."""
    whole = pd.DataFrame({"content": contents, "start": np.nan, "end": np.nan})
    return set(clip_hashes(whole).str[:SHORT_HASH])
