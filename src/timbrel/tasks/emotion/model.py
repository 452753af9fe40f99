"""The emotion model: a scaler, an ensemble of networks, and the temperature that calibrates them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.models.dense import Networks
from timbrel.models.functionals import TrimmedScaler
from timbrel.support.errors import BundleError
from timbrel.tasks.emotion.columns import CONFIDENCE, probability_column
from timbrel.tasks.emotion.settings import TARGET
from timbrel.tasks.network_formats import DESIGN


@dataclass(frozen=True)
class EmotionModel:
    classes: list[str]
    view: View
    scaler: TrimmedScaler
    networks: Networks
    """With an output for each class."""
    temperature: float

    @property
    def views(self) -> list[View]:
        return [self.view]

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """The probability of each class."""
        values = features[self.view].values
        if values.shape[1] != len(self.scaler.columns):
            raise BundleError(
                f"The emotion model reads {len(self.scaler.columns)} features, but {self.view} "
                f"now gives {values.shape[1]}. Restore the front end that it was trained with, or retrain."
            )
        logits = self.networks.predict(self.scaler(values)).mean(0).astype(float) / self.temperature
        return np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        best = {TARGET: np.array(self.classes, object)[scores.argmax(1)], CONFIDENCE: scores.max(1)}
        return best | dict(zip(map(probability_column, self.classes), scores.T, strict=True))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        config = {
            "classes": self.classes,
            "front_end": self.view.front_end,
            "preparation": self.view.preparation,
            "outliers": self.scaler.outliers,
            "design": DESIGN.write(self.networks.design),
            "temperature": self.temperature,
        }
        scaler = {"columns": self.scaler.columns, "mean": self.scaler.mean, "gain": self.scaler.gain}
        return config, self.networks.arrays() | scaler

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        weights = dict(arrays)
        columns, mean, gain = (weights.pop(name) for name in ("columns", "mean", "gain"))
        return cls(
            config["classes"],
            View(config["front_end"], config["preparation"]),
            TrimmedScaler(columns, mean, gain, config["outliers"]),
            Networks.from_arrays(DESIGN.read(config["design"]), weights),
            config["temperature"],
        )
