"""Finding the audio and video files in a folder and its subfolders."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

CORPUS_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".webm", ".sph"})
"""The formats in which corpora are published, and to which people convert the other formats."""
OTHER_SUFFIXES = (
    ".wave .bwf .rf64 .w64 .aif .aiff .aifc .caf .au .snd .voc .nist .wv .ape .tta .tak .shn .mp2 .mpga .aac "
    ".adts .m4b .m4r .ac3 .eac3 .dts .amr .awb .3ga .qcp .dss .mpc .oma .spx .weba .mka .wma .ra "
    ".mp4 .m4v .mov .qt .3gp .3gpp .3g2 .mkv .ogv .wmv .asf .avi .flv .f4v .mpg .mpeg .vob .ts .mts .m2ts "
    ".mxf .dv .rm"
)
AUDIO_SUFFIXES = CORPUS_SUFFIXES.union(OTHER_SUFFIXES.split())


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the recordings below the named folders in sorted order."""
    found: list[Path] = []
    for path in paths:
        found += [path / name for name in list_audio(path)] if path.is_dir() else [path]
    return found


def list_audio(folder: Path) -> list[str]:
    """Sorted POSIX paths, relative to `folder`, of the recordings below it. Hidden files are left out."""
    return sorted(name for name in _below(str(folder), "", set()) if suffix(name) in AUDIO_SUFFIXES)


def passed_over(paths: Iterable[Path]) -> str:
    """A sentence that counts the files in these folders that are not recordings, or "" if there are none."""
    paths = list(paths)
    below = {path / name for path in paths if path.is_dir() for name in _below(str(path), "", set())}
    suffixes = Counter(sorted(suffix(file.name) for file in below.difference(paths)))
    others = [(name, count) for name, count in suffixes.most_common() if name not in AUDIO_SUFFIXES]
    if not (total := sum(count for _, count in others)):
        return ""
    listed = ", ".join(f"{count} {ascii(name)[1:-1] or 'without an extension'}" for name, count in others[:5])
    files = "1 file was" if total == 1 else f"{total} files were"
    return (
        f"{files} passed over for having no audio or video extension ({listed}{', ...' * (len(others) > 5)})."
    )


def suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each file is slow in a large corpus)


def _below(parent: str, prefix: str, ancestors: set[str]) -> Iterator[str]:
    real = os.path.realpath(parent)
    # Skip a link back to a parent folder, and an unreadable folder such as lost+found.
    if real in ancestors or not os.access(parent, os.R_OK):
        return
    for entry in list(os.scandir(parent)):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _below(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        else:
            yield prefix + entry.name
