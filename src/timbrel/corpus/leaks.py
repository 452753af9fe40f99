"""What a split must keep apart, and the clips that break it.

The clip in the earlier split always gives way, whatever the labels, so test labels cannot change train.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate
from operator import attrgetter
from typing import Any

import pandas as pd

from timbrel.corpus.manifest import LABELS, SPLITS, Checked, Finding, TaskName, place, row_findings, some

RANK = {split: rank for rank, split in enumerate(SPLITS)}
TOUCHING_SECONDS = 0.05  # neighbouring segments may share this much through rounding
OWN_SPLIT_REMEDY = "Correct the split column, or set `data.split: new` to have Timbrel split the corpus."


def drop_group_leaks(clips: pd.DataFrame, task: TaskName, official: bool) -> Checked:
    """A speaker (attributes) or sentence (speaker task) that the corpus's own split spreads over two."""
    column = "speaker" if task == "attributes" else "sentence"
    rows = clips[(clips[column] != "") & (clips["given"] != "")]
    rank = rows["given"].map(RANK)
    if task == "speaker":
        if clips.loc[clips[column] != "", column].nunique() < 2:
            return clips, []
        if rows.loc[rank < RANK["test"], column].nunique() == 1:
            rank = rank.clip(lower=RANK["dev"])  # train's only sentence is dev's too
    latest = rank.groupby(rows[column]).transform("max")
    leaking = rows.assign(other=latest.map(dict(enumerate(SPLITS))))[rank < latest]
    if official:
        return clips.drop(leaking.index), row_findings(
            leaking,
            "dropped",
            "official overlap",
            lambda row: (
                f"the official split has {column} {row[column]} in {row['other']} too, "
                f"so this {row['split']} clip is left out."
            ),
        )
    findings = []
    for name, group in rows[rows[column].isin(leaking[column].unique())].groupby(column):
        firsts = group.drop_duplicates("given").to_dict("records")
        sizes = group["given"].value_counts()
        where = " and ".join(
            f"{row['given']} ({sizes[row['given']]} clips, from {place(row)})" for row in firsts
        )
        findings.append(Finding("error", "leak", f'The {column} "{name}" is in {where}. {OWN_SPLIT_REMEDY}'))
    return clips, findings


def drop_duplicates(clips: pd.DataFrame, official: bool) -> Checked:
    """Of identical audio, one copy stays if all carry the same labels, and none if they conflict."""
    copies = clips[clips["sound"].duplicated(keep=False)]
    copies = copies.assign(rank=copies["split"].map(RANK)).sort_values(
        ["rank", "id"], ascending=[False, True]
    )
    sounds = defaultdict(list)
    for index, row in zip(copies.index, copies.to_dict("records"), strict=True):
        sounds[row["sound"]].append(row | {"index": index})
    findings, dropped = [], []
    for rows in sounds.values():
        differing = [label for label in LABELS if len({str(row[label]) for row in rows}) > 1]
        given = [split for split in SPLITS if any(row["given"] == split for row in rows)]
        if len(given) > 1 and not official:
            message = f"The same audio is in {' and '.join(given)}: {some([place(row) for row in rows])}."
            findings.append(Finding("error", "leak", f"{message} {OWN_SPLIT_REMEDY}", rows[0]["file"]))
        for row in rows if differing else rows[1:]:
            other = rows[1] if row is rows[0] else rows[0]
            message = f"{place(row)}: the same audio as {place(other)}"
            if differing:
                message += f", with another {' and '.join(differing)}. Keep one, with the right labels."
            else:
                message += ", which is kept. Remove this copy."
            kind = "conflicting duplicate" if differing else "duplicate"
            findings.append(Finding("dropped", kind, message, row["file"]))
            dropped.append(row["index"])
    return clips.drop(dropped), findings


def drop_overlaps(clips: pd.DataFrame, official: bool) -> Checked:
    """Segments of one recording that share samples with a segment in a later split."""
    rows = clips[clips["split"].groupby(clips["content"]).transform("nunique") > 1]
    if rows.empty:
        return clips, []
    rows = rows.assign(start=rows["start"].fillna(0), end=rows["end"].fillna(math.inf)).sort_values(
        ["start", "id"]
    )
    recordings = defaultdict(list)
    for row in rows[["content", "start", "end", "split", "given"]].itertuples():
        recordings[row.content].append(row)
    covered = {}
    for segments in recordings.values():
        for split in SPLITS[1:]:
            held = [row for row in segments if row.split == split]
            starts = [row.start for row in held]
            furthest: list[Any] = list(accumulate(held, lambda *two: max(two, key=attrgetter("end"))))
            for row in (row for row in segments if RANK[row.split] < RANK[split]):
                before = bisect_left(starts, row.end - TOUCHING_SECONDS)
                if before and (other := furthest[before - 1]).end > row.start + TOUCHING_SECONDS:
                    own = not official and row.given == row.split and other.given == split
                    covered[row.Index] = (own, f"it overlaps the {split} segment from {other.start:g} s")
    findings = [
        Finding("error", "leak", f"{place(row)}: {reason}. {OWN_SPLIT_REMEDY}", row["file"])
        if own
        else Finding("dropped", "overlap", f"{place(row)}: {reason}, so it is left out.", row["file"])
        for row, (own, reason) in zip(
            rows.loc[list(covered)].to_dict("records"), covered.values(), strict=True
        )
    ]
    message = (
        f"{len(recordings)} recordings have segments in more than one split, so a model may profit from "
        "knowing the room and microphone. Separate recordings give a stricter test."
    )
    return clips.drop(list(covered)), [*findings, Finding("note", "shared recordings", message)]
