"""The attribute networks: `tasks.attributes.model`."""

from typing import Any

from pydantic import Field

from timbrel.tasks.dense.settings import DenseParams, DenseSettings

PAPER_FRONT_END = "is13"

PAPER: dict[str, Any] = {
    "preparation": "none",
    "copies": 0,
    "noise": {"copies": 0},
    "outliers": "zero",
    "features_per_clip": None,
    "speed_perturbation": False,
    "joint": False,
    "emotion_weight": 0,
    "category_weight": 0,
    "depth": 2,
    "width": 256,
    "activation": "elu",
    "normalisation": "batch",
    "residual": False,
    "input_dropout": 0.2,
    "dropout": 0.5,
    "max_norm": 4,
    "learning_rate": 1e-3,
    "batch_size": 256,
    "epochs": 200,
    "seeds": 4,
    "calibrate": False,
}
"""The recipe of Abdelwahab and Busso (2018), whatever the defaults below become."""


class AttributeSettings(DenseSettings):
    joint: bool = True
    """Train one network for all the attributes, instead of one network for each."""
    emotion_weight: float = Field(1.5, ge=0)
    """The loss weight of auxiliary outputs that learn the emotion labels, where the corpus has them."""
    category_weight: float = Field(0.5, ge=0)
    """The loss weight of clips that have an emotion label but no rating. The target for such a clip is the
    mean rating of the rated clips with that emotion."""
    calibrate: bool = True
    """Rescale the outputs so that predictions for the training clips have the mean and standard deviation of
    their ratings."""
    stretch: float = Field(1.0, gt=0, le=4)
    """The factor by which predictions are spread about the mean rating. The search sets it, because
    predictions for unseen speakers vary less than their ratings do."""
    evaluation_folds: int | None = Field(None, ge=2, le=100)
    """Also cross-validate the chosen settings over this many speaker folds of train and dev, and report the
    scores."""


class AttributeParams(DenseParams[AttributeSettings]):
    features: list[str] = Field(["acoustic", "is13"], min_length=1)
    """The front ends. Given several, the search chooses among them for each attribute."""
