"""A user's own table, however it was saved, as text under Timbrel's column names."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from bs4.dammit import UnicodeDammit

from timbrel.audio.finding import AUDIO_SUFFIXES
from timbrel.corpus.columns import TABLE
from timbrel.corpus.labels import comparable, tidy, vocabulary
from timbrel.corpus.manifest import Checked, Finding
from timbrel.support.errors import CorpusError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TABLE_BYTES = 2**30
HEADER_WITHIN = 50
NOT_A_CLIP = re.compile(r"(grand )?total:?|sum:?|mean:?|average:?|```", re.IGNORECASE)
AUDIO_NAME = re.compile("|".join(map(re.escape, sorted(AUDIO_SUFFIXES))), re.IGNORECASE)

ALIASES = {column.name: f"{column.aliases} {column.fallbacks}" for column in TABLE}
FALLBACKS = {header for column in TABLE for header in column.fallbacks.split()}

Rows = list[list[str]]


class NoHeaderError(CorpusError):
    """The file is not a table of clips."""


def read_table(path: Path, mapped: Mapping[Any, str]) -> Checked:
    """The rows, each with its `origin` such as `manifest.csv row 14`. `mapped` is `data.columns`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CorpusError(f"{path.name} is over {MAX_TABLE_BYTES >> 30} GiB. Remove the columns not in use.")
    names = {alias: column for alias, column in vocabulary(ALIASES).items() if column not in mapped}
    names |= {_key(header): column for column, header in mapped.items() if header}
    rows = _sheet_rows(path, names) if path.suffix.lower() == ".xlsx" else _text_rows(path, names)
    recognised, at = _find_header(rows, names)
    if not recognised:
        first = next((row for row in rows if any(row)), [])
        raise NoHeaderError(
            f'{path.name} has no "{mapped.get("file", "file")}" column; its first row is {str(first)[:200]}. '
            "Give the column of audio paths that header, or name yours in `data.columns.file`."
        )
    header = [tidy(cell) for cell in rows[at]]
    positions = _positions(path.name, header, names, mapped)
    findings, records = [], []
    if ignored := [cell for index, cell in enumerate(header) if cell and index not in positions.values()]:
        message = f"{path.name}: these columns are not used: {', '.join(ignored)}. `data.columns` maps one."
        findings.append(Finding("note", "unused columns", message))
    for number, row in enumerate(rows[at + 1 :], at + 2):
        origin = f"{path.name} row {number}"
        cells = [row[index].strip() if index < len(row) else "" for index in positions.values()]
        if "".join(row[len(header) :]).strip():
            message = (
                f"{origin} has {len(row)} cells under {len(header)} headers. Put quotes around any value "
                "that holds the separator, such as a decimal comma, or add the missing header."
            )
            findings.append(Finding("error", "extra cells", message))
        elif NOT_A_CLIP.fullmatch(cells[0]):
            findings.append(Finding("note", "not a clip", f'{origin} ("{cells[0]}") is skipped.'))
        elif any(cells) and row != rows[at]:  # joined tables repeat their header
            records.append([origin, *cells])
    return pd.DataFrame(records, columns=["origin", *positions], dtype=str), findings


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", comparable(header)) or header


def _find_header(rows: Iterable[list[str]], names: Mapping[str, str]) -> tuple[int, int]:
    """How many columns the likeliest header names, and its index. A header names the file column."""
    best = (0, 0)
    for index, row in enumerate(islice(rows, HEADER_WITHIN)):
        columns = {names[key] for key in map(_key, row) if key in names}
        if "file" in columns and len(columns) > best[0]:
            best = (len(columns), index)
    return best


def _positions(
    table: str, header: list[str], names: Mapping[str, str], mapped: Mapping[Any, str]
) -> dict[str, int]:
    positions = {}
    for column in ALIASES:
        found = [index for index, cell in enumerate(header) if names.get(_key(cell)) == column]
        usual = [index for index in found if _key(header[index]) not in FALLBACKS]
        if column == "session" and not usual and len(found) > 1:
            continue  # a table may well have both a day and a call, and is usable without either
        found = usual or found
        exact = [
            index for index in found if comparable(header[index]) == comparable(mapped.get(column, column))
        ]
        if len(exact or found) > 1:
            rivals = " and ".join(f'"{header[index]}"' for index in found)
            raise CorpusError(
                f"{table}: {rivals} could each be the {column} column. "
                f"Rename one, or choose with `data.columns.{column}`."
            )
        if found:
            positions[column] = (exact or found)[0]
        elif mapped.get(column):
            raise CorpusError(
                f'`data.columns.{column}` is "{mapped[column]}", but {table} has no such column to spare: '
                f"it has {', '.join(header)}. Name one of these."
            )
    return positions


def _text_rows(path: Path, names: Mapping[str, str]) -> Rows:
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise NoHeaderError(f"{path.name} is not text in a known encoding. Save it as CSV UTF-8 or as .xlsx.")

    def reader(text: str, separator: str, strict: bool) -> Any:
        return csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )

    # The separator is the one under which a header appears; sniffers are misled by titles and decimal commas.
    separator = max(",;\t|", key=lambda mark: _find_header(reader(text[:100_000], mark, False), names)[0])
    rows: Rows = []
    try:
        # Strict, or one stray quote would swallow the rows below it.
        for row in reader(re.sub(rf'" +(?=[{separator}\r\n]|$)', '"', text), separator, True):
            if any("\n" in cell and separator in cell and AUDIO_NAME.search(cell) for cell in row):
                raise csv.Error("two stray quotes enclose rows")
            rows.append(row)
    except csv.Error as error:
        raise CorpusError(
            f'{path.name} row {len(rows) + 1}: a quote (") is misplaced or never closed. Correct it.'
        ) from error
    return rows


def _sheet_rows(path: Path, names: Mapping[str, str]) -> Rows:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers declare too few rows
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    except Exception as error:  # openpyxl's errors have no common root
        raise CorpusError(f"{path.name} cannot be read as a workbook. Save it again as .xlsx.") from error
    tables = [title for title, rows in sheets.items() if _find_header(rows, names)[0]]
    if len(tables) > 1:
        raise CorpusError(
            f"{path.name} lists clips in several sheets: {', '.join(tables)}. Keep or show one."
        )
    rows = sheets[tables[0]] if tables else next(iter(sheets.values()), [])
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _shown(cell: Any) -> str:
    """A cell as its author sees it: the number 7 in the format `000` is the speaker 007."""
    if type(cell.value) in (int, float) and cell.value % 1 == 0:
        padded = set(cell.number_format) == {"0"}
        return str(int(cell.value)).zfill(len(cell.number_format) if padded else 0)
    return "" if cell.value is None else str(cell.value)
