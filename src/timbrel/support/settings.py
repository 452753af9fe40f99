"""The base of every component's settings."""

import difflib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, typed and closed to unknown keys. A field's docstring is its line in the reference."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, use_attribute_docstrings=True
    )

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A validated copy with `values` set, whose keys may be dotted paths such as `noise.copies`."""
        fields = self.model_dump()
        for path, value in values.items():
            *parents, leaf = path.split(".")
            section = fields
            for parent in parents:
                section = section.setdefault(parent, {})
            section[leaf] = value
        return self.model_validate(fields)

    def flat(self) -> dict[str, Any]:
        """Every value by its dotted path."""
        return flatten(self.model_dump(mode="json"))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def reason_for(error: Any) -> str:
    """One of pydantic's validation errors, worded as the end of a sentence."""
    return error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".") + "."


def not_a_setting(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key, known, 1)
    return "is not a setting. " + (
        f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
    )
