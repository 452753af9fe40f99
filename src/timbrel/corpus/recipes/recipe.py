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
    """From a folder and its recordings to rows of text under a table's headers; None for another corpus."""
    test_speakers: tuple[str, ...] = ()
    """The fixed test set of a task that holds out speakers."""
    test_sentences: tuple[str, ...] = ()
    """The speaker task's fixed test set."""
    yields_to_tables: bool = False
    """Whether a table of clips under any name comes first, as where people list a part of a large corpus."""


def parse_names(files: list[str], pattern: str) -> pd.DataFrame | None:
    """`file` and the named groups of the paths that end in `pattern` and an extension, if most do."""
    ending = re.compile(rf"(?:^|/){pattern}\.\w+$")
    rows = [{"file": file, **match.groupdict("")} for file in files if (match := ending.search(file))]
    return pd.DataFrame(rows, dtype=str) if 2 * len(rows) > len(files) else None


def with_traits(rows: pd.DataFrame, **traits: pd.Series | str) -> pd.DataFrame:
    """With columns such as `sex` and `language`, to slice and filter by."""
    return rows.assign(**{OTHER + name: values for name, values in traits.items()})


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    return list(enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1))
