"""A study's results as files and as an MLflow run."""

from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.corpus.manifest import data_hash
from timbrel.project.layout import Project
from timbrel.support.files import hash_json
from timbrel.support.records import RunRecord
from timbrel.tasks.measures import ALL_CLIPS
from timbrel.tasks.settings import TaskParams
from timbrel.tracking.lineage import lineage_tags
from timbrel.tracking.store import Store


def study_run(
    project: Project, task: str, name: str, params: TaskParams[Any], clips: pd.DataFrame, synthetic: bool
) -> RunRecord:
    """The record of a study that searches and trains with `params`. `log_run` gives it its key."""
    tags = lineage_tags(project, task, data_hash(clips), synthetic) | {"kind": "study"}
    settings = params.start().flat() | {"features": params.front_ends(), "trials": params.search.trials}
    return RunRecord("", f"{project.experiment(task)}-study", name, params=settings, tags=tags)


def log_run(project: Project, run: RunRecord, scores: pd.DataFrame, names: list[str], files: Path) -> None:
    """Send a run to MLflow. `scores` has `SCORE_COLUMNS`, and the columns `names` tell its rows apart."""
    for row in scores.to_dict("records"):
        words = [
            *(row[name] for name in names),
            row["measure"],
            *[row["slice"]] * (row["slice"] != ALL_CLIPS),
        ]
        key = " ".join(words)
        run.metrics |= {key: row["value"], f"{key} low": row["low"], f"{key} high": row["high"]}
    run.key = hash_json([run.name, run.params, run.tags, run.started])
    store = Store(project)
    store.send([run])
    store.put(store.run_id(run.key), files)
