"""The record of which split each speaker, sentence or clip went to, so that none ever moves."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from timbrel.corpus.columns import SPLITS
from timbrel.support.errors import CorpusError
from timbrel.support.files import atomic

VERSION = "1"
HEADER = ["version", "task", "group", "split"]


def read_assignments(path: Path, task: str) -> dict[str, str]:
    """The split of each group, such as `speaker:007`."""
    text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    assigned: dict[str, str] = {}
    for number, row in enumerate(csv.reader(io.StringIO(text)), 1):
        if not row or row == HEADER:
            continue
        if row[0].isdigit() and row[0] != VERSION:
            raise CorpusError(f"{path} is in format {row[0]}, from a newer Timbrel. Upgrade Timbrel.")
        if len(row) != len(HEADER) or row[3] not in SPLITS:
            raise CorpusError(
                f'{path} row {number} is "{",".join(row)}", expected {",".join(HEADER)}. '
                "Restore the file from git, or delete it to split afresh."
            )
        if row[1] == task and assigned.setdefault(row[2], row[3]) != row[3]:
            raise CorpusError(
                f"{path} row {number} puts {row[2]} in {row[3]}, and an earlier row in {assigned[row[2]]}. "
                "Delete one of the two."
            )
    return assigned


def append_assignments(path: Path, task: str, added: Mapping[str, str]) -> None:
    if not added:
        return
    lines = path.read_bytes().splitlines() if path.exists() else []
    with atomic(path) as scratch:
        scratch.write_bytes(b"\n".join(lines or [",".join(HEADER).encode()]) + b"\n")
        with scratch.open("a", encoding="utf-8", newline="") as file:
            rows = ([VERSION, task, group, added[group]] for group in sorted(added))
            csv.writer(file, lineterminator="\n").writerows(rows)
