"""The emotion networks: `tasks.emotion.model`."""

from pydantic import Field

from timbrel.tasks.dense.settings import DenseParams, DenseSettings

TARGET = "emotion"


class EmotionSettings(DenseSettings):
    balance: bool = True
    """Give every class the same weight, so that a rare emotion counts as much as a common one."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The share of each clip's target that is spread over all the classes."""
    temperature: float | None = Field(None, gt=0)
    """The temperature that divides the logits to calibrate the probabilities. With null, it is fitted on
    held-out speakers."""


class EmotionParams(DenseParams[EmotionSettings]):
    pass
