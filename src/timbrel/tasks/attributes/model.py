"""One attribute's model: a scaler, an ensemble of networks, and the way back to the corpus's scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.models.dense import Networks
from timbrel.models.functionals import TrimmedScaler
from timbrel.support.errors import BundleError
from timbrel.support.schema import Record, plain
from timbrel.tasks.network_formats import DESIGN


@dataclass(frozen=True)
class RatingScale:
    """From a network's output to a rating, within those seen in training."""

    slope: float
    offset: float
    lowest: float
    highest: float

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return (self.offset + self.slope * outputs.astype(float)).clip(self.lowest, self.highest)


STORED_SCALE = Record(RatingScale, plain("slope offset lowest highest"))


@dataclass(frozen=True)
class AttributeModel:
    attribute: str
    view: View
    scaler: TrimmedScaler
    networks: Networks
    """With one output each."""
    scale: RatingScale

    @property
    def views(self) -> list[View]:
        return [self.view]

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        values = features[self.view].values
        if values.shape[1] != len(self.scaler.columns):
            raise BundleError(
                f"The {self.attribute} model reads {len(self.scaler.columns)} features, but {self.view} "
                f"now gives {values.shape[1]}. Restore the front end that it was trained with, or retrain."
            )
        return self.scale(self.networks.predict(self.scaler(values)).mean(0))

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {self.attribute: scores[:, 0]}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        config = {
            "attribute": self.attribute,
            "front_end": self.view.front_end,
            "preparation": self.view.preparation,
            "outliers": self.scaler.outliers,
            "design": DESIGN.write(self.networks.design),
            "scale": STORED_SCALE.write(self.scale),
        }
        scaler = {"columns": self.scaler.columns, "mean": self.scaler.mean, "gain": self.scaler.gain}
        return config, self.networks.arrays() | scaler

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        weights = dict(arrays)
        columns, mean, gain = (weights.pop(name) for name in ("columns", "mean", "gain"))
        return cls(
            config["attribute"],
            View(config["front_end"], config.get("preparation", "none")),  # format 1 prepared nothing
            TrimmedScaler(columns, mean, gain, config["outliers"]),
            Networks.from_arrays(DESIGN.read(config["design"]), weights),
            STORED_SCALE.read(config["scale"]),
        )
