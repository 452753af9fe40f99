"""What the search and the evaluation hand to later stages: typed values, as JSON and Parquet."""

from collections.abc import Mapping

import pandas as pd

from timbrel.project.layout import Outputs
from timbrel.support.files import read_json, write_json
from timbrel.support.records import RunRecord
from timbrel.support.schema import JSON, DictOf, Record, plain
from timbrel.tasks.results import SCORE, Choice, Evaluation, TargetScores

CHOICES = DictOf(Record(Choice, plain("trial score values")))
EVALUATION = Record(
    Evaluation,
    {
        "targets": DictOf(Record(TargetScores, plain("headline metrics versions baselines"))),
        "shared": JSON,
        "tables": JSON,
        "caveats": JSON,
    },
)


def write_choices(outputs: Outputs, choices: Mapping[str, Choice]) -> None:
    write_json(outputs.chosen, CHOICES.write(choices, {}, ""))


def read_choices(outputs: Outputs) -> dict[str, Choice]:
    """The trial that the search chose for each target. It is empty if there was no search."""
    return CHOICES.read(read_json(outputs.chosen), {})


def write_evaluation(outputs: Outputs, evaluation: Evaluation, predictions: pd.DataFrame) -> None:
    """The rows of `predictions` match the test clips."""
    (outputs.evaluation / "tables").mkdir(parents=True, exist_ok=True)
    predictions.to_parquet(outputs.evaluation / "predictions.parquet")
    for name, table in evaluation.tables.items():
        table.to_parquet(outputs.evaluation / "tables" / f"{name}.parquet")
    stored = EVALUATION.write(evaluation) | {"tables": list(evaluation.tables)}
    write_json(outputs.evaluation / "evaluation.json", stored)


def read_evaluation(outputs: Outputs) -> Evaluation:
    stored, folder = read_json(outputs.evaluation / "evaluation.json"), outputs.evaluation / "tables"
    tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in stored["tables"]}
    return EVALUATION.read(stored | {"tables": tables})


def read_predictions(outputs: Outputs) -> pd.DataFrame:
    return pd.read_parquet(outputs.evaluation / "predictions.parquet")


def trials_table(trials: list[RunRecord], varied: list[str]) -> pd.DataFrame:
    """A row for each trial. A pruned one shows the score at which it was stopped."""
    rows = []
    for number, trial in enumerate(trials):
        last_reported = trial.curves[SCORE][-1][1] if SCORE in trial.curves else None
        score = trial.metrics.get(SCORE, last_reported)
        rows.append([number, score, trial.tags["state"], *(trial.params[name] for name in varied)])
    return pd.DataFrame(rows, columns=["trial", SCORE, "state", *varied])


def curves_table(final: RunRecord) -> pd.DataFrame:
    """The final fit's losses by `step`. `train_loss` is their mean, where each target has its own."""
    curves = pd.DataFrame({name: dict(curve) for name, curve in final.curves.items()})
    return curves.assign(train_loss=curves.mean(axis=1)).rename_axis("step").reset_index()
