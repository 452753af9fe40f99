"""Stage: the best settings for each target, chosen on dev."""

from dataclasses import asdict
from functools import partial

import pandas as pd

from timbrel.files import hash_json, read_json, write_json
from timbrel.pipeline.data import read_dataset, run_tags
from timbrel.progress import note
from timbrel.project import Project
from timbrel.records import RunRecord, measured, save_records
from timbrel.search.study import Outcome, run_search
from timbrel.search.trial import Search
from timbrel.spreadsheet import write_csv
from timbrel.tasks.interface import SCORE, get_task
from timbrel.tracking.store import Store


def run(project: Project, task: str) -> None:
    outputs, settings, seed = project.outputs(task), project.task(task), project.params.seed
    development, implementation = read_dataset(outputs, "development"), get_task(task)
    tags = run_tags(project, task, development.clips)
    code = [read_json(outputs.fingerprints / f"{stage}.json") for stage in ("features", "search")]
    # More trials extend a study, so their number is no part of its name.
    shape = settings.search.model_dump(mode="json", exclude={"trials"})
    key = hash_json([tags["corpus"], tags["data_hash"], code, settings.start().flat(), shape, seed])
    search = Search(
        key, settings.start(), settings.space(), settings.search, seed, project.experiment(task), tags
    )

    outcome, records = Outcome({}, [], {}), []
    if settings.search.trials:
        params = {f"search.{name}": value for name, value in settings.search.flat().items()}
        parent = RunRecord(key, search.experiment, f"search {project.corpus_name(task)}")
        parent.tags, store = tags | {"kind": "search"}, Store(project)
        with store.following(parent) as send, measured(parent):
            outcome = run_search(
                search, partial(implementation.objective, development, seed), project.state, send
            )
            parent.params = {name: value for name, value in params.items() if name != "search.trials"}
            parent.metrics = {f"best_{SCORE}_{target}": best.score for target, best in outcome.best.items()}
        records = [parent, *outcome.records]

    for target, best in outcome.best.items():
        note(f"{target}: trial {best.trial} of {len(outcome.records)} is best, with {best.score:.3f} on dev")
    write_json(outputs.chosen, {target: asdict(best) for target, best in outcome.best.items()})
    save_records(outputs.search_runs, records)
    write_csv(_trials(outcome.records, list(search.space)), outputs.trials)
    write_csv(pd.DataFrame(outcome.importance.items(), columns=["setting", "importance"]), outputs.importance)


def _trials(records: list[RunRecord], varied: list[str]) -> pd.DataFrame:
    rows = [
        # A pruned trial shows the score at which it was stopped.
        [
            number,
            record.metrics.get(SCORE, record.curves.get(SCORE, [(0, None)])[-1][1]),
            record.tags["state"],
        ]
        + [record.params[name] for name in varied]
        for number, record in enumerate(records)
    ]
    return pd.DataFrame(rows, columns=["trial", SCORE, "state", *varied])
