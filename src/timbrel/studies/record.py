"""A study's results as files and as an MLflow run."""

from pathlib import Path

import pandas as pd

from timbrel.project.layout import Project
from timbrel.support.files import hash_json
from timbrel.support.records import RunRecord
from timbrel.tasks.measures import ALL_CLIPS
from timbrel.tracking.store import Store


def log_run(project: Project, run: RunRecord, scores: pd.DataFrame, names: list[str], files: Path) -> None:
    """`scores` has `SCORE_COLUMNS`, and the columns `names` that tell its rows apart."""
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
    store.attach(run.key, files)
