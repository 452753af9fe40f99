"""Scores of predicted ratings: overall with an interval, by speaker, and beside the baselines."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from timbrel.metrics.bootstrap import interval
from timbrel.metrics.scores import ccc, pearson, rmse
from timbrel.tasks.attributes.baselines import baseline_predictions
from timbrel.tasks.attributes.labels import rated_attributes
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.attributes.training import cross_validate, train
from timbrel.tasks.contract import Model
from timbrel.tasks.dataset import Dataset, speaker_folds, speaker_groups
from timbrel.tasks.dense.baselines import BASELINE_CLIPS
from timbrel.tasks.dense.examples import subsample
from timbrel.tasks.results import Evaluation, TargetScores

MEASURES = {"ccc": ccc, "pearson": pearson, "rmse": rmse}


def evaluate(
    models: Mapping[str, Model],
    predictions: pd.DataFrame,
    development: Dataset,
    test: Dataset,
    settings: Mapping[str, AttributeSettings],
    seed: int,
) -> Evaluation:
    predictions = predictions[list(models)]
    tables = {
        "scores": scores(test.clips, predictions, seed),
        "by_speaker": by_speaker(test.clips, predictions),
        "baselines": _baselines(development.in_id_order(), test, settings),
    }
    baselines = {
        name: dict(rows[["system", "ccc"]].to_numpy())
        for name, rows in tables["baselines"].groupby("attribute")
    }
    targets = {
        str(row["attribute"]): TargetScores(
            row["ccc"], _metrics("test", row), baselines=baselines.get(row["attribute"], {})
        )
        for row in tables["scores"].to_dict("records")
    }
    metrics = _mean("test", tables["scores"])
    for system, rows in tables["baselines"].groupby("system"):
        metrics[f"test_{system}_ccc_mean"] = rows["ccc"].mean()
    folds = max(chosen.evaluation_folds or 0 for chosen in settings.values())
    if folds and len(speaker_folds(development.clips, folds)) > 1:

        def refit(part: Dataset) -> Mapping[str, Model]:
            trainable = {name: settings[name] for name in rated_attributes(part.clips) if name in settings}
            return train(part, trainable, seed, lambda *_: None)

        tables["cross_validation"] = scores(
            development.clips, cross_validate(development, folds, refit), seed
        )
        metrics |= _mean("dev_cross_validated", tables["cross_validation"])
        for row in tables["cross_validation"].to_dict("records"):
            metrics |= _metrics("dev_cross_validated", row)
    return Evaluation(targets, metrics, tables)


def scores(clips: pd.DataFrame, predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each attribute. Its 95% interval comes from resampling speakers."""
    groups, rows = speaker_groups(clips).to_numpy(str), []
    for attribute, rated, truth, prediction in rated_pairs(clips, predictions):
        order = np.argsort(clips["id"].to_numpy(str)[rated])
        low, high = interval(ccc, truth[order], prediction[order], groups[rated][order], seed)
        rows.append({"attribute": attribute, "low": low, "high": high} | measures(truth, prediction))
    return pd.DataFrame(rows, columns=["attribute", "ccc", "low", "high", "pearson", "rmse"])


def by_speaker(clips: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"speaker": speaker, "attribute": attribute, "clips": len(truth)} | measures(truth, prediction)
        for speaker, own in clips.groupby("speaker").indices.items()
        for attribute, _, truth, prediction in rated_pairs(clips.iloc[own], predictions.iloc[own])
    ]
    return pd.DataFrame(rows, columns=["speaker", "attribute", "clips", *MEASURES])


def _baselines(
    development: Dataset, test: Dataset, settings: Mapping[str, AttributeSettings]
) -> pd.DataFrame:
    """The baselines' scores. Each attribute's baselines read the same front end as its networks."""
    rows = []
    for attribute, chosen in settings.items():
        sample = subsample(development.where(development.clips[attribute].notna()), BASELINE_CLIPS)
        for system, predicted in baseline_predictions(sample, test, chosen.view, attribute).items():
            rows += [
                {"system": system, "attribute": attribute, "training_clips": len(sample.clips)}
                | measures(truth, prediction)
                for _, _, truth, prediction in rated_pairs(test.clips, pd.DataFrame({attribute: predicted}))
            ]
    return pd.DataFrame(rows, columns=["system", "attribute", *MEASURES, "training_clips"])


def rated_pairs(
    clips: pd.DataFrame, predictions: pd.DataFrame
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each attribute that some clips have ratings for, with their mask, ratings and predictions."""
    for attribute in predictions.columns:
        truth, prediction = clips[attribute].to_numpy(float), predictions[attribute].to_numpy(float)
        if (rated := ~np.isnan(truth + prediction)).any():
            yield attribute, rated, truth[rated], prediction[rated]


def measures(truth: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    return {name: float(measure(truth, prediction)) for name, measure in MEASURES.items()}


def _mean(prefix: str, table: pd.DataFrame) -> dict[str, float]:
    return {f"{prefix}_ccc_mean": table["ccc"].mean()} if len(table) else {}


def _metrics(prefix: str, row: Mapping[Any, Any]) -> dict[str, float]:
    """One attribute's row of `scores`, under the names of its metrics."""
    metrics = {f"{prefix}_{name}_{row['attribute']}": row[name] for name in MEASURES}
    return metrics | {f"{prefix}_ccc_{row['attribute']}_{end}": row[end] for end in ("low", "high")}
