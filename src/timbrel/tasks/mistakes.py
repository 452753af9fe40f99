"""Where a model errs: in which emotions and slices of the test clips, and on which clips most."""

from collections.abc import Sequence

import pandas as pd

from timbrel.corpus.slices import slices
from timbrel.metrics.metric import Metric
from timbrel.tasks.contract import Target
from timbrel.tasks.measures import ALL_CLIPS, headline_measure


def errors_by_slice(
    metric: Metric, target: Target, clips: pd.DataFrame, predictions: pd.DataFrame, by: Sequence[str]
) -> pd.DataFrame:
    """The error overall, in each emotion and in each slice of the columns `by`.

    Ratings get their RMSE and mean error, since they vary too little within an emotion for a CCC.
    """
    errors, rows = _errors(metric, target, clips, predictions), []
    masks = {ALL_CLIPS: errors.notna()} | slices(
        clips.loc[errors.index], list(dict.fromkeys(["emotion", *by]))
    )
    for name, mask in masks.items():
        own = errors[mask]
        found = (
            {"share_wrong": own.mean()}
            if metric.discrete
            else {"rmse": own.pow(2).mean() ** 0.5, "mean_error": own.mean()}
        )
        rows.append({"model": target.name, "slice": name, "clips": len(own)} | found)
    return pd.DataFrame(rows)


def worst_clips(
    metric: Metric, target: Target, clips: pd.DataFrame, predictions: pd.DataFrame, count: int
) -> pd.Index:
    """The rows with the largest errors or, for classes, the most confident wrong predictions."""
    errors = _errors(metric, target, clips, predictions).abs()
    confidences = [column.name for column in target.columns if column.kind is float]
    if metric.discrete and confidences:
        return predictions.loc[errors.index[errors > 0], confidences[0]].nlargest(count).index
    return errors[errors > 0].nlargest(count).index


def _errors(metric: Metric, target: Target, clips: pd.DataFrame, predictions: pd.DataFrame) -> pd.Series:
    """For each labelled clip, the prediction less the rating, or 1 for a wrong class."""
    measure = headline_measure(metric, target, clips, predictions)
    errors = measure.answers != measure.truth if metric.discrete else measure.answers - measure.truth
    return errors.astype(float)
