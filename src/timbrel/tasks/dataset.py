"""Clips with their features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from timbrel.features.feature_set import FeatureSet


@dataclass(frozen=True)
class Dataset:
    clips: pd.DataFrame
    """Manifest rows."""
    feature_sets: Mapping[str, FeatureSet]
    """By view. A set may hold more clips than `clips`, in any order."""
    noise: Mapping[str, FeatureSet] = field(default_factory=dict)
    """By view, the recordings in the settings' noise folders."""

    def features(self, view: str) -> FeatureSet:
        """A view's features in the order of `clips`, joined by id."""
        return self.feature_sets[view].take(self.clips["id"])

    def where(self, mask: Any) -> Self:
        return type(self)(self.clips[mask].reset_index(drop=True), self.feature_sets, self.noise)
