"""Stage: search for each target's best settings on the development set."""

from functools import partial

import pandas as pd

from timbrel.project.datasets import read_dataset
from timbrel.project.layout import Project
from timbrel.project.results import trials_table, write_choices
from timbrel.search.study import Outcome, run_search
from timbrel.search.trial import Search
from timbrel.support.files import hash_json, read_json, write_json
from timbrel.support.progress import note
from timbrel.support.records import RunRecord, measured, save_records
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.results import SCORE
from timbrel.tracking.lineage import stage_tags
from timbrel.tracking.store import Store


def run(project: Project, task: str) -> None:
    outputs, settings, seed = project.outputs(task), project.task(task), project.params.seed
    development, implementation = read_dataset(project, task, "development"), get_task(task)
    tags = stage_tags(project, task, development.clips)
    code = [read_json(outputs.fingerprints / f"{stage}.json") for stage in ("features", "search")]
    # Raising the number of trials extends the same study, so that number is not part of its key.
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
        with store.following(parent) as send:
            with measured(parent):
                objective = partial(implementation.objective, development, seed)
                outcome = run_search(search, objective, project.state, send)
            parent.params = {name: value for name, value in params.items() if name != "search.trials"}
            for target, best in outcome.best.items():
                parent.metrics[f"best_{SCORE}_{target}"] = best.score
                parent.tags[f"best_trial_{target}"] = outcome.records[best.trial].name
            # A resumed or extended search also counts the time of the trials that earlier runs finished.
            earlier = (trial for trial in outcome.records if trial.ended < parent.started)
            parent.metrics["seconds"] += sum(trial.metrics["seconds"] for trial in earlier)
        records = [parent, *outcome.records]

    for target, best in outcome.best.items():
        note(f"{target}: trial {best.trial} of {len(outcome.records)} is best, with {best.score:.3f} on dev")
    write_choices(outputs, outcome.best)
    save_records(outputs.search_runs, records)
    write_json(outputs.importance, outcome.importance)
    write_csv(trials_table(outcome.records, list(search.space)), outputs.trials)
    importance = pd.DataFrame(outcome.importance.items(), columns=["setting", "importance"])
    write_csv(importance, outputs.importance_table)
