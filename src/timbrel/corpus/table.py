"""A user's own table, however it was saved, as text under Timbrel's column names."""

import csv
import io
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from bs4.dammit import UnicodeDammit

from timbrel.audio.finding import AUDIO_SUFFIXES
from timbrel.corpus.columns import OTHER
from timbrel.corpus.headers import (
    TIMES,
    Rows,
    find_header,
    header_key,
    header_names,
    in_milliseconds,
    mapping_advice,
    match_headers,
)
from timbrel.corpus.labels import NUMBER
from timbrel.corpus.manifest import Finding
from timbrel.corpus.names import tidy
from timbrel.support.errors import CorpusError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TABLE_BYTES = 2**30
NOT_A_CLIP = re.compile(r"(grand )?total:?|sum:?|mean:?|average:?|```", re.IGNORECASE)
UNIT = re.compile(r"[(\[]?(-?|s|secs?|seconds|points|score)[)\]]?", re.IGNORECASE)
AUDIO_NAME = re.compile(rf"({'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})\b", re.IGNORECASE)


class NoHeaderError(CorpusError):
    """The file is not a table of clips."""


class Table(NamedTuple):
    rows: pd.DataFrame
    """Each row has an `origin` for messages, such as `manifest.csv row 14`."""
    findings: list[Finding]
    headers: list[str]
    """The headers as the user wrote them."""


def read_table(path: Path, mapped: Mapping[Any, str], name: str = "") -> Table:
    """`mapped` is `data.columns`, and `name` is what messages call the table."""
    name, names = name or path.name, header_names(mapped)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CorpusError(f"{name} is over {MAX_TABLE_BYTES >> 30} GiB. Remove the columns not in use.")
    rows = _sheet_rows(path, names) if path.suffix.lower() == ".xlsx" else _text_rows(path, name, names)
    recognised, at = find_header(rows, names)
    if not recognised:
        first = next((row for row in rows if any(row)), [])
        raise NoHeaderError(
            f'{name} has no "{mapped.get("file", "file")}" column; its first row is {str(first)[:500]}. '
            "Give the column of audio paths that header, or name yours in `data.columns.file`: "
            f"{mapping_advice('file')}."
        )
    header = [tidy(cell) for cell in rows[at]]
    positions = match_headers(name, header, rows[at + 1 :], mapped)
    findings, records = [], []
    others = {cell: index for index, cell in enumerate(header) if cell and index not in positions.values()}
    if others:
        message = (
            f"{name}: these columns only slice and filter the clips: {', '.join(others)}. "
            "To use one as a label, name it in `data.columns`."
        )
        findings.append(Finding("note", "unused columns", message))
    for number, row in enumerate(rows[at + 1 :], at + 2):
        origin = f"{name} row {number}"
        cells = [row[index].strip() if index < len(row) else "" for index in positions.values()]
        if "".join(row[len(header) :]).strip():
            message = (
                f"{origin} has {len(row)} cells under {len(header)} headers. Put quotes around any value "
                "that holds the separator, such as a decimal comma, or add the missing header."
            )
            findings.append(Finding("error", "extra cells", message))
        elif NOT_A_CLIP.fullmatch(title := cells[0] or "".join(row[:1]).strip()):
            findings.append(Finding("note", "not a clip", f'{origin} ("{title}") is skipped.'))
        elif number == at + 2 and any(cells) and all(UNIT.fullmatch(cell) for cell in cells) and not cells[0]:
            findings.append(Finding("note", "not a clip", f"{origin} gives units and is skipped."))
        elif any(cells) and row != rows[at]:  # joined tables repeat their header
            records.append(
                [origin, *cells, *(row[i].strip() if i < len(row) else "" for i in others.values())]
            )
    table = pd.DataFrame(
        records, columns=["origin", *positions, *(OTHER + cell for cell in others)], dtype=str
    )
    for column in TIMES:
        if column in positions and in_milliseconds(header[positions[column]]):
            table[column] = table[column].mask(table[column].str.fullmatch(NUMBER), table[column] + " ms")
    return Table(table, findings, [cell for cell in header if cell])


def read_text(path: Path) -> str:
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _text_rows(path: Path, name: str, names: Mapping[str, str]) -> Rows:
    text = read_text(path)
    if "\0" in text:
        raise NoHeaderError(f"{name} is not text in a known encoding. Save it as CSV UTF-8 or as .xlsx.")

    def reader(text: str, separator: str, strict: bool) -> Any:
        return csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )

    # The separator is the one under which a header appears; sniffers are misled by titles and decimal commas.
    separator = max(",;\t|", key=lambda mark: find_header(reader(text[:100_000], mark, False), names)[0])
    rows: Rows = []
    try:
        # The reader is strict, since otherwise one stray quote would swallow the rows below it.
        for row in reader(re.sub(rf'" +(?=[{separator}\r\n]|$)', '"', text), separator, True):
            if any("\n" in cell and separator in cell and AUDIO_NAME.search(cell) for cell in row):
                raise csv.Error("two stray quotes enclose rows")
            rows.append(row)
    except csv.Error as error:
        if (plain := _plain_tsv_rows(text, names)) is not None:
            return plain
        # A stray quote is no error in a table that lists no clips, such as Common Voice's of sentences.
        fault = (
            CorpusError
            if find_header(rows or reader(text[:100_000], separator, False), names)[0]
            else NoHeaderError
        )
        raise fault(
            f'{name} row {len(rows) + 1}: a quote (") is misplaced or never closed. Correct it.'
        ) from error
    return rows


def _plain_tsv_rows(text: str, names: Mapping[str, str]) -> Rows | None:
    """Read a TSV in which quotes are ordinary text, as Common Voice writes it.

    Returns None if a path or a label holds a quote.
    """
    rows = [line.split("\t") for line in re.split(r"\r\n?|\n", text)]
    recognised, at = find_header(rows, names)
    labels = [i for i, cell in enumerate(rows[at]) if names.get(header_key(cell), "sentence") != "sentence"]
    is_plain = recognised and not any('"' in row[i] for row in rows[at:] for i in labels if i < len(row))
    # Another table of the corpus may be read the usual way, which drops the quotes around a whole cell.
    return [[re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in row] for row in rows] if is_plain else None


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
    tables = [title for title, rows in sheets.items() if find_header(rows, names)[0]]
    if len(tables) > 1:
        raise CorpusError(
            f"{path.name} lists clips in several sheets: {', '.join(tables)}. Delete or hide all but one."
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
