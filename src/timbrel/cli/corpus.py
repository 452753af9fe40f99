"""`timbrel check` and `timbrel fetch`."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from timbrel.cli.options import Columns, corpus_and_changes, surrounding_project, with_changes
from timbrel.support.errors import SettingsError

if TYPE_CHECKING:
    from timbrel.corpus.manifest import Prepared
    from timbrel.project.layout import Project


def check(
    corpus: Annotated[Path, typer.Argument(help="A corpus folder, or the table in one.")],
    task: Annotated[str | None, typer.Option(help="Check for this task alone.")] = None,
    column: Columns = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every finding, however many there are.")
    ] = False,
) -> None:
    """List every problem in a corpus, without training. Exits with 1 if it cannot be used."""
    from timbrel.corpus.checks import NO_LABELS
    from timbrel.corpus.manifest import has_errors
    from timbrel.corpus.summary import LISTED, describe_splits, list_findings
    from timbrel.tasks.catalogue import TASKS, get_task

    (root, changes), project = corpus_and_changes(corpus, column), surrounding_project()
    configured = [name for name in project.tasks if project.corpus_at(name, root)] if project else []
    required = [get_task(task).name] if task else configured
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            name: _prepare(root, name, changes, project if name in configured else None, Path(scratch))
            for name in required or TASKS
        }
    # Unless a task is asked for, a corpus need only serve the tasks that it has labels for.
    unlabelled = [
        name for name in results if any(found.kind == NO_LABELS for found in results[name].findings)
    ]
    skipped = unlabelled if not required and len(unlabelled) < len(results) else []
    print(f"{corpus}: {next(iter(results.values())).info.layout}")
    shown, failed = set(), False
    for name, prepared in results.items():
        if name in skipped:
            print(f"\n{name}: not checked, since the corpus has no labels for it")
            continue
        usable = not has_errors(prepared.findings)
        print(f"\n{name}: usable\n{describe_splits(prepared)}" if usable else f"\n{name}: cannot be used")
        new = [finding for finding in prepared.findings if finding not in shown]
        if repeated := len(prepared.findings) - len(new):
            print(f"{repeated} of the findings above apply here too.")
        if new:
            print(list_findings(new, None if everything else LISTED))
        shown.update(new)
        failed |= not usable
    raise typer.Exit(int(failed))


def fetch(
    name: Annotated[str, typer.Argument(help="emodb, emotale, cremad or ravdess.")],
    mirror: Annotated[
        str, typer.Option(metavar="URL", help="Download the same files from this server.")
    ] = "",
) -> None:
    """Download a public corpus into corpora/NAME (EmoDB into data/) and put it under DVC."""
    from timbrel.corpus import fetch as fetching
    from timbrel.corpus.sources import SOURCES
    from timbrel.project.layout import Project

    if not (source := SOURCES.get(name.lower().replace("-", ""))):
        raise SettingsError(f'"{name}" cannot be fetched. Choose from {", ".join(SOURCES)}.')
    project = Project.find()
    print(f"{source.info.layout}\nTerms: {source.info.licence}\nCite: {source.info.citation}", flush=True)
    source = fetching.mirrored(source, mirror) if mirror else source
    fetching.fetch(source, project.root, project.state / "downloads")
    print(
        f"Commit {source.folder}.dvc. To train on it, set a task's `corpus: {source.folder}` in params.yaml."
    )


def _prepare(
    root: Path, task: str, changes: dict[str, str], project: "Project | None", scratch: Path
) -> "Prepared":
    """Prepare the corpus as the pipeline would, but on a copy of its split file."""
    from timbrel.corpus.prepare import prepare
    from timbrel.corpus.settings import DataSettings
    from timbrel.project.datasets import prepare_one
    from timbrel.tasks.catalogue import get_task

    split_file = scratch / f"{task}.csv"
    if project and (own := project.corpus_at(task, root)):
        if own.split_file.exists():
            shutil.copyfile(own.split_file, split_file)
        return prepare_one(project, task, replace(own, data=with_changes(own.data, changes)), split_file)
    settings = with_changes(DataSettings(), changes)
    return prepare(root, get_task(task).requirements, settings, split_file, scratch, 0)
