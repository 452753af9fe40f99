"""The features, the networks and their training."""

from dataclasses import replace
from typing import Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from timbrel.features.catalogue import require_output
from timbrel.features.view import View
from timbrel.tasks.settings import Dimension, ModelSettings, TaskParams

SPEEDS = (0.9, 1.1)


class DenseSettings(ModelSettings):
    front_end: str = "acoustic"
    """The features that the networks read. Set it through the task's `features`."""
    outliers: Literal["zero", "clip"] = "clip"
    """How outliers among the standardised features are treated. `clip` limits them to 3 standard deviations.
    `zero` sets those beyond 10 to zero, as in the paper."""
    features_per_clip: float | None = Field(8.0, gt=0)
    """Feature selection keeps this many features per training clip, and at least 512, choosing those most
    relevant to the labels. With null, all features are kept."""
    speed_perturbation: bool = False
    """Also train on each clip at 0.9 and 1.1 times its speed. It triples the work."""

    depth: int = Field(2, ge=1, le=64)
    """The number of hidden layers."""
    width: int = Field(256, ge=1, le=8192)
    """The number of units in each hidden layer."""
    activation: Literal["relu", "elu", "gelu"] = "elu"
    """The hidden layers' activation."""
    normalisation: Literal["batch", "layer", "none"] = "batch"
    """The normalisation of each layer's input."""
    batch_norm_momentum: float = Field(0.1, gt=0, le=1)
    """The weight of the latest batch in batch norm's running statistics."""
    residual: bool = False
    """Add a residual connection around every two hidden layers, with full pre-activation."""

    input_dropout: float = Field(0.7, ge=0, le=0.95)
    """The share of the features dropped in training."""
    dropout: float = Field(0.5, ge=0, le=0.95)
    """The share of the hidden units dropped in training."""
    max_norm: float | None = Field(4.0, gt=0)
    """The limit on the length of each unit's incoming weights; null for none."""
    learning_rate: float = Field(3e-3, gt=0, le=1)
    """Adam's learning rate for the first half of the epochs, after which it falls linearly to zero."""
    batch_size: int | None = Field(None, ge=2)
    """The most clips in a batch. With null it is a sixteenth of the training clips, but at least 64 and at
    most 256."""
    epochs: int = Field(40, ge=1)
    """The number of training epochs. Augmented copies do not lengthen an epoch: its examples are drawn at
    random from the clips and their copies."""
    stop_epoch: int | None = Field(None, ge=1)
    """Stop after this epoch, without shortening the learning-rate schedule. The search sets it when later
    epochs scored worse on dev."""
    seeds: int = Field(4, ge=1, le=64)
    """The number of networks in the ensemble. Each has its own random seed, and their predictions are
    averaged. A search trial trains only one."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of matrix products in training. `auto` chooses bfloat16 only on hardware where it is
    faster."""

    patience: int = Field(20, ge=1)
    """A trial ends after this many epochs in which no score improved on dev."""
    search_folds: int = Field(3, ge=1, le=20)
    """The number of speaker folds on which a trial is cross-validated when train and dev hold fewer than
    3,000 clips. With 1, or with more clips, a trial is scored on the dev split."""

    @property
    def view(self) -> View:
        return View(self.front_end, self.preparation)

    def views(self) -> list[View]:
        return [self.view]

    def training_views(self) -> list[View]:
        speeds = SPEEDS if self.speed_perturbation else ()
        return [*super().training_views(), *(replace(self.view, speed=speed) for speed in speeds)]


Dense = TypeVar("Dense", bound=DenseSettings)


class DenseParams(TaskParams[Dense]):
    features: list[str] = Field(["acoustic"], min_length=1)
    """The front ends. Given several, the search chooses among them."""

    def start(self) -> Dense:
        return self.model.changed({"front_end": self.features[0]})

    def front_ends(self) -> list[str]:
        return self.features

    def space(self) -> dict[str, Dimension]:
        return super().space() | ({"front_end": self.features} if len(self.features) > 1 else {})

    @field_validator("features")
    @classmethod
    def _one_vector_each(cls, features: list[str]) -> list[str]:
        for name in features:
            require_output(name, "vector")
        return features

    @model_validator(mode="after")
    def _front_end_comes_from_features(self) -> Self:
        if "front_end" in self.model.model_fields_set | set(self.search.space):
            raise ValueError("front ends are set by `features`, not by `front_end`")
        return self
