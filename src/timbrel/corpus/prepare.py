"""Read, check and split a corpus for one task, and collect the findings of each step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock

from timbrel.corpus import checks, leaks
from timbrel.corpus.columns import COLUMNS, RATINGS, SPLITS
from timbrel.corpus.manifest import Checked, Finding, Prepared, has_errors, other_columns
from timbrel.corpus.raters import further_ratings
from timbrel.corpus.reading import Corpus, read_corpus
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.segments import check_segments
from timbrel.corpus.selection import can_be_scored, select, with_auxiliary_clips
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.assignments import append_assignments, read_assignments
from timbrel.corpus.splits.drawing import Drawing
from timbrel.corpus.splits.history import History
from timbrel.corpus.splits.own import given_split, parse_split
from timbrel.corpus.splits.policies import POLICIES
from timbrel.corpus.splits.policy import SplitPolicy
from timbrel.support.files import hash_json

ANY_LABEL = Requirements("evaluation", ("speaker", "emotion", *RATINGS), "speakers")


def prepare(
    root: Path,
    needs: Requirements,
    settings: DataSettings,
    split_file: Path,
    cache: Path,
    seed: int,
    alone: bool = True,
    other_split_files: Sequence[Path] = (),
    allowed: Callable[[pd.DataFrame], pd.DataFrame] = lambda clips: clips,
) -> Prepared:
    """The task's usable clips with their splits. New assignments are added to `split_file`.

    Problems are returned as findings, and only a corpus that cannot be read at all raises `CorpusError`. A
    corpus that is not `alone` is added to another, so it need not fill every split itself. The clips that
    `allowed` leaves out play no part in the splits.
    """
    corpus = read_corpus(root, settings)
    rows, findings, listed = _usable_rows(root, corpus, needs, settings, cache, alone)
    usable, official = len(rows), corpus.known is not None
    if usable and (withheld := usable - len(rows := allowed(rows))):
        findings.append(
            Finding("note", "forgotten", f"{withheld} clips are of forgotten people, and are not used.")
        )
    keep = partial(_collect, findings)
    if rows.empty or (alone and not can_be_scored(rows, needs).any()):
        findings += checks.too_many_unusable(findings, listed, settings)
        if not has_errors(findings):
            message = f"No clip is usable for the {needs.task} task. Add some."
            findings.append(Finding("error", "no clips", message))
        return Prepared(rows.reindex(columns=COLUMNS).iloc[:0], findings, corpus.info)

    rows = keep(given_split(rows, needs, corpus.known, settings))
    scorable = can_be_scored(rows, needs)
    with FileLock(cache / f"splits-{hash_json(str(split_file.resolve()))}.lock"):
        policy = POLICIES[needs.holds_out]
        others = {path.name: read_assignments(path, needs.task) for path in other_split_files}
        history = History.of(rows, read_assignments(split_file, needs.task), others, settings.split == "auto")
        findings += history.findings
        drawing, new_rows = Drawing(settings, seed, history.recorded, history.former), {}
        if len(drawn := rows[scorable]):
            drawn = keep(_draw(drawn, policy, drawing, must_fill=alone))
            new_rows = history.new_rows(drawn, drawing)
        rows = keep(with_auxiliary_clips(drawn, rows[~scorable], needs))
        rows = keep(leaks.drop_duplicates(rows, official))
        # The clips that later steps drop are not faulty in themselves, so they do not count as unusable.
        findings += checks.too_many_unusable(findings, listed, settings)
        rows = keep(history.keep_tests_out_of_training(rows))
        rows = keep(leaks.drop_group_leaks(rows, policy, official))
        rows = keep(leaks.drop_overlaps(rows, official))
        rows = keep(leaks.drop_versions(rows))
        rows = keep(select(rows, settings))
        rows = keep(policy.check(rows))
        findings += checks.too_small(rows, needs) if alone else []
        if not has_errors(findings):
            append_assignments(split_file, needs.task, new_rows)
    return Prepared(_manifest(rows), findings, corpus.info)


def read_whole(root: Path, settings: DataSettings, cache: Path) -> Prepared:
    """Every usable clip that has any label, to score models on. `split` is the corpus's own."""
    corpus = read_corpus(root, settings)
    corpus = replace(corpus, rows=corpus.rows.assign(own_split=corpus.rows["split"]))
    rows, findings, _ = _usable_rows(root, corpus, ANY_LABEL, settings.changed({"split": "new"}), cache, True)
    if not rows.empty:
        rows, duplicates = leaks.drop_duplicates(rows.assign(split="test", given=""), official=True)
        rows, findings = rows.assign(split=rows["own_split"]), findings + duplicates
    clips = _manifest(rows)
    return Prepared(clips, findings, corpus.info, whole=clips)


def _draw(clips: pd.DataFrame, policy: SplitPolicy, drawing: Drawing, must_fill: bool) -> Checked:
    """Draw the splits. If dev or test has lost all its speakers or sentences, refill it from train."""
    drawn, findings = policy.draw(clips, drawing)
    empty = tuple(split for split in SPLITS[1:] if not drawn["split"].eq(split).any())
    if not (empty and must_fill):
        return drawn, findings
    drawing.refill, drawing.added = empty, {}
    refilled, findings = policy.draw(clips, drawing)
    if moved := (refilled["split"] != drawn["split"]).sum():
        message = f"No clip was left in {' or '.join(empty)}, so {moved} clips move there from train."
        findings.append(Finding("note", "refilled split", message))
    return refilled, findings


def _usable_rows(
    root: Path, corpus: Corpus, needs: Requirements, settings: DataSettings, cache: Path, alone: bool
) -> tuple[pd.DataFrame, list[Finding], int]:
    """The rows with usable audio and labels, the findings so far, and how many clips the corpus lists."""
    findings = list(corpus.findings)
    keep = partial(_collect, findings)
    rows = keep(parse_split(corpus.rows, settings))
    if listed := len(rows):
        rows = keep(check_segments(rows, root))
        listed -= int(further_ratings(rows).sum())
    if not rows.empty:
        rows = keep(checks.check_audio(rows, root, cache, settings))
        rows = keep(checks.check_labels(rows, needs, corpus, alone)).sort_values("id", ignore_index=True)
    return rows, findings, listed


def _collect(findings: list[Finding], checked: Checked) -> pd.DataFrame:
    """Add a step's findings to `findings`, and return the rows that passed it."""
    rows, found = checked
    findings.extend(found)
    return rows


def _manifest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.reindex(columns=[*COLUMNS, *other_columns(rows)]).reset_index(drop=True)
