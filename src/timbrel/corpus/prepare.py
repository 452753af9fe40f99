"""From a corpus folder to one task's usable, split clips and everything found on the way."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from timbrel.corpus import checks, leaks
from timbrel.corpus.ledger import append_ledger, read_ledger
from timbrel.corpus.manifest import COLUMNS, Checked, Finding, Prepared, TaskName, has_errors
from timbrel.corpus.own_split import given_split, parse_split
from timbrel.corpus.reading import read_corpus
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits import Splitter
from timbrel.files import hash_json


def prepare(
    root: Path, task: TaskName, settings: DataSettings, ledger: Path, cache: Path, seed: int
) -> Prepared:
    """Problems come back as findings; only a corpus that cannot be read at all raises `CorpusError`."""
    corpus = read_corpus(root, settings)
    findings, official = list(corpus.findings), corpus.known is not None

    def keep(checked: Checked) -> pd.DataFrame:
        findings.extend(checked[1])
        return checked[0]

    rows = keep(parse_split(corpus.rows, settings))
    if listed := len(rows):
        rows = keep(checks.check_segments(rows))
        rows = keep(checks.check_audio(rows, root, cache, settings))
        rows = keep(checks.check_labels(rows, task, corpus))
    if rows.empty:
        findings += checks.too_many_unusable(findings, listed, settings)
        if not has_errors(findings):
            findings.append(Finding("error", "no clips", f"No clip is usable for the {task} task. Add some."))
        return Prepared(rows.reindex(columns=COLUMNS), findings, corpus.info)

    rows = keep(given_split(rows.sort_values("id", ignore_index=True), task, corpus.known, settings))
    with FileLock(cache / f"ledger-{hash_json(str(ledger.resolve()))}.lock"):
        splitter = Splitter(settings, seed, read_ledger(ledger, task))
        rows = keep((rows.assign(split=splitter.split(rows, task, rows["given"])), splitter.findings))
        rows = keep(leaks.drop_duplicates(rows, official))
        # What is dropped from here on is sound in itself, and does not count as unusable.
        findings += checks.too_many_unusable(findings, listed, settings)
        rows = keep(leaks.drop_group_leaks(rows, task, official))
        rows = keep(leaks.drop_overlaps(rows, official))
        if task == "speaker":
            rows = keep(checks.check_enrolment(rows))
        findings += checks.too_small(rows, task)
        if not has_errors(findings):
            append_ledger(ledger, task, splitter.added)
    return Prepared(rows[list(COLUMNS)].reset_index(drop=True), findings, corpus.info)
