"""Find the audio file that each path in a table refers to."""

import os
import posixpath
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import pandas as pd

from timbrel.audio.finding import CORPUS_SUFFIXES, suffix
from timbrel.corpus.manifest import Checked, Finding, row_findings, some
from timbrel.corpus.names import comparable


def locate(rows: pd.DataFrame, root: Path, files: list[str]) -> Checked:
    """Rewrite `file` as a POSIX path relative to `root`, whose recordings are `files`."""
    folder = _Folder(root, files)
    matches = {text: folder.matches(text) for text in rows["file"].unique().tolist()}
    ambiguous = rows["file"].isin([text for text, found in matches.items() if len(found) > 1])
    findings = row_findings(
        rows[ambiguous],
        "error",
        "ambiguous path",
        lambda row: f"this could be {some(matches[row['file']], 3)}. Give the path from the corpus folder.",
    )
    if folder.inferred:
        written, found = min(folder.inferred.items())
        message = f"{len(folder.inferred)} paths are matched by their ending: {written} is read as {found}."
        findings.append(Finding("note", "inferred paths", message))
    if outside := sorted(found[0] for found in matches.values() if _is_outside(found[0])):
        message = (
            f"{len(outside)} files lie outside the corpus folder, such as {outside[0]}. "
            "DVC does not version them: move them inside."
        )
        findings.append(Finding("note", "outside files", message))
    located = {text: found[0] for text, found in matches.items()}
    return rows.assign(file=rows["file"].map(located))[~ambiguous], findings


def _is_outside(path: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:/|\.\./", path))


class _Folder:
    def __init__(self, root: Path, files: list[str]) -> None:
        self.root = root.resolve()
        self.files = set(files)
        self.inferred: dict[str, str] = {}

    def matches(self, text: str) -> list[str]:
        """The files that `text` may mean; the path as written if there is none."""
        if not text or text in self.files:
            return [text]
        path = posixpath.normpath(text.replace("\\", "/"))
        if os.path.isfile(self.root / path):  # noqa: PTH113 (never raises)
            if not _is_outside(path):
                return [path]
            # The file itself may be a link into DVC's cache, so only its folder is resolved.
            full = (self.root / path).parent.resolve() / posixpath.basename(path)
            return [self._real_paths.get(full.as_posix(), full.as_posix())]
        # A path from another machine or from the folder above ends with a whole path in this folder.
        # A bare file name, with or without its extension, is the end of a path in this folder.
        wanted = comparable(path)
        whole = (self._whole[tail] for tail in _tails(wanted) if tail in self._whole)
        if _is_outside(path) or wanted in self._whole or wanted.startswith(comparable(self.root.name) + "/"):
            found = next(whole, [])
        else:
            found = self._endings.get(wanted, [])
            # Of a video and the WAV that was made from it, the WAV is meant.
            found = [file for file in found if suffix(file) in CORPUS_SUFFIXES] or found
        if found:
            self.inferred[text] = found[0]
        return sorted(found) or [path]

    @cached_property
    def _real_paths(self) -> dict[str, str]:
        parents = {
            parent: (self.root / parent).resolve() for parent in set(map(posixpath.dirname, self.files))
        }
        return {
            (parents[posixpath.dirname(file)] / posixpath.basename(file)).as_posix(): file
            for file in sorted(self.files)
        }

    @cached_property
    def _whole(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self.files:
            index[comparable(file)].append(file)
        return index

    @cached_property
    def _endings(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for folded, files in self._whole.items():
            for tail in _tails(folded):
                index[tail] += files
                index[tail.rpartition(".")[0]] += files
        return index


def _tails(path: str) -> list[str]:
    """Each ending of a path: `a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[index:]) for index in range(len(parts))]
