"""CSV that a spreadsheet opens without running any of it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.support.files import atomic

FORMULA_START = re.compile(r"[=+\-@\t\r]")


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """Text that starts like a formula gets a leading apostrophe, the spreadsheets' mark for plain text."""

    def defused(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and FORMULA_START.match(value) else value

    safe = frame.map(defused).rename(columns=defused)
    return safe.to_csv(index=False, header=header, float_format="%.7g", lineterminator="\n")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(to_csv(frame), "utf-8", newline="")
