"""Who has been enrolled or forgotten: a training input that outlives every model.

`enrolments/<corpus>.json` lists them and belongs in git. The audio is in `enrolments/<corpus>/`, under DVC.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.support.errors import AudioError, TimbrelError
from timbrel.support.files import atomic, hash_file, read_json, write_json
from timbrel.support.progress import note
from timbrel.tasks.amendments import AMENDED_WITH, Amendments, Places

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.speaker.model import SpeakerModel

FORMAT_VERSION = 1
ENROLLED = "enrolled"
"""In a bundle's training record, the names that came from enrolment rather than from the corpus."""


@dataclass(frozen=True)
class Enrolments(Amendments):
    places: Places
    revision: int = 0
    enrolled: dict[str, list[str]] = field(default_factory=dict)
    """By speaker, their files in `folder`, each named by its hash."""
    forgotten: list[str] = field(default_factory=list)
    """Enrolling one of these names again does not bring back its clips in the corpus."""

    @classmethod
    def read(cls, places: Places) -> Self:
        listing = cls(places).listing
        if not listing.exists():
            return cls(places)
        try:
            stored = read_json(listing)
            if stored["format"] > FORMAT_VERSION:
                raise TimbrelError(f"{listing} was written by a newer Timbrel. Upgrade to read it.")
            return cls(places, stored["revision"], stored["enrolled"], stored["forgotten"])
        except (ValueError, KeyError) as error:
            raise TimbrelError(f"{listing} is damaged ({error}). Restore it from git.") from None

    def save(self) -> None:
        stored = {"revision": self.revision, "enrolled": self.enrolled, "forgotten": self.forgotten}
        write_json(self.listing, {"format": FORMAT_VERSION} | stored)

    @property
    def listing(self) -> Path:
        return self.places.root / f"{self._name}.json"

    @property
    def folder(self) -> Path:
        return self.places.home / self._name

    def changes(self) -> Any:
        return [self.enrolled, self.forgotten]

    def dvc_folders(self) -> list[str]:
        return [self._name]

    def inputs_of_clips(self) -> list[str]:
        return self.forgotten

    def allowed(self, clips: pd.DataFrame) -> pd.DataFrame:
        return clips[~clips["speaker"].isin(self.forgotten)]

    def applied_to(self, bundle: Bundle[SpeakerModel]) -> Bundle[SpeakerModel]:
        """Someone whom the corpus has taught the model is left alone, unless they are forgotten."""
        model = bundle.model
        names = sorted(set(self.enrolled) - (_corpus_speakers(bundle) - set(self.forgotten)))
        for name in sorted(set(self.forgotten) & set(model.roster)):
            model = model.forget(name)
        for name in names:
            model = model.enroll(name, self._features(model, self._recordings(name)))
        contents = [Path(file).stem for name in names for file in self.enrolled[name]]
        record = {ENROLLED: np.array(names, str), AMENDED_WITH: np.array(contents, str)}
        return replace(bundle, model=model, trained_on={**bundle.trained_on, **record})

    def enroll(self, champion: Bundle[SpeakerModel], name: str, paths: list[Path]) -> Bundle[SpeakerModel]:
        """Store the recordings under `name`, and return the champion that knows them."""
        if (
            not name.strip()
            or name != name.strip()
            or not name.isprintable()
            or name.lower() == UNKNOWN_SPEAKER
        ):
            raise TimbrelError(
                f"{name!r} cannot be a speaker's name. Use printable text other than 'unknown'."
            )
        recordings = _usable(paths)
        self._require_all_audio()
        if name in _corpus_speakers(champion):
            raise TimbrelError(
                f"{name!r} is a speaker of the corpus. Add these recordings to it, or use another name."
            )
        # This fails, if it must, before anything is stored.
        champion.model.enroll(name, self._features(champion.model, recordings))
        after = self.adding(name, recordings)
        after.save()
        after._version_audio()
        return after.applied_to(champion)

    def forget(self, champion: Bundle[SpeakerModel], name: str) -> Bundle[SpeakerModel]:
        """List `name` as forgotten, delete their enrolment audio, and return the champion without them."""
        self._require_all_audio()
        after = self.without(name)
        amended = after.applied_to(champion)
        after.save()
        still_used = {file for files in after.enrolled.values() for file in files}
        for path in self._recordings(name):
            if path.name not in still_used:
                path.unlink()
        if name in self.enrolled:
            after._version_audio()
        return amended

    def adding(self, name: str, recordings: list[Path]) -> Self:
        """Copies `recordings` in, beside any that `name` has already. Nothing is listed until `save`."""
        files = set(self.enrolled.get(name, []))
        for path in recordings:
            file = hash_file(path) + path.suffix.lower()
            with atomic(self.folder / file) as scratch:
                shutil.copyfile(path, scratch)
            files.add(file)
        enrolled = dict(sorted((self.enrolled | {name: sorted(files)}).items()))
        return replace(self, revision=self.revision + 1, enrolled=enrolled)

    def without(self, name: str) -> Self:
        enrolled = {other: files for other, files in self.enrolled.items() if other != name}
        forgotten = sorted({*self.forgotten, name})
        return replace(self, revision=self.revision + 1, enrolled=enrolled, forgotten=forgotten)

    @property
    def _name(self) -> str:
        return f"enrolments/{self.places.corpus_name}"

    def _recordings(self, name: str) -> list[Path]:
        paths = [self.folder / file for file in self.enrolled.get(name, [])]
        if not all(path.is_file() for path in paths):
            raise TimbrelError(f"The enrolment audio of {name!r} is not in {self.folder}. Run `dvc pull`.")
        return paths

    def _features(self, model: SpeakerModel, recordings: list[Path]) -> dict[Any, Any]:
        from timbrel.features.extraction import Extractor, clips_of

        return Extractor(Path(), self.places.cache).features(model.enrolment_views, clips_of(recordings))

    def _require_all_audio(self) -> None:
        """`dvc add` would drop what is absent from the pin."""
        for name in self.enrolled:
            self._recordings(name)

    def _version_audio(self) -> None:
        command = [sys.executable, "-m", "dvc", "add", "--quiet", self._name]
        if subprocess.run(command, cwd=self.places.root).returncode:
            note(f"The audio is stored but not yet versioned. Run: dvc add {self._name}")


def _corpus_speakers(bundle: Bundle[SpeakerModel]) -> set[str]:
    return set(bundle.model.roster) - set(bundle.trained_on.get(ENROLLED, ()))


def _usable(paths: list[Path]) -> list[Path]:
    from timbrel.audio import decoding
    from timbrel.audio.finding import find_audio
    from timbrel.audio.samples import is_silent, require_length
    from timbrel.audio.speech import find_speech

    recordings = find_audio(paths)
    if not recordings:
        raise AudioError(f"There are no recordings in {', '.join(map(str, paths))}.")
    for path in recordings:
        try:
            samples = decoding.load(path)
            require_length(samples)
            if is_silent(samples):
                raise AudioError("it is silent.")
            if not find_speech(samples).found:
                raise AudioError("no speech was found in it.")
        except AudioError as error:
            raise AudioError(f"{path}: {error} Nobody was enrolled.") from None
    return recordings
