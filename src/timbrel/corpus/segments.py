"""Parse the segment and channel that each row refers to, and derive the clip's id from them."""

import math
import re
from contextlib import suppress
from pathlib import Path
from string import ascii_lowercase

import pandas as pd

from timbrel.audio import decoding
from timbrel.corpus.labels import NO_VALUE, map_distinct, parse_numbers
from timbrel.corpus.manifest import Checked, Finding, row_findings, some
from timbrel.corpus.names import comparable
from timbrel.support.errors import BadAudioError

SECONDS = r"[0-9]+(?:[.,][0-9]+)?"
CLOCK = re.compile(r"(?:([0-9]+) days?,? )?(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)")
WITH_UNITS = re.compile(
    rf"(?:p(?:0d)?t)?(?:({SECONDS}) ?h ?)?(?:({SECONDS}) ?m(?:in)? ?)?"
    rf"(?:({SECONDS}) ?s(?:ecs?|econds?)?)?(?:({SECONDS}) ?ms(?:ec)?)?"
)
CHANNEL_NAMES = {"left": 0, "l": 0, "right": 1, "r": 1} | {
    letter: index for index, letter in enumerate(ascii_lowercase[:8])
}
MIX = NO_VALUE | {"mix", "both", "all", "mono", "stereo"}
IGNORE_CHANNELS = '`data.columns: {channel: ""}` ignores the column'


def check_segments(rows: pd.DataFrame, root: Path) -> Checked:
    """Parse times and channels, and name each clip: `a.wav`, `a.wav@1.5-4.0` or `a.wav@1.5-4.0#0`.

    A row with a faulty cell is left out, since it would otherwise look like a copy of its whole recording.
    """
    times: dict[str, pd.Series] = {}
    findings, faulty = [], pd.Series(False, rows.index)
    for column in ("start", "end", "duration"):
        text = map_distinct(rows[column], _as_seconds).astype(str)
        if column == "duration":  # it is redundant where both times are given
            text = text.where(times["start"].isna() | times["end"].isna(), "")
        times[column], found = parse_numbers(rows.assign(**{column: text}), column)
        faulty |= times[column].isna() & ~map_distinct(text, comparable).isin(NO_VALUE)
        findings += found
    starts = times["start"].fillna((times["end"] - times["duration"]).round(9).where(lambda time: time > 0))
    ends = times["end"].fillna((starts.fillna(0) + times["duration"]).round(9))
    rows = rows.assign(start=starts, end=ends)[~faulty].drop(columns="duration")
    rows, found = _parse_channels(rows, root)
    columns = (rows[name].tolist() for name in ("file", "start", "end", "channel"))
    return rows.assign(id=pd.Series(map(_clip_id, *columns), rows.index, dtype=str)), findings + found


def _clip_id(file: str, start: float, end: float, channel: float) -> str:
    span = "-".join("" if math.isnan(time) else str(time) for time in (start, end))
    return f"{file}@{span}".removesuffix("@-") + ("" if math.isnan(channel) else f"#{channel:g}")


def _as_seconds(text: str) -> str:
    """Clock time, a time delta or a number with units, as plain seconds. Other text stays as it is."""
    written = comparable(text)
    if written == "nat":  # audformat's end of the file
        return ""
    if match := CLOCK.fullmatch(written):
        units: tuple[float, ...] = (86_400, 3600, 60, 1)
    elif (match := WITH_UNITS.fullmatch(written)) and any(match.groups()):
        units = (3600, 60, 1, 0.001)
    else:
        return text
    amounts = (float(amount.replace(",", ".")) for amount in match.groups("0"))
    # With nine decimals, no value looks like a number with a thousands separator.
    return f"{sum(amount * unit for amount, unit in zip(amounts, units, strict=True)):.9f}"


def _parse_channels(rows: pd.DataFrame, root: Path) -> Checked:
    """`channel` as an index from 0, and NaN for the mix."""
    text = map_distinct(rows["channel"], _channel_word).astype(str)
    named = ~text.isin(MIX)
    counts = map_distinct(rows["file"].where(named, ""), lambda file: _channel_count(root / file))
    # When a call's sides are already in separate mono files, the column only says which side each file was,
    # and no channel is selected.
    several = text.where(named).groupby(rows["file"]).transform("nunique") > 1
    chosen = named & (counts.gt(1) | several)
    if not chosen.any():
        return rows.assign(channel=math.nan), []
    numbers = text.where(text.str.fullmatch("[0-9]{1,3}")).astype(float)
    channels = text.map(CHANNEL_NAMES).astype(float)
    if not several.any() and not (numbers.le(counts) | channels.notna())[chosen].any():
        values = some(sorted(set(text[named])), 3)
        message = f"The channel column ({values}) names no audio channels, so each file is mixed to mono."
        return rows.assign(channel=math.nan), [Finding("note", "unused columns", message)]
    findings = []
    if numbers.eq(0).any():
        channels = channels.fillna(numbers)
    elif numbers[chosen].eq(counts[chosen]).any() or numbers[chosen].isna().all():
        channels = channels.fillna(numbers - 1)
    else:
        message = (
            f"The channel column has {some(sorted(set(text[chosen & numbers.notna()])))}, which may count "
            f"from 0 or from 1. Write left and right, or A, B, C and so on; {IGNORE_CHANNELS}."
        )
        findings.append(Finding("error", "ambiguous channel", message))
    findings += row_findings(
        rows[chosen & channels.isna() & numbers.isna()],
        "error",
        "unknown channel",
        lambda row: (
            f'channel is "{row["channel"]}", expected left, right, A to H or a number. Correct it, or leave '
            f"it empty for the mix; {IGNORE_CHANNELS}."
        ),
    )
    return rows.assign(channel=channels.where(chosen))[~chosen | channels.notna()], findings


def _channel_word(text: str) -> str:
    """`Channel 1`, `ch1` and a spreadsheet's `1.0` are all `1`."""
    return re.sub(r"^ch(an|annel)?[ _-]?(?=\w$)|(?<=[0-9])[.,]0+$", "", comparable(text))


def _channel_count(path: Path) -> int:
    with suppress(BadAudioError):  # `check_audio` reports the fault
        return decoding.channel_count(path)
    return 0
