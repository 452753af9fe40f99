"""The emotion model: a scaler, an ensemble of networks, and the temperature that calibrates them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.tasks.dense.model import DenseModel, restored_parts
from timbrel.tasks.emotion.columns import CONFIDENCE, probability_column
from timbrel.tasks.emotion.settings import TARGET


@dataclass(frozen=True)
class EmotionModel(DenseModel):
    classes: list[str]
    """In the order of the networks' outputs."""
    temperature: float

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """The probability of each class."""
        logits = self.outputs(features).astype(float) / self.temperature
        return np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        best = {TARGET: np.array(self.classes, object)[scores.argmax(1)], CONFIDENCE: scores.max(1)}
        return best | dict(zip(map(probability_column, self.classes), scores.T, strict=True))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.state_with(classes=self.classes, temperature=self.temperature)

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*restored_parts(config, arrays), config["classes"], config["temperature"])
