"""A person's traces in the results of `timbrel study` and `timbrel evaluate`.

Only cross-validation and `evaluate` store anything about single speakers. The other studies store averages.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.headers import header_key
from timbrel.corpus.names import person as identity
from timbrel.project.layout import Project
from timbrel.project.traces import delete_files
from timbrel.report.tables import write_table
from timbrel.support.files import atomic, read_json
from timbrel.tasks.catalogue import TASKS
from timbrel.tasks.erasure import Person, Trace
from timbrel.tracking.deletion import can_purge, purge, runs_of_kind
from timbrel.tracking.store import Store


def study_traces(store: Store, person: Person) -> Iterator[Trace]:
    project = store.project
    for folder in sorted(project.reports.glob("studies/folds/*/")):
        yield from _file_traces(folder, person, _labels(project, person, folder.name.partition("-")[2]))
    studies = runs_of_kind(store, (f"{project.experiment(task)}-study" for task in TASKS), "study")
    for run in (*studies, *runs_of_kind(store, [project.experiment("evaluations")], "evaluation")):
        labels = _labels(project, person, run.data.tags["corpus"].removesuffix(" (synthetic)"))
        if _is_about(store, run, labels):
            run_id = run.info.run_id
            rest = (
                ""
                if can_purge()
                else f". Its metrics stay on the server until `mlflow gc --run-ids {run_id}`"
            )
            yield Trace(f'run {run_id[:8]}, "{run.info.run_name}"{rest}', partial(purge, store, run))


def _labels(project: Project, person: Person, corpus: str) -> set[str]:
    """The person's speaker labels in the results for `corpus`, which may have had others joined to it."""
    joined = {f"{name}/{label}" for name, labels in person.speakers.items() for label in labels}
    # In the project's own corpora, it is known whether a speaker of the same name is someone else.
    is_known = any(each.name == corpus for task in project.tasks for each in project.corpora(task))
    # Any other corpus numbers its speakers in its own way, so a code such as `03` is someone else's there.
    names = [name for name in person.names if not is_known and not re.search(r"\d", name)]
    return set(map(identity, joined.union(person.speakers.get(corpus, ()), names)))


def _file_traces(folder: Path, person: Person, labels: set[str]) -> Iterator[Trace]:
    """A study may have taken hours, so its tables lose only the person's rows."""
    for name, erasable in (("predictions.csv", _prediction_traces), ("scores.csv", _score_traces)):
        if not (path := folder / name).exists():
            continue
        try:
            yield from erasable(path, labels)
        except (ValueError, KeyError):  # a spreadsheet has saved it in another form
            if person.is_mentioned_in(path.read_text("utf-8", errors="replace")):
                yield Trace(str(path), partial(delete_files, sorted(folder.glob(f"{path.stem}.*"))))


def _prediction_traces(path: Path, labels: set[str]) -> Iterator[Trace]:
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    # The apostrophe is the one that keeps a spreadsheet from reading a name as a formula.
    is_theirs = rows["true_speaker"].map(
        lambda name: {identity(name), identity(name.removeprefix("'"))} & labels
    )
    is_theirs = is_theirs.astype(bool)

    def erase() -> None:
        with atomic(path) as scratch:
            rows[~is_theirs].to_csv(scratch, index=False, lineterminator="\n")

    if is_theirs.any():
        yield Trace(f"their {is_theirs.sum()} rows in {path}", erase)


def _score_traces(path: Path, labels: set[str]) -> Iterator[Trace]:
    rows = pd.read_csv(path)
    is_theirs = rows["slice"].map(lambda name: _selects([name], ": ", labels)).astype(bool)
    if is_theirs.any():
        yield Trace(
            f"their {is_theirs.sum()} rows in {path.with_suffix('.*')}",
            partial(write_table, rows[~is_theirs], path.with_suffix("")),
        )


def _is_about(store: Store, run: Any, labels: set[str]) -> bool:
    """Whether a run has a score for the person alone, or was limited to their clips or their folder."""
    with tempfile.TemporaryDirectory() as scratch:
        slices = []
        if table := store.fetch(run.info.run_id, "scores.csv", Path(scratch)):
            slices = list(pd.read_csv(table).get("slice", []))
        elif scores := store.fetch(run.info.run_id, "scores.json", Path(scratch)):
            slices = [row["slice"] for row in read_json(scores)["scores"]]
    filters = re.findall(r"""(['"])(.*?)\1""", run.data.params.get("where", ""))
    return (
        _selects(slices, ": ", labels)
        or _selects((text for _, text in filters), "=", labels)
        or ("corpus" in run.data.params and identity(Path(run.data.params["corpus"]).name) in labels)
    )


def _selects(texts: Iterable[str], separator: str, labels: set[str]) -> bool:
    """Whether any of `texts`, such as `speaker: anna` or `speaker=anna`, picks out one of these speakers."""
    parts = (text.partition(separator) for text in texts)
    return any(header_key(column) == "speaker" and identity(value) in labels for column, _, value in parts)
