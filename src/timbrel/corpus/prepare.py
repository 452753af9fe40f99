"""From a corpus folder to one task's usable, split clips and everything found on the way."""

import math
from pathlib import Path

import pandas as pd
from filelock import FileLock

from timbrel.corpus import leaks
from timbrel.corpus.labels import off_scale, parse_numbers
from timbrel.corpus.ledger import append_ledger, read_ledger
from timbrel.corpus.manifest import (
    ATTRIBUTES,
    COLUMNS,
    SPLITS,
    Finding,
    Prepared,
    TaskName,
    row_findings,
    some,
)
from timbrel.corpus.own_split import given_split, parse_split
from timbrel.corpus.reading import Corpus, read_corpus
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits import Splitter
from timbrel.corpus.statistics import measure
from timbrel.files import hash_json

NO_LABELS = "no labels"
"""The kind of finding for a corpus that lacks a task's labels altogether."""


def prepare(
    root: Path, task: TaskName, settings: DataSettings, ledger: Path, cache: Path, seed: int
) -> Prepared:
    """Problems come back as findings; only a corpus that cannot be read at all raises `CorpusError`."""
    corpus = read_corpus(root, settings)
    rows, findings = parse_split(corpus.rows, settings)
    findings = corpus.findings + findings
    listed = len(rows)
    for step in (
        lambda rows: _with_segments(rows),
        lambda rows: _with_sound(rows, root, cache, settings),
        lambda rows: _rated(rows, corpus) if task == "attributes" else _named(rows, corpus),
    ):
        if not rows.empty:
            rows, found = step(rows)
            findings += found
    if rows.empty:
        findings += _too_many_unusable(findings, listed, settings)
        if not any(finding.severity == "error" for finding in findings):
            findings.append(Finding("error", "no clips", f"{root} has no usable clip. Add some."))
        return Prepared(rows.reindex(columns=COLUMNS), findings, corpus.info)

    rows = rows.sort_values("id", kind="stable", ignore_index=True)
    given, found = given_split(rows, task, corpus.known, settings)
    findings += found
    with FileLock(cache / f"ledger-{hash_json(str(ledger.resolve()))}.lock"):
        splitter = Splitter(settings, seed, read_ledger(ledger, task))
        rows = rows.assign(given=given, split=splitter.split(rows, task, given))
        official = corpus.known is not None
        rows, found = leaks.drop_duplicates(rows, official)
        findings += splitter.findings + found
        findings += _too_many_unusable(findings, listed, settings)
        for step in (
            lambda rows: leaks.drop_group_leaks(rows, task, official),
            lambda rows: leaks.drop_overlaps(rows, official),
            lambda rows: _enrolled(rows) if task == "speaker" else (rows, []),
        ):
            rows, found = step(rows)
            findings += found
        findings += _too_small(rows, task)
        if not any(finding.severity == "error" for finding in findings):
            append_ledger(ledger, task, splitter.added)
    return Prepared(rows[list(COLUMNS)].reset_index(drop=True), findings, corpus.info)


