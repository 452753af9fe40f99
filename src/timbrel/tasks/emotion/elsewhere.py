"""An emotion model on a corpus whose classes need not be its own."""

import pandas as pd

from timbrel.corpus.manifest import some
from timbrel.metrics.scores import accuracy, uar
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.emotion.columns import probability_column
from timbrel.tasks.emotion.model import EmotionModel
from timbrel.tasks.measures import Measure, Measured


def measure(bundle: Bundle[EmotionModel], clips: pd.DataFrame, predictions: pd.DataFrame) -> Measured:
    """Scores on the classes that the model and the corpus share. The model chooses among those alone."""
    truth, known = clips["emotion"].replace(bundle.about.merged), bundle.model.classes
    present = sorted(set(truth) - {""})
    shared = [emotion for emotion in known if emotion in present]
    if not present:
        return Measured([], ["The corpus has no emotion labels."])
    if len(shared) < 2:
        reason = (
            f"It knows {some(known)}, and the corpus has {some(present)}. Two shared classes are needed. "
            "Map a label of the corpus to a class of the model, as in `--merge excited=happy`."
        )
        return Measured([], [reason])
    notes = []
    if unknown := sorted(set(present) - set(shared)):
        notes.append(
            f"{truth.isin(unknown).sum()} clips are left out, since it does not know {some(unknown)}."
        )
    if len(shared) < len(known):
        notes.append(f"It chooses among the {len(shared)} shared classes: {', '.join(shared)}.")
    truth = truth[truth.isin(shared)]
    probabilities = predictions.loc[truth.index, list(map(probability_column, shared))].set_axis(
        shared, axis=1
    )
    answers = probabilities.dropna().idxmax(axis=1).reindex(truth.index, fill_value="")
    return Measured(
        [Measure("UAR", uar, truth, answers), Measure("accuracy", accuracy, truth, answers)], notes
    )
