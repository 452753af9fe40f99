"""From a corpus folder to one task's usable, split clips and everything found on the way."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from timbrel.corpus import checks, leaks
from timbrel.corpus.columns import COLUMNS
from timbrel.corpus.manifest import Checked, Finding, Prepared, has_errors
from timbrel.corpus.raters import further_ratings
from timbrel.corpus.reading import read_corpus
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.segments import check_segments
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.assignments import append_assignments, read_assignments
from timbrel.corpus.splits.drawing import Drawing
from timbrel.corpus.splits.own import given_split, parse_split
from timbrel.corpus.splits.policies import POLICIES
from timbrel.support.files import hash_json


def prepare(
    root: Path, needs: Requirements, settings: DataSettings, split_file: Path, cache: Path, seed: int
) -> Prepared:
    """Problems come back as findings; only a corpus that cannot be read at all raises `CorpusError`."""
    corpus = read_corpus(root, settings)
    findings, official = list(corpus.findings), corpus.known is not None

    def keep(checked: Checked) -> pd.DataFrame:
        findings.extend(checked[1])
        return checked[0]

    rows = keep(parse_split(corpus.rows, settings))
    if listed := len(rows):
        rows = keep(check_segments(rows, root))
        listed -= int(further_ratings(rows).sum())
    if not rows.empty:
        rows = keep(checks.check_audio(rows, root, cache, settings))
        rows = keep(checks.check_labels(rows, needs, corpus))
    if rows.empty:
        findings += checks.too_many_unusable(findings, listed, settings)
        if not has_errors(findings):
            message = f"No clip is usable for the {needs.task} task. Add some."
            findings.append(Finding("error", "no clips", message))
        return Prepared(rows.reindex(columns=COLUMNS), findings, corpus.info)

    rows = keep(given_split(rows.sort_values("id", ignore_index=True), needs, corpus.known, settings))
    with FileLock(cache / f"splits-{hash_json(str(split_file.resolve()))}.lock"):
        policy = POLICIES[needs.holds_out]
        drawing = Drawing(settings, seed, read_assignments(split_file, needs.task))
        rows = keep(policy.draw(rows, drawing))
        rows = keep(leaks.drop_duplicates(rows, official))
        # What is dropped from here on is sound in itself, and does not count as unusable.
        findings += checks.too_many_unusable(findings, listed, settings)
        rows = keep(leaks.drop_group_leaks(rows, policy, official))
        rows = keep(leaks.drop_overlaps(rows, official))
        rows = keep(policy.check(rows))
        findings += checks.too_small(rows, needs)
        if not has_errors(findings):
            append_assignments(split_file, needs.task, drawing.added)
    return Prepared(rows[list(COLUMNS)].reset_index(drop=True), findings, corpus.info)
