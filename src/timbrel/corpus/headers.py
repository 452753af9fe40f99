"""Which of a table's headers stands for which of Timbrel's columns."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from timbrel.corpus.columns import TABLE
from timbrel.corpus.labels import NO_VALUE, vocabulary
from timbrel.corpus.names import comparable
from timbrel.support.errors import CorpusError

HEADER_WITHIN = 50
SAMPLED_ROWS = 200
ALIASES = {column.name: f"{column.aliases} {column.fallbacks}" for column in TABLE}
FALLBACKS = {header for column in TABLE for header in column.fallbacks.split()}
TIMES = [column.name for column in TABLE if column.kind == "time"]
MILLISECONDS = ("ms", "msec", "millis", "milliseconds")

Rows = list[list[str]]


def header_key(header: str) -> str:
    return re.sub(r"[\W_]", "", comparable(header)) or header


def header_names(mapped: Mapping[Any, str]) -> dict[str, str]:
    """From the key of each header that is recognised to its column. `mapped` is `data.columns`."""
    names = vocabulary(ALIASES)
    names |= {key + unit: name for key, name in names.items() if name in TIMES for unit in MILLISECONDS}
    names = {key: column for key, column in names.items() if column not in mapped}
    return names | {header_key(header): column for column, header in mapped.items() if header}


def find_header(rows: Iterable[list[str]], names: Mapping[str, str]) -> tuple[int, int]:
    """The number of known columns in the likeliest header row, and its index. A header must name `file`."""
    best = (0, 0)
    for index, row in enumerate(islice(rows, HEADER_WITHIN)):
        columns = {names[key] for key in map(header_key, row) if key in names}
        if "file" in columns and len(columns) > best[0]:
            best = (len(columns), index)
    return best


def match_headers(table: str, header: list[str], rows: Rows, mapped: Mapping[Any, str]) -> dict[str, int]:
    """The position of each column that the table has."""
    names, keys = header_names(mapped), [header_key(cell) for cell in header]
    numeric = [index for index in range(len(header)) if _is_numeric(rows, index)]
    if "offset" not in names and "offset" in keys:
        # `offset` is the end time beside `onset`, but the start time beside a duration.
        columns = {names.get(key) for key in keys}
        if "onset" in keys and "end" not in columns | set(mapped):
            names["offset"] = "end"
        elif "duration" in columns and "start" not in columns | set(mapped):
            names["offset"] = "start"
    if (
        "speaker" not in mapped
        and not {"path", "sentence"} <= set(keys)
        and names.get("clientid") == "speaker"
    ):
        del names["clientid"]  # outside Common Voice, `client_id` need not be the speaker
    positions: dict[str, int] = {}
    for column in ALIASES:
        found = [index for index, key in enumerate(keys) if names.get(key) == column]
        if column in TIMES and column not in mapped:
            # `from` and `to` may name people, so such headers count only above numbers. A duration with no
            # start or end is that of the whole file, and is ignored.
            found = [index for index in found if keys[index] not in FALLBACKS or index in numeric]
            if column == "duration" and not positions.keys() & {"start", "end"}:
                continue
        usual = [index for index in found if keys[index].removesuffix("ms") not in FALLBACKS]
        found = usual or found
        found = [i for i in found if not in_milliseconds(header[i])] or found
        exact = [i for i in found if comparable(header[i]) == comparable(mapped.get(column, column))]
        if len(exact or found) > 1:
            if not usual and column in ("session", "rater"):
                continue  # a table may well have both a day and a call, and is usable without either
            rivals = " and ".join(f'"{header[index]}"' for index in found)
            raise CorpusError(
                f"{table}: {rivals} could each be the {column} column. "
                f"Rename one, or choose with `data.columns.{column}`."
            )
        if found:
            positions[column] = (exact or found)[0]
        elif mapped.get(column):
            raise CorpusError(
                f'`data.columns.{column}` is "{mapped[column]}", but {table} has no such column, or another '
                f"setting uses it. Its columns are {', '.join(header)}. Name one of these."
            )
    given = [name for name in TIMES if name in positions and any(_cells(rows, positions[name]))]
    spare = [header[index] for index in numeric if index not in positions.values() and header[index]]
    if given in (["start"], ["end"]) and spare:
        _refuse_lone_time(table, given[0], spare, {*positions, *mapped})
    return positions


def in_milliseconds(header: str) -> bool:
    return header_key(header).endswith(MILLISECONDS)


def mapping_advice(column: str, header: str = "HEADER") -> str:
    return (
        f"write `columns: {{{column}: {header}}}` under the task's `data` in params.yaml "
        f"(`--column {column}={header}` for `timbrel check`)"
    )


def _refuse_lone_time(table: str, given: str, spare: list[str], settled: set[str]) -> None:
    """Refuse a table with only a start or only an end, since an unrecognised column may hold the other."""
    partner, edge = ("end", "to the end") if given == "start" else ("start", "from the start")
    if not settled & {partner, "duration"}:
        raise CorpusError(
            f"{table} has a column for each clip's {given}, but none for its {partner} or duration. "
            f"If that is {' or '.join(spare)}, {mapping_advice(partner, spare[0])}, or likewise `duration`. "
            f'If each clip runs {edge} of its file, write `columns: {{{partner}: ""}}`.'
        )


def _cells(rows: Rows, index: int) -> list[str]:
    cells = (comparable(row[index]) for row in rows[:SAMPLED_ROWS] if index < len(row))
    return [cell for cell in cells if cell not in NO_VALUE]


def _is_numeric(rows: Rows, index: int) -> bool:
    """Whether most of a column starts as a number or a time does."""
    cells = _cells(rows, index)
    return 2 * sum(bool(re.match(r"(pt?|[.,+-])?[0-9]", cell)) for cell in cells) > len(cells)
