"""The record of which split each speaker, sentence or clip went to, so that none ever moves."""

import csv
import io
from collections.abc import Callable, Mapping
from pathlib import Path

from timbrel.corpus.columns import SPLITS
from timbrel.support.errors import CorpusError
from timbrel.support.files import atomic

VERSION = "1"
HEADER = ["version", "task", "group", "split"]


def read_assignments(path: Path, task: str) -> dict[str, str]:
    """The split of each group, such as `speaker:007`.

    Two rows disagree when two clones' files were merged, or a group was moved to fill an empty split. The
    later split holds, so that no former test clip is trained on.
    """
    assigned: dict[str, str] = {}
    for _, own_task, group, split in _rows(path):
        if own_task == task:
            assigned[group] = max(split, assigned.get(group, split), key=SPLITS.index)
    return assigned


def append_assignments(path: Path, task: str, added: Mapping[str, str]) -> None:
    if not added:
        return
    lines = path.read_bytes().splitlines() if path.exists() else []
    with atomic(path) as scratch:
        scratch.write_bytes(b"\n".join(lines or [",".join(HEADER).encode()]) + b"\n")
        with scratch.open("a", encoding="utf-8", newline="") as file:
            rows = ([VERSION, task, group, split] for group, split in added.items())
            csv.writer(file, lineterminator="\n").writerows(rows)


def copy_assignments(path: Path, to: Path, wanted: Callable[[str], bool]) -> None:
    """Write the rows whose group is `wanted`. `to` may be `path` itself."""
    rows = _rows(path)
    kept = [row for row in rows if wanted(row[2])]
    if to != path or kept != rows:
        with atomic(to) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([HEADER, *kept])


def _rows(path: Path) -> list[list[str]]:
    text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    rows = []
    for number, row in enumerate(csv.reader(io.StringIO(text)), 1):
        if not row or row == HEADER:
            continue
        if row[0].isdigit() and row[0] != VERSION:
            raise CorpusError(f"{path} is in format {row[0]}, from a newer Timbrel. Upgrade Timbrel.")
        if len(row) != len(HEADER) or row[3] not in SPLITS:
            remedy = (
                "Delete git's conflict markers, and keep the rows of both sides."
                if row[0].startswith("<<<<<<<")
                else "Restore the file from git, or delete it to split afresh."
            )
            raise CorpusError(
                f'{path} row {number} is "{",".join(row)}", expected {",".join(HEADER)}. {remedy}'
            )
        rows.append(row)
    return rows
