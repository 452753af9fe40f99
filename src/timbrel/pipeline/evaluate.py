"""Stage: the stored models on the test split, through the path that users' audio takes."""

import pandas as pd

from timbrel.project.datasets import read_dataset, read_info
from timbrel.project.layout import Project
from timbrel.project.results import write_evaluation
from timbrel.support.files import write_json
from timbrel.support.spreadsheet import write_csv
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.scoring import predict_clips

DIGITS = 6


def run(project: Project, task: str) -> None:
    outputs, start = project.outputs(task), project.task(task).start()
    folders = {target: outputs.models / target for target in get_task(task).targets}
    bundles = {target: Bundle.load(folder) for target, folder in folders.items() if folder.is_dir()}
    models = {target: bundle.model for target, bundle in bundles.items()}
    settings = {target: start.changed(bundle.about.settings) for target, bundle in bundles.items()}
    development, test = read_dataset(outputs, "development"), read_dataset(outputs, "test")

    predictions = predict_clips(models, test.clips, project.corpus(task), project.cache)
    evaluation = get_task(task).evaluate(
        models, predictions, development, test, settings, project.params.seed
    )
    evaluation = evaluation.rounded(DIGITS)
    write_evaluation(outputs, evaluation, predictions)

    synthetic = {"synthetic": True} if read_info(outputs).synthetic else {}
    write_json(outputs.metrics, synthetic | evaluation.metrics)
    where = ["file", "start", "end"] if test.clips[["start", "end"]].notna().any(axis=None) else ["file"]
    labels = dict.fromkeys([*(bundle.target.label for bundle in bundles.values()), "speaker", "emotion"])
    truth = test.clips[list(labels)].add_prefix("true_")
    write_csv(pd.concat([test.clips[where], predictions, truth], axis=1), outputs.predictions)
    outputs.tables.mkdir(parents=True, exist_ok=True)
    for name, table in evaluation.tables.items():
        write_csv(table, outputs.tables / f"{name}.csv")
