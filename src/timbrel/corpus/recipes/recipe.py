"""What a known corpus provides."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from timbrel.corpus.columns import OTHER
from timbrel.corpus.manifest import CorpusInfo


@dataclass(frozen=True)
class Recipe:
    info: CorpusInfo
    read: Callable[[Path, list[str]], pd.DataFrame | None]
    """Reads a folder and its recordings into rows of text. It returns None for any other corpus."""
    test_speakers: tuple[str, ...] = ()
    """The fixed test set of a task that holds out speakers."""
    test_sentences: tuple[str, ...] = ()
    """The speaker task's fixed test set."""
    yields_to_tables: bool = False
    """Whether a table of clips in the folder takes precedence, since users list subsets of large corpora."""


def parse_names(files: list[str], pattern: str) -> pd.DataFrame | None:
    """A row of `file` and `pattern`'s named groups for each matching path, or None unless most match."""
    ending = re.compile(rf"(?:^|/){pattern}\.\w+$")
    rows = [{"file": file, **match.groupdict("")} for file in files if (match := ending.search(file))]
    return pd.DataFrame(rows, dtype=str) if 2 * len(rows) > len(files) else None


def with_traits(rows: pd.DataFrame, **traits: pd.Series | str) -> pd.DataFrame:
    """Add columns such as `sex` and `language`, by which clips can be sliced and filtered."""
    return rows.assign(**{OTHER + name: values for name, values in traits.items()})


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    return list(enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1))
