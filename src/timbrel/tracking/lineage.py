"""The tags that say where a run came from."""

import subprocess

from timbrel.project import Project

COMMIT = "mlflow.source.git.commit"


def lineage_tags(project: Project, task: str, data_hash: str, synthetic: bool) -> dict[str, str]:
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=project.root, capture_output=True, text=True)
    commit = {COMMIT: head.stdout.strip()} if head.returncode == 0 else {}
    corpus = project.corpus_name(task) + (" (synthetic)" if synthetic else "")
    return commit | {"corpus": corpus, "data_hash": data_hash, "synthetic": str(synthetic).lower()}
