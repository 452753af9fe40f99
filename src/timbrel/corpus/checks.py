"""What makes a clip usable and a corpus sufficient. A check returns the rows that pass and its findings."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.columns import RATINGS, SPLITS
from timbrel.corpus.headers import mapping_advice
from timbrel.corpus.labels import off_scale, parse_numbers
from timbrel.corpus.manifest import Checked, Finding, is_labelled, row_findings, some
from timbrel.corpus.raters import further_ratings, merge_raters
from timbrel.corpus.reading import Corpus
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.selection import can_be_scored, check_classes
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.policies import POLICIES
from timbrel.corpus.statistics import measure

NO_LABELS = "no labels"
"""The kind of finding for a corpus that lacks a task's labels altogether."""


def check_audio(rows: pd.DataFrame, root: Path, cache: Path, settings: DataSettings) -> Checked:
    """Add the audio's statistics. Rows with a `problem` stay, so that their labels are checked too."""
    rows = rows.join(measure(rows, root, cache))
    rows.loc[rows["file"] == "", "reason"] = "it names no file. Fill that in, or remove the row."
    rows.loc[rows["duration"] > settings.max_clip_seconds, ["problem", "reason"]] = [
        "too long",
        f"it is too long: over {settings.max_clip_seconds:g} s. "
        "Cut it into rows with `start` and `end`, or raise `data.max_clip_seconds`.",
    ]
    findings = []
    for kind, faulty in rows[rows["problem"].ne("") & ~further_ratings(rows)].groupby("problem"):
        findings += row_findings(faulty, "dropped", str(kind), lambda row: row["reason"])
    return rows, findings


def check_labels(rows: pd.DataFrame, needs: Requirements, corpus: Corpus, alone: bool) -> Checked:
    """The rows with usable audio and the task's labels.

    A corpus that is not `alone` is accepted even if it has only the task's auxiliary label.
    """
    findings = []
    for attribute in RATINGS:
        ratings, found = parse_numbers(rows, attribute)
        rows = rows.assign(**{attribute: ratings})
        if attribute in needs.ratings:
            rows, far = _check_scale(rows, attribute, corpus)
            findings += found + far
    has_faulty_ratings = bool(findings)
    rows, found = merge_raters(rows, needs.labels)
    findings += found
    task, label = needs.task, needs.described
    scorable, usable = can_be_scored(rows, needs), rows["problem"] == ""
    labelled = scorable | is_labelled(rows, needs.also_teach) if needs.also_teach else scorable
    if not (scorable if alone else labelled).any() and not has_faulty_ratings:
        message = (
            f"No clip of this corpus ({corpus.info.layout}) has any {label}, which the {task} task needs. "
            f"Choose another corpus or delete `tasks.{task}`. "
        ) + (
            f"Or, if one of the table's headers ({', '.join(corpus.headers)}) holds the labels, "
            f"{mapping_advice(needs.labels[0])}."
            if corpus.headers
            else "If you have the labels, point `data.table` and `data.columns` at them."
        )
        findings.append(Finding("error", NO_LABELS, message))
    elif unlabelled := sorted(rows.loc[usable & ~labelled, "id"]):
        message = f"{len(unlabelled)} clips have no {label} and are not used: {some(unlabelled, 3)}."
        findings.append(Finding("note", "unlabelled", message))
    rows, rated = rows[usable & labelled], rows[usable & scorable]
    for attribute in needs.ratings:
        if 0 < len(unrated := sorted(rated.loc[rated[attribute].isna(), "id"])) < len(rated):
            message = f"{len(unrated)} clips have other ratings but no {attribute}: {some(unrated, 3)}."
            findings.append(Finding("note", "partly rated", message))
    return rows, findings


def too_many_unusable(findings: list[Finding], listed: int, settings: DataSettings) -> list[Finding]:
    unusable = sum(finding.severity == "dropped" for finding in findings)
    if not listed or unusable / listed <= settings.max_unusable:
        return []
    message = (
        f"{unusable} of {listed} clips ({unusable / listed:.1%}) are unusable, and `data.max_unusable` "
        f"allows {settings.max_unusable:.1%}. Repair or remove them, or raise that setting."
    )
    return [Finding("error", "too many unusable", message)]


def too_small(clips: pd.DataFrame, needs: Requirements) -> list[Finding]:
    clips = clips[can_be_scored(clips, needs)]
    speakers = sorted(set(clips["speaker"].unique()) - {""})
    empty = " or ".join(split for split in SPLITS if not clips["split"].eq(split).any())
    policy = POLICIES[needs.holds_out]
    # Where speakers are held out, clips that name no speaker can still fill the splits.
    if len(speakers) < policy.fewest_speakers and (policy.closed_set or (empty and speakers)):
        message = (
            f"The {needs.task} task needs at least {policy.fewest_speakers} speakers, and the corpus has "
            f"{len(speakers)} ({some(speakers)}). Add recordings of others."
        )
        return [Finding("error", "too few speakers", message)]
    if empty:
        message = (
            f"No clip is left for {empty}. Add {policy.fills_a_split}, "
            "or split afresh: set `data.split: new` and delete this corpus's file under splits/."
        )
        return [Finding("error", "empty split", message)]
    return check_classes(clips, needs)


def _check_scale(rows: pd.DataFrame, attribute: str, corpus: Corpus) -> Checked:
    scale = corpus.info.scale
    expected = f"the scale of {scale[0]:g} to {scale[1]:g}" if scale else "the other ratings"
    far = off_scale(rows[attribute], scale)
    return rows[~far] if corpus.known else rows, row_findings(
        rows[far],
        "dropped" if corpus.known else "error",
        "off the scale",
        lambda row: (
            f"{attribute} is {row[attribute]:g}, far from {expected}. "
            "Correct it, leave it empty, or state the scale in `data.scale`."
        ),
    )
