"""Find leaks: speakers, sentences or audio that are both trained on and held out.

Of two such clips, the one in the earlier split (train, then dev, then test) is dropped whatever its labels,
so that test labels cannot change the training set. A leak in a split that the user wrote is an error, since
they can correct it. In a published corpus's `official` split, or in one that Timbrel drew, the clip is only
dropped.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate
from typing import Any

import pandas as pd

from timbrel.corpus.columns import LABELS, SPLITS
from timbrel.corpus.manifest import Checked, Finding, place, row_findings, some
from timbrel.corpus.splits.drawing import RANK, SPLIT_OF_RANK
from timbrel.corpus.splits.policy import SplitPolicy
from timbrel.corpus.versions import clip_keys

TOUCHING_SECONDS = 0.05  # neighbouring segments may share this much through rounding
PADDING_SECONDS = 0.2  # a lossy codec may lengthen a recording by this much
OWN_SPLIT_REMEDY = "Correct the split column, or set `data.split: new` to have Timbrel split the corpus."

Row = dict[Hashable, Any]
"""A clip's columns, and its `index` in the table."""


def drop_group_leaks(clips: pd.DataFrame, policy: SplitPolicy, official: bool) -> Checked:
    """Find each held-out speaker or sentence that the corpus's own split puts in two splits."""
    column, ranks = policy.column, policy.separation(clips)
    rows = clips.loc[ranks.index]
    latest_ranks = ranks.groupby(rows[column]).transform("max")
    leaking = rows.assign(latest=latest_ranks.map(SPLIT_OF_RANK))[ranks < latest_ranks]
    if official:
        return clips.drop(leaking.index), row_findings(
            leaking,
            "dropped",
            "official overlap",
            lambda row: (
                f"the official split has {column} {row[column]} in {row['latest']} too, "
                f"so this {row['split']} clip is left out."
            ),
        )
    findings = []
    for name, group in rows[rows[column].isin(leaking[column].unique())].groupby(column):
        sizes = group["given"].value_counts()
        places = [
            f"{first['given']} ({sizes[first['given']]} clips, from {place(first)})"
            for first in group.drop_duplicates("given").to_dict("records")
        ]
        message = f'The {column} "{name}" is in {" and ".join(places)}. {OWN_SPLIT_REMEDY}'
        findings.append(Finding("error", "leak", message))
    return clips, findings


def drop_duplicates(clips: pd.DataFrame, official: bool) -> Checked:
    """Keep one copy of identical audio, that in the latest split, or none if their labels conflict."""
    repeated = clips[clips["sound"].duplicated(keep=False)]
    latest_first = repeated.assign(rank=repeated["split"].map(RANK)).sort_values(
        ["rank", "id"], ascending=[False, True]
    )
    findings, dropped = [], []
    for copies in _grouped(latest_first, "sound"):
        given = [split for split in SPLITS if any(copy["given"] == split for copy in copies)]
        if len(given) > 1 and not official:
            message = f"The same audio is in {' and '.join(given)}: {some([place(copy) for copy in copies])}."
            findings.append(Finding("error", "leak", f"{message} {OWN_SPLIT_REMEDY}", copies[0]["file"]))
        for copy, finding in _unwanted_copies(copies):
            dropped.append(copy["index"])
            findings.append(finding)
    return clips.drop(dropped), findings


def drop_versions(clips: pd.DataFrame) -> Checked:
    """Leave out each clip that has a version of the same length in a later split.

    Timbrel draws versions together, so this only happens in a corpus's own split or one from 0.1.0.
    """
    keyed = clips.assign(key=clip_keys(clips))
    spread = keyed[keyed["split"].groupby(keyed["key"]).transform("nunique") > 1]
    leaking = [
        clip["index"]
        for versions in _grouped(spread, "key")
        for clip in versions
        if any(
            RANK[other["split"]] > RANK[clip["split"]]
            and abs(other["duration"] - clip["duration"]) <= PADDING_SECONDS
            for other in versions
        )
    ]
    if not leaking:
        return clips, []
    message = (
        f"{len(leaking)} clips are left out, since each has the name, speaker and length of a dev or test "
        f"clip, and so seems to be a copy of it: {some(sorted(clips.loc[leaking, 'id']), 3)}. "
        "Rename any that is a different recording."
    )
    return clips.drop(leaking), [Finding("note", "copies of held-out clips", message)]


