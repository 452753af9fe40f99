"""The tags that say where a run came from."""

import subprocess

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.project.datasets import read_info
from timbrel.project.layout import Project

COMMIT = "mlflow.source.git.commit"


def lineage_tags(project: Project, task: str, clips_hash: str, synthetic: bool) -> dict[str, str]:
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=project.root, capture_output=True, text=True)
    commit = {COMMIT: head.stdout.strip()} if head.returncode == 0 else {}
    corpus = project.corpus_name(task) + (" (synthetic)" if synthetic else "")
    return commit | {"corpus": corpus, "data_hash": clips_hash, "synthetic": str(synthetic).lower()}


def stage_tags(project: Project, task: str, clips: pd.DataFrame) -> dict[str, str]:
    """For a run of the pipeline on `clips`."""
    return lineage_tags(project, task, data_hash(clips), read_info(project.outputs(task)).synthetic)
