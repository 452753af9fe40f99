"""`params.yaml`, read and checked once, before any work starts."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Generic, Self, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from timbrel.corpus.settings import DataSettings
from timbrel.errors import SettingsError
from timbrel.settings import Settings
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.settings import Dimension, ModelSettings, Range, SearchSettings
from timbrel.tasks.speaker.settings import SpeakerSettings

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
                raise ValueError(f"search.space.{path} {_unknown(path, list(self.model.flat()))}")
            for value in _ends(dimension):
                try:
                    self.model.changed({path: value})
                except ValidationError as error:
                    reason = _reason(error.errors()[0])
                    raise ValueError(f"search.space.{path} includes {value!r}: {reason}") from None
        return self


class AttributeParams(TaskParams[AttributeSettings]):
    features: list[str] = Field(["is13"], min_length=1)
    """The front ends. Given several, the search chooses among them for each attribute."""

    def start(self) -> AttributeSettings:
        return self.model.changed({"front_end": self.features[0]})

    def space(self) -> dict[str, Dimension]:
        return self.search.space | ({"front_end": self.features} if len(self.features) > 1 else {})

    @model_validator(mode="after")
    def _front_end_comes_from_features(self) -> Self:
        if "front_end" in self.model.model_fields_set | set(self.search.space):
            raise ValueError("front ends are set by `features`, not by `front_end`")
        return self


class Tasks(Settings):
    attributes: AttributeParams | None = None
    speaker: TaskParams[SpeakerSettings] | None = None

    @model_validator(mode="after")
    def _some_task(self) -> Self:
        if not (self.attributes or self.speaker):
            raise ValueError("keep at least one task, attributes or speaker")
        return self


class Params(Settings):
    project: Name = "timbrel"
    """The first part of every experiment's and registered model's name."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds new split assignments, the search and training."""
    tasks: Tasks


def read_params(path: Path) -> Params:
    try:
        # ruamel reads YAML 1.2, as DVC does.
        return Params.model_validate(YAML(typ="safe", pure=True).load(path) or {})
    except YAMLError as error:
        raise SettingsError(f"{path.name} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise SettingsError(f"{path.name}: " + "\n".join(map(_explain, error.errors()))) from None


def sections(settings: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """Each section of `settings`, itself included, with the prefix of its keys."""
    yield prefix, settings
    for name, field in settings.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from sections(kind, f"{prefix}{name}.")


def _explain(error: Any) -> str:
    path = ".".join(map(str, error["loc"])) or "the file"
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        section = dict(sections(Params)).get(path.removesuffix(key), Range)
        return f"{path} {_unknown(key, list(section.model_fields))}"
    if error["type"] == "missing":
        return f"{path} is missing."
    if isinstance(error["input"], dict):
        return f"{path}: {_reason(error)}"
    return f"{path} is {error['input']!r}: {_reason(error)}"


def _reason(error: Any) -> str:
    return error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".") + "."


def _unknown(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key, known, 1)
    return "is not a setting. " + (
        f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
    )


def _ends(dimension: Dimension) -> list[Any]:
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
