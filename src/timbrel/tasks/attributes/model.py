"""One attribute's model: a scaler, an ensemble of networks, and a map to the corpus's rating scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.support.schema import Record, plain
from timbrel.tasks.dense.model import DenseModel, restored_parts


@dataclass(frozen=True)
class RatingScale:
    """Maps a network's output linearly to a rating, clipped to the range seen in training."""

    slope: float
    offset: float
    lowest: float
    highest: float

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return (self.offset + self.slope * outputs.astype(float)).clip(self.lowest, self.highest)


STORED_SCALE = Record(RatingScale, plain("slope offset lowest highest"))


@dataclass(frozen=True)
class AttributeModel(DenseModel):
    attribute: str
    scale: RatingScale
    output: int = 0
    """Which of the networks' outputs is this attribute's."""

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        return self.scale(self.outputs(features)[:, self.output : self.output + 1])

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {self.attribute: scores[:, 0]}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.state_with(
            attribute=self.attribute, scale=STORED_SCALE.write(self.scale), output=self.output
        )

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        scale, output = STORED_SCALE.read(config["scale"]), config.get("output", 0)  # format 1 has one output
        return cls(*restored_parts(config, arrays), config["attribute"], scale, output)
