"""Clips with their features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import Condition, View


@dataclass(frozen=True)
class Dataset:
    clips: pd.DataFrame
    """Manifest rows."""
    feature_sets: Mapping[View, FeatureSet]
    """A set may hold more clips than `clips`, in any order. A set under a condition may lack some clips."""

    def features(self, view: View) -> FeatureSet:
        """A view's features in the order of `clips`, joined by id."""
        return self.feature_sets[view].take(self.clips["id"])

    def where(self, mask: Any) -> Self:
        return replace(self, clips=self.clips[mask].reset_index(drop=True))

    def in_id_order(self) -> Self:
        return replace(self, clips=self.clips.sort_values("id", ignore_index=True))

    def has(self, view: View) -> pd.Series:
        """Which of `clips` have features in this view."""
        return self.clips["id"].isin(self.feature_sets[view].ids if view in self.feature_sets else [])

    def conditions(self, purpose: str) -> list[Condition]:
        found = (view.condition for view in self.feature_sets)
        return list(dict.fromkeys(each for each in found if each and each.purpose == purpose))

    def under(self, condition: Condition) -> Self:
        """The clips that have this condition, with its features in place of those as recorded."""
        views = [view for view in self.feature_sets if view.condition == condition]
        sets = {view.under(None): self.feature_sets[view] for view in views}
        return replace(self.where(self.has(views[0])), feature_sets=sets)


def speaker_folds(clips: pd.DataFrame, count: int) -> list[np.ndarray]:
    """A mask for each fold. The sorted speakers are assigned to the folds in turn.

    Clips without a speaker are grouped by their recording instead.
    """
    groups, names = pd.factorize(speaker_groups(clips), sort=True)
    return [groups % count == fold for fold in range(min(count, len(names)))]


def speaker_groups(clips: pd.DataFrame) -> pd.Series:
    return clips["speaker"].where(clips["speaker"] != "", clips["content"])
