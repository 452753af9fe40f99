"""What the networks must beat: ridge regression and the paper's support vector regression."""

from collections.abc import Callable, Sequence

import numpy as np

from timbrel.features.view import View
from timbrel.tasks.attributes.labels import ratings_of
from timbrel.tasks.attributes.settings import PAPER, AttributeSettings
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.baselines import RIDGE_PENALTIES
from timbrel.tasks.dense.examples import Examples, scaled

Regressor = Callable[[np.ndarray], np.ndarray]

CLIPS_PER_BLOCK = 2048


def _ridge(inputs: np.ndarray, ratings: np.ndarray) -> Regressor:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(RIDGE_PENALTIES * inputs.shape[1]).fit(inputs, ratings).predict


def _svr(inputs: np.ndarray, ratings: np.ndarray) -> Regressor:
    """Support vector regression. The RBF kernel is precomputed, since BLAS is much faster than libsvm."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVR

    gamma = 1 / (inputs.shape[1] * max(float(inputs.var()), 1e-9))  # scikit-learn's "scale"
    svr = SVR(kernel="precomputed", C=10, epsilon=0.01).fit(rbf_kernel(inputs, gamma=gamma), ratings)
    return lambda values: svr.predict(rbf_kernel(values, inputs, gamma))


SYSTEMS = {"ridge": _ridge, "svr": _svr}


def baseline_predictions(
    training: Dataset, test: Dataset, view: View, attribute: str, systems: Sequence[str] = tuple(SYSTEMS)
) -> dict[str, np.ndarray]:
    """Each system's predicted ratings for `test`. The systems read all features, scaled as in the paper."""
    rated = training.where(training.clips[attribute].notna())
    examples = Examples.of(
        rated,
        AttributeSettings(**PAPER | {"front_end": view.front_end, "preparation": view.preparation}),
        ratings_of,
    )
    inputs, ratings = examples.inputs.astype(np.float32), examples.clips[attribute].to_numpy()
    blocks = np.array_split(scaled(test, [view], examples.scaler), 1 + len(test.clips) // CLIPS_PER_BLOCK)
    regressors = {system: SYSTEMS[system](inputs, ratings) for system in systems}
    return {
        system: np.concatenate([regressor(block.astype(np.float32)) for block in blocks])
        for system, regressor in regressors.items()
    }
