"""`params.yaml`, read and checked once, before any work starts."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, ValidationError, create_model, model_validator

from timbrel.features.own_code import allow_code
from timbrel.support.device import Choice, choose
from timbrel.support.errors import SettingsError
from timbrel.support.settings import Settings, not_a_setting, reason_for
from timbrel.support.yaml_files import read_yaml
from timbrel.tasks.catalogue import TASKS
from timbrel.tasks.contract import Task
from timbrel.tasks.settings import Name, Range


class Tasks(Settings):
    """The `tasks` section. `schema` adds an optional field to it for each task."""

    @model_validator(mode="after")
    def _some_task(self) -> Self:
        if not any(section for _, section in self):
            raise ValueError(f"keep at least one task, {' or '.join(type(self).model_fields)}")
        return self


class Params(Settings):
    project: Name = "timbrel"
    """The first part of every experiment's and registered model's name."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The random seed for new split assignments, the search and training."""
    device: Choice = "auto"
    """Where training and speech encoders run. `auto` uses a working GPU. `TIMBREL_DEVICE` overrides it."""
    tasks: Tasks


def schema() -> type[Params]:
    """`Params` with every task's section."""
    return _schema(tuple(TASKS.values()))


@cache
def _schema(tasks: tuple[Task[Any, Any], ...]) -> type[Params]:
    sections: dict[str, Any] = {task.name: (task.params | None, None) for task in tasks}
    return create_model(
        "Params", __base__=Params, tasks=(create_model("Tasks", __base__=Tasks, **sections), ...)
    )


def read_params(path: Path) -> Params:
    try:
        params = schema().model_validate(read_yaml(path) or {})
    except ValidationError as error:
        raise SettingsError(f"{path.name}: " + "\n".join(map(_explain, error.errors()))) from None
    allow_code((name for _, task in params.tasks if task for name in task.front_ends()), path.parent)
    choose(params.device)
    return params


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
        section = dict(sections(schema())).get(re.sub(r"\.\d+", "", path).removesuffix(key), Range)
        return f"{path} {not_a_setting(key, list(section.model_fields))}"
    if error["type"] == "missing":
        return f"{path} is missing."
    found = "empty" if error["input"] is None else repr(error["input"])
    if error["type"] in ("model_type", "dict_type"):
        return (
            f"{path} is {found}: it should be a section of `key: value` lines, with a space after each "
            "colon. Write {} for a section with no settings."
        )
    if error["type"] == "string_pattern_mismatch":
        return (
            f"{path} is {found}: a name starts with a letter or a digit, and holds only "
            "A to Z, a to z, digits, dots, hyphens and underscores."
        )
    if isinstance(error["input"], dict):
        return f"{path}: {reason_for(error)}"
    return f"{path} is {found}: {reason_for(error)}"