def _with_segments(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    (start, wrong_starts), (end, wrong_ends) = parse_numbers(rows, "start"), parse_numbers(rows, "end")
    ids = [
        file
        if math.isnan(first) and math.isnan(last)
        else f"{file}@{first}-{last}".replace("@nan", "@").removesuffix("nan")
        for file, first, last in zip(rows["file"].tolist(), start.tolist(), end.tolist(), strict=True)
    ]
    return rows.assign(id=ids, start=start, end=end), wrong_starts + wrong_ends


def _with_sound(
    rows: pd.DataFrame, root: Path, cache: Path, settings: DataSettings
) -> tuple[pd.DataFrame, list[Finding]]:
    rows = rows.join(measure(rows, root, cache))
    rows.loc[rows["duration"] > settings.max_clip_seconds, ["problem", "reason"]] = [
        "too long",
        f"it is too long: over {settings.max_clip_seconds:g} s. "
        "Cut it into rows with `start` and `end`, or raise `data.max_clip_seconds`.",
    ]
    findings = []
    for kind, faulty in rows[rows["problem"] != ""].groupby("problem"):
        findings += row_findings(faulty, "dropped", str(kind), lambda row: row["reason"])
    return rows, findings


def _rated(rows: pd.DataFrame, corpus: Corpus) -> tuple[pd.DataFrame, list[Finding]]:
    """The usable clips with a rating. Every row's ratings are checked, so that one pass lists all faults."""
    findings, scale = [], corpus.info.scale
    expected = f"the scale of {scale[0]:g} to {scale[1]:g}" if scale else "the other ratings"
    for attribute in ATTRIBUTES:
        ratings, found = parse_numbers(rows, attribute)
        rows = rows.assign(**{attribute: ratings})
        far = off_scale(ratings, scale)
        findings += found + row_findings(
            rows[far].assign(attribute=attribute),
            "dropped" if corpus.known else "error",
            "off the scale",
            lambda row: (
                f"{row['attribute']} is {row[row['attribute']]:g}, far from {expected}. "
                "Correct it, leave it empty, or state the scale in `data.scale`."
            ),
        )
        if corpus.known:
            rows = rows[~far]
    rated = rows[list(ATTRIBUTES)].notna().any(axis=1)
    return _labelled(rows, rated, "attributes", "arousal, valence or dominance rating", corpus, findings)


def _named(rows: pd.DataFrame, corpus: Corpus) -> tuple[pd.DataFrame, list[Finding]]:
    rows = rows.assign(**{attribute: parse_numbers(rows, attribute)[0] for attribute in ATTRIBUTES})
    return _labelled(rows, rows["speaker"] != "", "speaker", "speaker", corpus, [])


def _labelled(
    rows: pd.DataFrame, labelled: pd.Series, task: str, label: str, corpus: Corpus, findings: list[Finding]
) -> tuple[pd.DataFrame, list[Finding]]:
    usable = rows["problem"] == ""
    if not labelled.any() and not findings:
        message = (
            f"No clip of this corpus ({corpus.info.layout}) has any {label}, which the {task} task needs. "
            f"Add the column or map yours in `data.columns`, choose another corpus, or delete `tasks.{task}`."
        )
        findings = [Finding("error", NO_LABELS, message)]
    elif unlabelled := sorted(rows.loc[usable & ~labelled, "id"]):
        message = f"{len(unlabelled)} clips have no {label} and are not used: {some(unlabelled, 3)}."
        findings = [*findings, Finding("note", "unlabelled", message)]
    return rows[usable & labelled], findings


def _enrolled(clips: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """The clips of speakers who can be learnt."""
    trained = clips.loc[clips["split"] == "train", "speaker"].unique()
    known = clips["speaker"].isin(trained)
    findings = row_findings(
        clips[~known],
        "dropped",
        "speaker not in train",
        lambda row: f"the speaker {row['speaker']} has no training clip. Add recordings of other sentences.",
    )
    if untested := sorted(set(trained).difference(clips.loc[clips["split"] == "test", "speaker"].unique())):
        message = f"{len(untested)} speakers have no test clip, so no result covers them: {some(untested)}."
        findings.append(Finding("note", "untested speakers", message))
    return clips[known], findings


def _too_many_unusable(findings: list[Finding], listed: int, settings: DataSettings) -> list[Finding]:
    unusable = sum(finding.severity == "dropped" for finding in findings)
    if unusable <= settings.max_unusable * listed + 1e-9:
        return []
    message = (
        f"{unusable} of {listed} clips ({unusable / listed:.1%}) are unusable, and `data.max_unusable` allows "
        f"{settings.max_unusable:.1%}. Mend or remove them, or raise it."
    )
    return [Finding("error", "too many unusable", message)]


def _too_small(clips: pd.DataFrame, task: TaskName) -> list[Finding]:
    speakers = sorted(set(clips["speaker"].unique()) - {""})
    empty = " or ".join(split for split in SPLITS if not clips["split"].eq(split).any())
    needed = len(SPLITS) if task == "attributes" else 2
    if len(speakers) < needed and (task == "speaker" or (empty and speakers)):
        message = (
            f"The {task} task needs at least {needed} speakers, and the corpus has {len(speakers)} "
            f"({some(speakers)}). Add recordings of others."
        )
        return [Finding("error", "too few speakers", message)]
    if empty:
        message = (
            f"No clip is left for {empty}. Add {'speakers' if task == 'attributes' else 'clips of each speaker'}, "
            "or split afresh: set `data.split: new` and delete this corpus's file under splits/."
        )
        return [Finding("error", "empty split", message)]
    return []
