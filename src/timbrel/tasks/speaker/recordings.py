"""Enrolment audio: an archive under DVC for each enrolment, and this machine's own copy of its files."""

import hashlib
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from timbrel.support.errors import AudioError
from timbrel.support.files import atomic
from timbrel.support.progress import note
from timbrel.tasks.amendments import Places
from timbrel.tasks.speaker.changes import FOLDER, Enrolment

ARCHIVE = "recordings.zip"


@dataclass(frozen=True)
class Recordings:
    places: Places

    def store(self, enrolment: str, files: dict[str, Path]) -> str:
        """Returns DVC's hash of the archive.

        DVC keeps one copy of equal files. An archive that holds its own id equals no file of any corpus or
        project, so it can be erased from a shared cache or remote.
        """
        path = self.places.home / FOLDER / enrolment / ARCHIVE
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            archive.comment = enrolment.encode()
            for name, source in files.items():
                archive.write(source, name)
        self._pin(enrolment)
        return dvc_hash(path)

    def of(self, enrolment: Enrolment) -> list[Path] | None:
        """None if this machine has never had them."""
        copy, shared = self._copy(enrolment), self.places.home / FOLDER / enrolment.folder
        if not copy.is_dir():
            with suppress(OSError, KeyError, zipfile.BadZipFile), atomic(copy) as scratch:
                scratch.mkdir()
                if enrolment.folder == enrolment.id:
                    with zipfile.ZipFile(shared / ARCHIVE) as archive:
                        archive.extractall(scratch, enrolment.recordings)
                else:
                    for file in enrolment.recordings:
                        shutil.copyfile(shared / file, scratch / file)
        return [copy / file for file in enrolment.recordings] if copy.is_dir() else None

    def discard(self, enrolment: Enrolment, kept: Iterable[Enrolment]) -> None:
        """Delete its audio from the workspace and from this machine's copies."""
        shared = self.places.home / FOLDER / enrolment.folder
        still_used = {file for other in kept if other.folder == enrolment.folder for file in other.recordings}
        for file in set(enrolment.recordings) - still_used:
            (shared / file).unlink(missing_ok=True)
        for folder in [self._copy(enrolment), *[shared] * (enrolment.folder == enrolment.id)]:
            if folder.is_dir():
                shutil.rmtree(folder)

    def unpin(self, enrolment: Enrolment, kept: Iterable[Enrolment]) -> None:
        """Take its audio, which is discarded, out of what DVC versions."""
        shared, pin = self.places.home / FOLDER / enrolment.folder, f"{FOLDER}/{enrolment.folder}.dvc"
        others = [file for other in kept if other.folder == enrolment.folder for file in other.recordings]
        if not others:
            (self.places.root / pin).unlink(missing_ok=True)
        elif all((shared / file).is_file() for file in others):
            self._pin(enrolment.folder)
        else:  # `dvc add` would drop the absent files from the pin
            note(f"{pin} still lists the recordings. After `dvc pull`, delete them and `dvc add` the folder.")

    def _copy(self, enrolment: Enrolment) -> Path:
        return self.places.state / FOLDER / enrolment.id

    def _pin(self, folder: str) -> None:
        command = [sys.executable, "-m", "dvc", "add", "--quiet", f"{FOLDER}/{folder}"]
        if subprocess.run(command, cwd=self.places.root).returncode:
            note(f"The audio is stored but not yet versioned. Run: dvc add {FOLDER}/{folder}")


def dvc_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def usable(paths: list[Path]) -> list[Path]:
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
