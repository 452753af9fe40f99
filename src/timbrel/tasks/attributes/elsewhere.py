"""An attribute model on a corpus that has another rating scale, or only categories."""

import numpy as np
import pandas as pd

from timbrel.corpus.labels import rescaled
from timbrel.corpus.manifest import CorpusInfo
from timbrel.metrics.scores import auc, ccc, pearson, rmse
from timbrel.tasks.attributes.model import AttributeModel
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.measures import Measure, Measured

CONTRASTS = {
    "arousal": (("angry", "happy"), ("bored", "sad")),
    "valence": (("happy",), ("angry", "sad")),
    "dominance": (("angry",), ("fearful", "sad")),
}
"""The emotions that listeners rate high in each attribute, and those that they rate low."""


def measure(
    bundle: Bundle[AttributeModel], clips: pd.DataFrame, predictions: pd.DataFrame, corpus: CorpusInfo
) -> Measured:
    attribute, scale = bundle.about.target, bundle.model.scale
    # A clip without speech gets the middle of the scale, so that no model gains by not answering.
    answers = predictions[attribute].fillna((scale.lowest + scale.highest) / 2)
    if clips[attribute].count() < 2:
        return _by_emotion(attribute, clips["emotion"], answers)
    truth, own = clips[attribute].dropna(), bundle.about.scale
    answers, notes = answers[truth.index], []
    if own and corpus.scale and list(corpus.scale) != own:
        answers = rescaled(answers, own, corpus.scale)
        notes.append(
            "Its ratings from {:g} to {:g} are mapped to the corpus's {:g} to {:g}.".format(
                *own, *corpus.scale
            )
        )
    elif not (own and corpus.scale) and not bundle.is_of(corpus):
        remedy = "Give the corpus's scale with `--scale LOW HIGH`" if own else "Set `data.scale` and retrain"
        reason = f"Only the correlation is given, since CCC needs the ends of both rating scales. {remedy}."
        return Measured([Measure("Pearson's r", pearson, truth, answers)], [reason])
    statistics = {"CCC": ccc, "Pearson's r": pearson, "RMSE": rmse}
    return Measured([Measure(name, each, truth, answers) for name, each in statistics.items()], notes)


def _by_emotion(attribute: str, emotions: pd.Series, answers: pd.Series) -> Measured:
    def mean(_: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        return ratings.mean(-1)

    present = sorted(set(emotions) - {""})
    if not present:
        return Measured([], [f"The corpus has neither {attribute} ratings nor emotion labels."])
    measures = [
        Measure(f"mean for {emotion}", mean, answers[emotions == emotion], answers[emotions == emotion])
        for emotion in present
    ]
    high, low = ([emotion for emotion in side if emotion in present] for side in CONTRASTS[attribute])
    if high and low:
        rows, name = emotions.isin(high + low), f"AUC, {' and '.join(high)} against {' and '.join(low)}"
        measures.insert(0, Measure(name, auc, emotions[rows].isin(high), answers[rows]))
    return Measured(
        measures, [f"The corpus has no {attribute} ratings, so predictions are shown by emotion."]
    )
