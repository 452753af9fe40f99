"""A task's section of `params.yaml`, as far as all tasks share it."""

from abc import abstractmethod
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from timbrel.corpus.settings import DataSettings
from timbrel.support.settings import Settings, not_a_setting, reason_for


class ModelSettings(Settings):
    @abstractmethod
    def views(self) -> list[str]:
        """The feature views that training with these settings reads."""

    def noise_folders(self) -> list[str]:
        """Folders of recordings, outside the corpus, that training mixes in."""
        return []

    def without_folders(self) -> Self:
        """For a machine that has none of them."""
        return self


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


Model = TypeVar("Model", bound=ModelSettings)
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class GateSettings(Settings):
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """How sure the paired bootstrap must be that the challenger is better."""
    margin: float = Field(0.05, ge=0)
    """How far one emotion may fall, beyond its noise: in accuracy, or RMSE over the ratings' deviation."""
    floor: float | None = Field(None, ge=-1, le=1)
    """The lowest test CCC or accuracy (from 0 to 1) that may be promoted."""


class TaskParams(Settings, Generic[Model]):
    corpus: str = Field(min_length=1)
    """The corpus folder."""
    name: Name | None = None
    """The corpus's name in the registry and in `splits/`. By default it comes from the folder's path."""
    data: DataSettings = DataSettings()
    model: Model = Field({})  # type: ignore[assignment]
    search: SearchSettings = SearchSettings()
    gate: GateSettings = GateSettings()

    def start(self) -> Model:
        """The settings of the first trial."""
        return self.model

    def space(self) -> dict[str, Dimension]:
        return self.search.space

    def views(self) -> list[str]:
        """Every feature view that some trial may read."""
        variants = [self.start()]
        for path, dimension in self.space().items() if self.search.trials > 1 else ():
            # One variant for each distinct set of views keeps the product of the dimensions small.
            changed = (variant.changed({path: value}) for variant in variants for value in _ends(dimension))
            variants = list({tuple(model.views()): model for model in [*variants, *changed]}.values())
        return sorted({view for variant in variants for view in variant.views()})

    @model_validator(mode="after")
    def _space_fits_the_model(self) -> Self:
        for path, dimension in self.search.space.items():
            if path not in self.model.flat():
                raise ValueError(f"search.space.{path} {not_a_setting(path, list(self.model.flat()))}")
            for value in _ends(dimension):
                try:
                    self.model.changed({path: value})
                except ValidationError as error:
                    reason = reason_for(error.errors()[0])
                    raise ValueError(f"search.space.{path} includes {value!r}: {reason}") from None
        return self


def _ends(dimension: Dimension) -> list[Any]:
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
