"""What the pipeline asks of either task's `model` and `search` sections, without importing a model."""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from timbrel.settings import Settings


class ModelSettings(Settings):
    @abstractmethod
    def views(self) -> list[str]:
        """The feature views that training with these settings reads."""

    def noise_folders(self) -> list[str]:
        """Folders of recordings, outside the corpus, that training mixes in."""
        return []


class Range(Settings):
    """Drawn as whole numbers for a setting that takes whole numbers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range must start above 0, not at {self.low}")
        return self


Choices = Annotated[list[Any], Field(min_length=1)]
Dimension = Annotated[
    Annotated[Choices, Tag("choices")] | Annotated[Range, Tag("range")],
    Discriminator(lambda value: "range" if isinstance(value, dict | Range) else "choices"),
]


class SearchSettings(Settings):
    trials: int = Field(8, ge=0)
    """How many settings to try. The first is `model` as written; 0 trains that without a search."""
    random_trials: int = Field(4, ge=1)
    """Trials drawn at random before TPE and pruning take over."""
    prune: bool = True
    """Stop a trial whose dev score is below the median of earlier trials at the same step."""
    space: dict[str, Dimension] = Field(default_factory=dict)
    """For each `model` setting to vary, a list of choices or `{low, high, log}`."""
