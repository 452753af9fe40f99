"""Decode every clip once for its hashes and statistics, and cache them by the file's content."""

import json
import math
import os
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE, cut, is_silent, require_length
from timbrel.support.errors import BadAudioError
from timbrel.support.files import SHORT_HASH, hash_bytes, hash_file
from timbrel.support.fingerprint import fingerprint
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track

BATCH = 1000  # files between commits to the cache
OVERRUN_SECONDS = 0.1  # annotation tools round a segment's end upwards

Segment = tuple[float, float, float]
"""Start, end and channel."""


class Statistics(NamedTuple):
    problem: str = ""
    """The kind of fault that makes the clip unusable, if any."""
    reason: str = ""
    sound: str = ""
    duration: float = math.nan
    peak: float = math.nan
    rms: float = math.nan


def measure(rows: pd.DataFrame, root: Path, cache: Path) -> pd.DataFrame:
    """`content` and the fields of `Statistics`, for each of `rows`."""
    segments = list(zip(rows["start"].tolist(), rows["end"].tolist(), rows["channel"].tolist(), strict=True))
    positions = defaultdict(list)
    for position, file in enumerate(rows["file"].tolist()):
        positions[file].append(position)
    files = list(positions)
    results: list[tuple] = [()] * len(rows)
    cache.mkdir(parents=True, exist_ok=True)
    # SQLite's transactions keep the cache whole through a kill and under several writers.
    store = sqlite3.connect(cache / f"audio-{fingerprint(__name__)[:16]}.db", timeout=600)
    with closing(store), track(None, "checking audio", len(rows)) as bar:
        store.execute("CREATE TABLE IF NOT EXISTS clips (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
        for first in range(0, len(files), BATCH):
            batch, unseen = files[first : first + BATCH], []
            for file, content in zip(batch, list(on_all_cores(partial(_content, root), batch)), strict=True):
                missing = []
                for position in positions[file]:
                    query = "SELECT value FROM clips WHERE key = ?"
                    if hit := store.execute(query, [f"{content}{segments[position]}"]).fetchone():
                        results[position] = (content, *json.loads(hit[0]))
                    else:
                        missing.append(position)
                bar.update(len(positions[file]) - len(missing))
                if missing:
                    unseen.append((file, content, missing))
            new = []
            decoded = on_all_cores(
                lambda job: _measure(root / job[0], [segments[at] for at in job[2]]), unseen
            )
            for (_, content, missing), measured in zip(unseen, decoded, strict=True):
                for position, statistics in zip(missing, measured, strict=True):
                    results[position] = (content, *statistics)
                    if content:
                        new.append((f"{content}{segments[position]}", json.dumps(statistics)))
                bar.update(len(missing))
            with store:
                store.executemany("INSERT OR REPLACE INTO clips VALUES (?, ?)", new)
    return pd.DataFrame(results, rows.index, ["content", *Statistics._fields])


def entries_of(cache: Path, sounds: set[str]) -> dict[Path, list[str]]:
    """For each cache database, the keys of the clips that have these short `sound` hashes."""
    found, field = defaultdict(list), Statistics._fields.index("sound")
    for database in cache.glob("audio-*.db"):
        with closing(sqlite3.connect(database, timeout=600)) as store:
            for key, value in store.execute("SELECT key, value FROM clips"):
                if json.loads(value)[field][:SHORT_HASH] in sounds:
                    found[database].append(key)
    return found


def delete_entries(database: Path, keys: list[str]) -> None:
    with closing(sqlite3.connect(database, timeout=600)) as store, store:
        store.execute("PRAGMA secure_delete = ON")
        store.executemany("DELETE FROM clips WHERE key = ?", [[key] for key in keys])


def _content(root: Path, file: str) -> str:
    """The hash of a file's bytes, or empty for a file that is unreadable or too large to decode."""
    path = root / file
    readable = os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113 (never raises)
    return hash_file(path) if readable and path.stat().st_size <= decoding.MAX_BYTES else ""


def _measure(path: Path, segments: list[Segment]) -> list[Statistics]:
    by_channel = defaultdict(list)
    for position, (*_, channel) in enumerate(segments):
        by_channel[None if math.isnan(channel) else int(channel)].append(position)
    results: dict[int, Statistics] = {}
    for index, positions in by_channel.items():
        try:
            samples = decoding.load(path, channel=index)
            results |= {at: _describe(samples, *segments[at][:2]) for at in positions}
        except BadAudioError as error:
            results |= dict.fromkeys(positions, Statistics(error.kind, str(error)))
    return [results[position] for position in range(len(segments))]


def _describe(recording: np.ndarray, start: float, end: float) -> Statistics:
    seconds = len(recording) / SAMPLE_RATE
    if start < 0 or end <= 0 or end <= start or start >= seconds or end > seconds + OVERRUN_SECONDS:
        reason = (
            f"start {start:g} and end {end:g} are not a segment of this {seconds:.2f} s recording. "
            "Give both in seconds, with the start before the end."
        )
        return Statistics("bad segment", reason.replace("nan", "(empty)"))
    samples = cut(recording, start, end)
    try:
        require_length(samples)
    except BadAudioError as error:
        return Statistics(error.kind, str(error))
    if is_silent(samples):
        return Statistics("silent", "it is silent. Record or export it again, or remove it.")
    return Statistics(
        sound=hash_bytes(samples.data),
        duration=len(samples) / SAMPLE_RATE,
        peak=float(np.abs(samples).max()),
        rms=float(np.sqrt(np.square(samples).mean(dtype=np.float64))),
    )
