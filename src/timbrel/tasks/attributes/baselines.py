"""What the networks must beat: ridge regression and the paper's support vector regression."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from timbrel.tasks.attributes.examples import Examples, scaled
from timbrel.tasks.attributes.settings import PAPER, AttributeSettings
from timbrel.tasks.interface import Dataset

SYSTEMS = ("ridge", "svr")
RIDGE_PENALTIES = np.logspace(-2, 2, 9)  # times the number of features
CLIPS_PER_BLOCK = 2048


def baseline_predictions(
    training: Dataset, test: Dataset, front_end: str, attributes: list[str], systems: Sequence[str] = SYSTEMS
) -> dict[str, pd.DataFrame]:
    """By system, ratings for `test` from all the features, scaled as in the paper.

    Both systems work from the products of clips, which BLAS computes many times faster than libsvm.
    """
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVR

    examples = Examples.of(training, AttributeSettings(front_end=front_end, **PAPER))
    inputs = examples.inputs.astype(np.float32)
    gamma = 1 / (inputs.shape[1] * max(float(inputs.var()), 1e-9))  # scikit-learn's "scale"
    similarity = rbf_kernel(inputs, gamma=gamma)
    fitted = {}
    for attribute in attributes:
        rated = examples.clips[attribute].notna().to_numpy()
        ratings = examples.clips[attribute][rated]
        if "ridge" in systems:
            ridge = RidgeCV(RIDGE_PENALTIES * inputs.shape[1]).fit(inputs[rated], ratings)
            fitted["ridge", attribute] = ridge, rated
        if "svr" in systems:
            svr = SVR(kernel="precomputed", C=10, epsilon=0.01).fit(similarity[rated][:, rated], ratings)
            fitted["svr", attribute] = svr, rated

    blocks = []
    for block in np.array_split(
        scaled(test, [front_end], examples.scaler), 1 + len(test.clips) // CLIPS_PER_BLOCK
    ):
        values = block.astype(np.float32)
        similarity = rbf_kernel(values, inputs, gamma)
        predicted = {
            (system, attribute): model.predict(similarity[:, rated] if system == "svr" else values)
            for (system, attribute), (model, rated) in fitted.items()
        }
        blocks.append(pd.DataFrame(predicted, dtype=float))
    predictions = pd.concat(blocks, ignore_index=True)
    return {system: predictions[system] for system in systems}
