"""Add the `audio:` rows to split files from 0.1.0, so that a rename cannot move a clip to another split."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from timbrel.corpus.splits.assignments import append_assignments, read_assignments
from timbrel.corpus.splits.history import AUDIO, rows_of_past_run
from timbrel.project.datasets import read_clips
from timbrel.project.layout import Project
from timbrel.support.files import read_json


def upgrade_splits(project: Project) -> Iterator[str]:
    """Yields a sentence for each file. The hashes come from the last run, so the corpus is not needed."""
    for task in project.tasks:
        outputs, current = project.outputs(task), project.split_file(task)
        with suppress(FileNotFoundError):
            # The corpus may have been moved since that run.
            path = current.parent / f"{read_json(outputs.corpus)['name']}.csv"
            if _lacks_audio(path, task) and len(clips := read_clips(outputs)):
                append_assignments(path, task, rows_of_past_run(clips, read_assignments(path, task)))
                yield f"Recorded which audio is in which split in {path.relative_to(project.root)}."
        if _lacks_audio(current, task):
            yield (
                f"{current.relative_to(project.root)} knows its clips only by name, since outputs/{task} "
                "does not hold them. Rename nothing in that corpus until you have run `dvc repro`."
            )


def _lacks_audio(path: Path, task: str) -> bool:
    groups = read_assignments(path, task)
    return bool(groups) and not any(group.startswith(AUDIO) for group in groups)
