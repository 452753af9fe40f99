"""Stage: the final fit on train and dev, as one bundle for each target."""

from timbrel.audio.profile import Profile
from timbrel.corpus.manifest import data_hash
from timbrel.features.catalogue import front_end
from timbrel.features.view import PROFILE
from timbrel.project.datasets import read_dataset, read_info
from timbrel.project.layout import Project
from timbrel.project.results import curves_table, read_choices
from timbrel.support.files import hash_json
from timbrel.support.records import RunRecord, measured, save_records
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.bundle import About, Bundle, describe, model_hash, training_record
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
    record = RunRecord("", project.experiment(task), f"final {project.corpus_name(task)}")
    record.tags = stage_tags(project, task, development.clips) | {"kind": "final"}
    with measured(record):
        models = implementation.train(development, settings, project.params.seed, record.observe)

    hashes = []
    for target, model in models.items():
        licences = [info.licence, *(front_end(view.front_end).licence for view in model.views)]
        about = About(
            task=task,
            target=target,
            corpus=project.corpus_name(task),
            synthetic=info.synthetic,
            scale=list(info.scale) if info.scale else None,
            data_hash=data_hash(development.clips),
            settings=settings[target].flat(),
            front_ends={view.front_end: describe(view.front_end) for view in model.views},
            licences=[licence for licence in dict.fromkeys(licences) if licence],
            citation=info.citation,
            origin=model_hash(model),
            profile=Profile.of(development.features(PROFILE).values),
        )
        bundle = Bundle(model, about, training_record(implementation, development.clips, target))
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
    """A value that all targets share has a trial's key, so that the compare view lines them up."""
    params: dict[str, object] = {}
    for name, first in next(iter(by_target.values())).items():
        values = {f"{name}.{target}": flat[name] for target, flat in by_target.items()}
        params |= {name: first} if all(value == first for value in values.values()) else values
    return params
