"""Enrolling and forgetting: the lists, their audio under DVC, and a new champion."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from timbrel import audio
from timbrel.corpus.manifest import UNKNOWN_SPEAKER
from timbrel.enrolment import Enrolments
from timbrel.errors import AudioError, TimbrelError
from timbrel.progress import note
from timbrel.project import Project
from timbrel.tracking.connection import lock
from timbrel.tracking.promotion import amend
from timbrel.tracking.registry import Registry, Version
from timbrel.tracking.rosters import require_current


def enroll(project: Project, name: str, paths: list[Path]) -> Version:
    if not name.strip() or name != name.strip() or not name.isprintable() or name.lower() == UNKNOWN_SPEAKER:
        raise TimbrelError(f"{name!r} cannot be a speaker's name. Use printable text other than 'unknown'.")
    recordings = _usable(paths)
    with lock(project, "champions"):
        registry = Registry(project)
        before = _current(registry)
        champion = registry.resolve("speaker")
        bundle = registry.bundle(champion)
        model: Any = bundle.model
        if name in bundle.corpus_speakers:
            raise TimbrelError(
                f"{name!r} is a speaker of the corpus. Add these recordings to it, or use another name."
            )
        model.enroll(name, before.features(model, recordings))  # fails, if it must, before anything is stored
        after = before.adding(name, recordings)
        after.save()
        _version_audio(project, after)
        return amend(registry, champion, after.applied_to(bundle), f"with {name} enrolled")


def forget(project: Project, name: str) -> tuple[Version, list[Version]]:
    """The new champion, and the older versions that still hold this speaker's voiceprint."""
    with lock(project, "champions"):
        registry = Registry(project)
        before = _current(registry)
        champion = registry.resolve("speaker")
        versions = registry.versions(champion.name)
        holders = [each for each in versions if name in registry.bundle(each).roster]
        if not holders and name not in before.enrolled:
            raise TimbrelError(f"No version of {champion.name} knows {name!r}. Names are case-sensitive.")
        bundle, after = registry.bundle(champion), before.without(name)
        bundle = after.applied_to(bundle)
        after.save()
        still_used = {file for files in after.enrolled.values() for file in files}
        for path in before.recordings(name):
            if path.name not in still_used:
                path.unlink()
        if name in before.enrolled:
            _version_audio(project, after)
        return amend(registry, champion, bundle, "with a speaker forgotten"), holders


def _usable(paths: list[Path]) -> list[Path]:
    recordings = audio.find_audio(paths)
    if not recordings:
        raise AudioError(f"There are no recordings in {', '.join(map(str, paths))}.")
    for path in recordings:
        try:
            samples = audio.load(path)
            audio.require_length(samples)
            if audio.is_silent(samples):
                raise AudioError("it is silent.")
        except AudioError as error:
            raise AudioError(f"{path}: {error} Nobody was enrolled.") from None
    return recordings


def _current(registry: Registry) -> Enrolments:
    """The latest list, with all its audio: `dvc add` would drop what is absent from the pin."""
    require_current(registry, registry.full_name("speaker"))
    enrolments = Enrolments.of(registry.project)
    for name in enrolments.enrolled:
        enrolments.recordings(name)
    return enrolments


def _version_audio(project: Project, enrolments: Enrolments) -> None:
    folder = enrolments.folder.relative_to(project.root).as_posix()
    added = subprocess.run([sys.executable, "-m", "dvc", "add", "--quiet", folder], cwd=project.root)
    if added.returncode:
        note(f"The audio is stored but not yet versioned. Run: dvc add {folder}")
