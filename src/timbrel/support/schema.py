"""Stored formats, written out on purpose: the name of each value on disk, and how it is written.

Stored files hold no names of classes or fields. To rename a field, add an entry to `renamed`; the files stay
as they are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

if TYPE_CHECKING:
    import numpy as np

Value = TypeVar("Value")
Arrays = dict[str, "np.ndarray"]


class Format(Protocol):
    def write(self, value: Any, arrays: Arrays, path: str) -> Any:
        """The JSON for `value`. Its arrays go into `arrays`, under keys that start with `path`."""

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any: ...


class _Plain:
    def write(self, value: Any, arrays: Arrays, path: str) -> Any:
        return value

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any:
        return stored


class _Array:
    def write(self, value: Any, arrays: Arrays, path: str) -> Any:
        arrays[path] = value
        return path

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any:
        return arrays[stored]


JSON, ARRAY = _Plain(), _Array()


@dataclass(frozen=True)
class ListOf:
    item: Format

    def write(self, value: Any, arrays: Arrays, path: str) -> Any:
        return [self.item.write(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any:
        return [self.item.read(item, arrays) for item in stored]


class TupleOf(ListOf):
    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any:
        return tuple(super().read(stored, arrays))


@dataclass(frozen=True)
class DictOf:
    item: Format

    def write(self, value: Any, arrays: Arrays, path: str) -> Any:
        return {name: self.item.write(item, arrays, f"{path}.{name}") for name, item in value.items()}

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"]) -> Any:
        return {name: self.item.read(item, arrays) for name, item in stored.items()}


@dataclass(frozen=True)
class Record(Generic[Value]):
    """The stored format of a dataclass. None is stored as null."""

    kind: type[Value]
    stored: Mapping[str, Format]
    """Each value's format, by its name on disk. A value that an older file lacks takes its default."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """From a name on disk to its field, where the two differ."""

    def __post_init__(self) -> None:
        named, held = set(map(self._field, self.stored)), {each.name for each in fields(self.kind)}  # type: ignore[arg-type]
        if named != held:
            raise TypeError(f"{self.kind.__name__} and its stored format differ in {sorted(named ^ held)}.")

    def write(self, value: Value | None, arrays: Arrays | None = None, path: str = "") -> Any:
        if value is None:
            return None
        arrays = {} if arrays is None else arrays
        return {
            name: part.write(getattr(value, self._field(name)), arrays, f"{path}.{name}")
            for name, part in self.stored.items()
        }

    def read(self, stored: Any, arrays: Mapping[str, "np.ndarray"] | None = None) -> Value:
        if stored is None:
            return None  # type: ignore[return-value]
        parts = ((name, part) for name, part in self.stored.items() if name in stored)
        return self.kind(**{self._field(name): part.read(stored[name], arrays or {}) for name, part in parts})

    def _field(self, name: str) -> str:
        return self.renamed.get(name, name)


def plain(names: str) -> dict[str, Format]:
    """The formats of values that JSON stores unchanged. `names` is separated by spaces."""
    return dict.fromkeys(names.split(), JSON)
