"""The recordings below a folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".webm", ".sph"})


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the recordings below the named folders in sorted order."""
    found: list[Path] = []
    for path in paths:
        found += [path / name for name in list_audio(path)] if path.is_dir() else [path]
    return found


def list_audio(folder: Path) -> list[str]:
    """Sorted POSIX paths, relative to `folder`, of the recordings below it. Hidden files are left out."""

    def below(parent: str, prefix: str, ancestors: set[str]) -> Iterator[str]:
        real = os.path.realpath(parent)
        if real in ancestors or not os.access(parent, os.R_OK):  # a link back up; lost+found
            return
        for entry in list(os.scandir(parent)):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                yield from below(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
            elif entry.name[entry.name.rfind(".") :].lower() in AUDIO_SUFFIXES:
                yield prefix + entry.name

    return sorted(below(str(folder), "", set()))
