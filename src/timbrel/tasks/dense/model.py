"""What every dense model is made of: a view, a scaler and an ensemble of networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.models.dense import Networks
from timbrel.models.functionals import TrimmedScaler
from timbrel.support.errors import BundleError
from timbrel.support.files import hash_bytes, hash_json
from timbrel.tasks.network_formats import DESIGN

# Each attribute of a joint network is loaded from its own bundle. These caches let those models share one
# copy of the weights and one forward pass.
_restored = WeakValueDictionary[str, Networks]()
_outputs = WeakKeyDictionary[FeatureSet, WeakKeyDictionary[Networks, np.ndarray]]()


@dataclass(frozen=True)
class DenseModel:
    view: View
    scaler: TrimmedScaler
    networks: Networks

    @property
    def views(self) -> list[View]:
        return [self.view]

    def outputs(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """`[clips, outputs]`, averaged over the networks."""
        values = features[self.view].values
        if values.shape[1] != len(self.scaler.columns):
            raise BundleError(
                f"The model reads {len(self.scaler.columns)} features, but {self.view} now gives "
                f"{values.shape[1]}. Restore the front end that it was trained with, or retrain."
            )
        known = _outputs.setdefault(features[self.view], WeakKeyDictionary())
        if self.networks not in known:
            known[self.networks] = self.networks.predict(self.scaler(values)).mean(0)
        return known[self.networks]

    def state_with(self, **own: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        config = {
            "front_end": self.view.front_end,
            "preparation": self.view.preparation,
            "outliers": self.scaler.outliers,
            "design": DESIGN.write(self.networks.design),
        }
        scaler = {"columns": self.scaler.columns, "mean": self.scaler.mean, "gain": self.scaler.gain}
        return config | own, self.networks.arrays() | scaler


def restored_parts(
    config: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> tuple[View, TrimmedScaler, Networks]:
    weights = dict(arrays)
    columns, mean, gain = (weights.pop(name) for name in ("columns", "mean", "gain"))
    contents = {name: hash_bytes(np.ascontiguousarray(array).data) for name, array in arrays.items()}
    key = hash_json([config["design"], config["outliers"], contents])
    networks = _restored.get(key) or Networks.from_arrays(DESIGN.read(config["design"]), weights)
    _restored[key] = networks
    return (
        View(config["front_end"], config.get("preparation", "none")),  # format 1 prepared nothing
        TrimmedScaler(columns, mean, gain, config["outliers"]),
        networks,
    )