def drop_overlaps(clips: pd.DataFrame, official: bool) -> Checked:
    """Leave out each segment that shares samples with a segment of its recording in a later split."""
    shared = clips[clips["split"].groupby(clips["content"]).transform("nunique") > 1]
    if shared.empty:
        return clips, []
    timed = shared.assign(start=shared["start"].fillna(0), end=shared["end"].fillna(math.inf))
    recordings = list(_grouped(timed.sort_values(["start", "id"]), "content"))
    # A segment that overlaps both dev and test gets one finding, which names test.
    findings = {
        segment["index"]: _overlap_finding(segment, held_out, official)
        for recording in recordings
        for segments in _by_channel(recording)
        for split in ("dev", "test")
        for segment, held_out in _overlapping(segments, split)
    }
    message = (
        f"{len(recordings)} recordings have segments in more than one split, so a model may profit from "
        "knowing the room and microphone. Separate recordings give a stricter test."
    )
    return clips.drop(list(findings)), [*findings.values(), Finding("note", "shared recordings", message)]


def _grouped(clips: pd.DataFrame, column: str) -> Iterable[list[Row]]:
    """Group clips by a column, as lists of plain rows, since pandas is slow over many small groups."""
    groups = defaultdict(list)
    for row in clips.reset_index(names="index").to_dict("records"):
        groups[row[column]].append(row)
    return groups.values()


def _by_channel(segments: list[Row]) -> list[list[Row]]:
    """The segments that can share samples: those of one channel, and those of the mix."""
    channels = sorted({row["channel"] for row in segments if not math.isnan(row["channel"])})
    return [
        [row for row in segments if row["channel"] == channel or math.isnan(row["channel"])]
        for channel in channels
    ] or [segments]


def _unwanted_copies(copies: list[Row]) -> Iterator[tuple[Row, Finding]]:
    first, *others = copies
    conflicts = [label for label in LABELS if len({str(copy[label]) for copy in copies}) > 1]
    pairs = [(copy, first) for copy in others]
    if conflicts:
        pairs.insert(0, (first, others[0]))
        kind = "conflicting duplicate"
        advice = f"with another {' and '.join(conflicts)}. Keep one, with the right labels."
        if first["id"] == others[0]["id"]:
            advice += (
                " If each row is one rater's, add a `rater` column, or name yours in `data.columns.rater`."
            )
    else:
        kind, advice = "duplicate", "which is kept. Remove this copy."
    for copy, twin in pairs:
        message = f"{place(copy)}: the same audio as {place(twin)}, {advice}"
        yield copy, Finding("dropped", kind, message, copy["file"])


def _overlapping(segments: list[Row], split: str) -> Iterator[tuple[Row, Row]]:
    """Pair each segment of an earlier split with one of `split` that it overlaps.

    `segments` must be sorted by start time.
    """
    held_out = [segment for segment in segments if segment["split"] == split]
    starts = [segment["start"] for segment in held_out]
    # Of the held-out segments that start before some time, only the one that ends last need be checked.
    ends_last = list(accumulate(held_out, _ending_later))
    for segment in segments:
        started = bisect_left(starts, segment["end"] - TOUCHING_SECONDS)
        if RANK[segment["split"]] < RANK[split] and started:
            candidate = ends_last[started - 1]
            if candidate["end"] > segment["start"] + TOUCHING_SECONDS:
                yield segment, candidate


def _ending_later(one: Row, other: Row) -> Row:
    return other if other["end"] > one["end"] else one


def _overlap_finding(segment: Row, held_out: Row, official: bool) -> Finding:
    reason = f"{place(segment)}: it overlaps the {held_out['split']} segment from {held_out['start']:g} s"
    if not official and all(row["given"] == row["split"] for row in (segment, held_out)):
        return Finding("error", "leak", f"{reason}. {OWN_SPLIT_REMEDY}", segment["file"])
    return Finding("dropped", "overlap", f"{reason}, so it is left out.", segment["file"])
