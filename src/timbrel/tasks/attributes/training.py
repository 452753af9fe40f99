"""The final fit, and the same fit repeated over speaker folds."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from timbrel.support.progress import track
from timbrel.tasks.attributes.fitting import Fit
from timbrel.tasks.attributes.labels import rated_attributes, ratings_of
from timbrel.tasks.attributes.model import AttributeModel
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.contract import Model
from timbrel.tasks.dataset import Dataset, speaker_folds
from timbrel.tasks.dense.examples import Examples
from timbrel.tasks.results import Callback


def train(
    development: Dataset, settings: Mapping[str, AttributeSettings], seed: int, callback: Callback
) -> dict[str, AttributeModel]:
    """Each attribute's model. Attributes whose settings differ at most in `stretch` train in one stack."""
    stacks = defaultdict[AttributeSettings, list[str]](list)
    for attribute, chosen in settings.items():
        stacks[chosen.changed({"stretch": 1})].append(attribute)
    models: dict[str, AttributeModel] = {}
    examples: dict[object, Examples] = {}
    for shared, attributes in stacks.items():
        if (key := Examples.key(shared)) not in examples:
            examples.clear()  # before the next are made, so that only one set is ever in memory
            examples[key] = Examples.of(development, shared, ratings_of)
        fit = Fit(
            examples[key], rated_attributes(development.clips) if shared.joint else attributes, shared, seed
        )
        for point in track(fit, ", ".join(attributes), shared.stop_epoch or shared.epochs, "epoch"):
            losses = dict(zip(fit.attributes, point.losses.mean(1), strict=True))
            callback(point.epoch, {f"train_loss_{name}": float(losses[name]) for name in attributes})
        models |= {name: fit.model(name, settings[name].stretch) for name in attributes}
        del fit
    return {attribute: models[attribute] for attribute in settings}


def predict(models: Mapping[str, Model], dataset: Dataset) -> pd.DataFrame:
    features = {view: dataset.features(view) for model in models.values() for view in model.views}
    return pd.DataFrame({attribute: model.scores(features)[:, 0] for attribute, model in models.items()})


def cross_validate(
    dataset: Dataset, folds: int, fit: Callable[[Dataset], Mapping[str, Model]]
) -> pd.DataFrame:
    """Each clip's ratings as predicted by models that `fit` made without that clip's speaker."""
    parts = [
        predict(fit(dataset.where(~mask)), dataset.where(mask)).set_index(np.flatnonzero(mask))
        for mask in track(speaker_folds(dataset.clips, folds), "cross-validation", unit="fold")
    ]
    return pd.concat(parts).sort_index()
