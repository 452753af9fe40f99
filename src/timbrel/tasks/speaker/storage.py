"""Nested dataclasses as JSON and arrays. Type hints say what to rebuild, so a file never names any code."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import torch


def pack(value: Any, arrays: dict[str, np.ndarray], path: str) -> Any:
    """The JSON for `value`, in which each array is its key in `arrays`."""
    if isinstance(value, torch.Tensor | np.ndarray):
        arrays[path] = value.numpy(force=True) if isinstance(value, torch.Tensor) else value
        return path
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {name: pack(item, arrays, f"{path}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [pack(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]
    return value


def unpack(kind: Any, stored: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if stored is None:
        return None
    if get_origin(kind) is UnionType:  # only ever `X | None`
        kind = get_args(kind)[0]
    if kind is np.ndarray:
        return arrays[stored]
    if kind is torch.Tensor:
        return torch.tensor(arrays[stored])
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: unpack(hints[name], item, arrays) for name, item in stored.items()})
    if get_origin(kind) is dict:
        return {name: unpack(get_args(kind)[1], item, arrays) for name, item in stored.items()}
    if get_origin(kind) is list:
        return [unpack(get_args(kind)[0], item, arrays) for item in stored]
    return stored
