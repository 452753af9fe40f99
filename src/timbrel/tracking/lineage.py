"""Where a run came from: its tags, and the files from which it can be rebuilt."""

import shutil
from pathlib import Path, PurePosixPath

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.corpus.splits.assignments import copy_assignments
from timbrel.corpus.splits.history import AUDIO
from timbrel.project.datasets import read_info
from timbrel.project.git import git_output
from timbrel.project.layout import Project
from timbrel.support.records import COMMIT, DIRTY

UNCOMMITTED = "uncommitted"

ALWAYS_KEPT = ("params.yaml", "dvc.yaml", "dvc.lock", "requirements.txt")
KEPT_IF_UNCOMMITTED = (".py", ".dvc")
WRITTEN_BY_A_RUN = (":!dvc.lock", ":!reports", ":!splits")


def lineage_tags(project: Project, task: str, clips_hash: str, synthetic: bool) -> dict[str, str]:
    changed = uncommitted(project)
    source = {DIRTY: str(bool(changed)).lower()} | ({UNCOMMITTED: ", ".join(changed)} if changed else {})
    if head := git_output(project.root, "rev-parse", "HEAD"):
        source[COMMIT] = head.decode().strip()
    corpus = project.corpus_name(task) + (" (synthetic)" if synthetic else "")
    return source | {"corpus": corpus, "data_hash": clips_hash, "synthetic": str(synthetic).lower()}


def stage_tags(project: Project, task: str, clips: pd.DataFrame) -> dict[str, str]:
    """The lineage tags for a run of the pipeline on `clips`."""
    return lineage_tags(project, task, data_hash(clips), read_info(project.outputs(task)).synthetic)


def uncommitted(project: Project) -> list[str]:
    """The files that differ from the last commit, and new ones of the kinds that a run reads."""
    edited = git_output(
        project.root, "diff", "-z", "--name-only", "--relative", "HEAD", "--", ".", *WRITTEN_BY_A_RUN
    )
    inputs = ["params.yaml", "enrolments", *(f"*{suffix}" for suffix in KEPT_IF_UNCOMMITTED)]
    new = git_output(project.root, "ls-files", "-z", "--others", "--exclude-standard", "--", *inputs)
    return sorted(set((edited + new).decode(errors="replace").split("\0")) - {""})


def write_sources(project: Project, task: str, folder: Path) -> None:
    """Copy the files that restore the project as it was run, when copied over a checkout of its commit."""
    changed = [name for name in uncommitted(project) if PurePosixPath(name).suffix in KEPT_IF_UNCOMMITTED]
    for name in (*ALWAYS_KEPT, *changed):
        if (project.root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(project.root / name, folder / name)
    for corpus in project.corpora(task):
        # The `audio:` rows are enough to restore every split, and they hold no names.
        kept = folder / corpus.split_file.relative_to(project.root)
        copy_assignments(corpus.split_file, kept, lambda group: group.startswith(AUDIO))
