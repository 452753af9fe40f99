"""Stage: train the final models on the training and development sets, and save a bundle for each target."""

from datetime import datetime

from timbrel.project.datasets import read_dataset, read_info
from timbrel.project.layout import Project
from timbrel.project.results import curves_table, read_choices
from timbrel.support.errors import within_memory
from timbrel.support.files import hash_json
from timbrel.support.records import RunRecord, measured, save_records
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.bundling import bundle_of
from timbrel.tasks.catalogue import get_task
from timbrel.tracking.lineage import stage_tags


def run(project: Project, task: str) -> None:
    outputs, implementation = project.outputs(task), get_task(task)
    development, info = read_dataset(project, task, "development"), read_info(outputs)
    chosen, start = read_choices(outputs), project.task(task).start()
    settings = {
        target: start.changed(chosen[target].values if target in chosen else {})
        for target in implementation.trainable(development.clips)
    }
    record = RunRecord(
        "", project.experiment(task), f"final {datetime.now():%m-%d %H:%M:%S} {project.corpus_name(task)}"
    )
    record.tags = stage_tags(project, task, development.clips) | {"kind": "final"}
    with measured(record), within_memory(task):
        models = implementation.train(development, settings, project.params.seed, record.observe)

    hashes = []
    for target, model in models.items():
        bundle = bundle_of(
            implementation, target, model, settings[target], development, info, project.task(task).data
        )
        bundle = project.amendments(task).applied_to(bundle)
        bundle.save(outputs.models / target)
        hashes.append(bundle.hash)

    record.key = hash_json(hashes)
    record.params = _params({target: each.flat() for target, each in settings.items()}) | {
        "seed": project.params.seed
    }
    record.metrics |= {f"dev_score_{target}": best.score for target, best in chosen.items()}
    save_records(outputs.train_run, [record])
    write_csv(curves_table(record), outputs.curves)


def _params(by_target: dict[str, dict[str, object]]) -> dict[str, object]:
    """The run's parameters. One that differs between the targets is logged for each as `name.target`.

    One that they share keeps the name that it has in a trial, so that MLflow's compare view aligns them.
    """
    params: dict[str, object] = {}
    for name, first in next(iter(by_target.values())).items():
        values = {f"{name}.{target}": flat[name] for target, flat in by_target.items()}
        params |= {name: first} if all(value == first for value in values.values()) else values
    return params
