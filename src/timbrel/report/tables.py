"""Tables for spreadsheets, Markdown and LaTeX, in which users' text stays text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.summary import printable
from timbrel.support.files import atomic
from timbrel.support.markdown import escape
from timbrel.support.spreadsheet import write_csv

DECIMALS = 3


def write_table(frame: pd.DataFrame, stem: Path) -> None:
    """Write `frame`, without its index, as `stem.csv`, `stem.md` and `stem.tex`."""
    write_csv(frame, stem.with_name(f"{stem.name}.csv"))
    for suffix, text in (("md", markdown(frame)), ("tex", latex(frame))):
        with atomic(stem.with_name(f"{stem.name}.{suffix}")) as scratch:
            scratch.write_text(text, "utf-8", newline="\n")


def markdown(frame: pd.DataFrame) -> str:
    return _cells(frame, escape).to_markdown(index=False, disable_numparse=True) + "\n"


def plain_text(frame: pd.DataFrame) -> str:
    """A table for a terminal, with any control characters in it made harmless."""
    return _cells(frame, printable).to_markdown(index=False, tablefmt="simple", disable_numparse=True)


def latex(frame: pd.DataFrame) -> str:
    style = frame.style.hide(axis="index").format(precision=DECIMALS, escape="latex", na_rep="")
    return style.format_index(escape="latex", axis="columns").to_latex(hrules=True)


def _cells(frame: pd.DataFrame, safe: Callable[[str], str]) -> pd.DataFrame:
    def cell(value: Any) -> str:
        return safe(f"{value:.{DECIMALS}f}" if isinstance(value, float) else str(value))

    return frame.astype(object).where(frame.notna(), "").map(cell).rename(columns=cell)
