"""Arrays that record what NumPy does to them, as nodes of an ONNX graph.

Each carries an example that goes through NumPy itself, so that every result has the type and the number of
axes that NumPy gives it. An example's values and lengths never enter the graph.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from timbrel.serving.onnx.graph import Graph

Function = Callable[..., Any]

TRANSLATIONS: dict[Any, Function] = {}
"""Maps a function to its translation, which takes the same arguments and returns a traced array or the name
of a value in the graph."""
REPLACEMENTS: dict[Any, Function] = {}
"""Maps a function to a replacement that is called instead of it. The original is not run on the examples,
which suits a function that takes other functions."""
METHODS = "all any argmax cumsum max mean min ravel sum take var"
OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "invert": np.invert,
    "getitem": operator.getitem,
}


def translates(*functions: Any, table: dict[Any, Function] = TRANSLATIONS) -> Callable[[Function], Function]:
    def register(translation: Function) -> Function:
        table.update(dict.fromkeys(functions, translation))
        return translation

    return register


@dataclass(frozen=True, eq=False)
class Traced:
    graph: Graph
    name: str
    example: Any
    fixed: bool = False
    """Whether its shape is the example's for every recording."""

    @property
    def dtype(self) -> np.dtype:
        return np.asarray(self.example).dtype

    @property
    def ndim(self) -> int:
        return np.ndim(self.example)

    @property
    def shape(self) -> tuple[Any, ...]:
        if self.fixed:
            return self.example.shape
        lengths = self.graph.node("Shape", self.name)
        return tuple(
            Traced(self.graph, self.graph.node("Gather", lengths, self.graph.constant(axis)), length)
            for axis, length in enumerate(self.example.shape)
        )

    @property
    def size(self) -> "Traced":
        return Traced(self.graph, self.graph.node("Size", self.name), self.example.size)

    @property
    def T(self) -> "Traced":
        return Traced(self.graph, self.graph.node("Transpose", self.name), self.example.T)

    def astype(self, dtype: Any) -> "Traced":
        name = self.name if self.dtype == dtype else self.graph.cast(self.name, dtype)
        return Traced(self.graph, name, np.asarray(self.example).astype(dtype))

    def copy(self) -> "Traced":
        return self

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return applied(np.clip, (self, min, max))

    def compress(self, mask: np.ndarray, axis: int) -> Any:
        return applied(np.take, (self, np.flatnonzero(mask), axis))

    def reshape(self, *shape: Any) -> Any:
        return applied(np.reshape, (self, shape))

    def __getattr__(self, name: str) -> Function:
        if name not in METHODS.split():
            raise AttributeError(name)
        return lambda *arguments, **options: applied(getattr(np, name), (self, *arguments), options)

    def __iter__(self) -> Iterator["Traced"]:
        """Iterate over the first axis, whose length must be the same for every recording."""
        return (applied(operator.getitem, (self, row)) for row in range(len(self.example)))

    def __array_function__(self, function: Function, _: Any, arguments: Any, options: Any) -> Any:
        if function in REPLACEMENTS:
            return REPLACEMENTS[function](*arguments, **options)
        return applied(function, arguments, options)

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        return applied(function if method == "__call__" else getattr(function, method), arguments, options)

    def __bool__(self) -> bool:
        raise TypeError("A traced array cannot decide an `if` or a `while`. Use timbrel.support.traceable.")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("This function reads an array's values, so it cannot become part of a graph.")


def applied(function: Any, arguments: Any, options: Any = None, on_examples: Function | None = None) -> Any:
    if function not in TRANSLATIONS:
        raise TypeError(f"{function.__name__} has no translation to ONNX.")
    options = options or {}
    with np.errstate(all="ignore"):
        example = (on_examples or function)(*examples(arguments), **examples(options))
    result, graph = TRANSLATIONS[function](*arguments, **options), graph_of(arguments, options)
    dtype = np.asarray(example).dtype
    name = graph.cast(result, dtype) if isinstance(result, str) else named(graph, result, dtype)
    return Traced(graph, name, example)


def examples(value: Any) -> Any:
    """The same structure, with each traced array's example in its place."""
    if isinstance(value, list | tuple):
        return type(value)(map(examples, value))
    if isinstance(value, dict):
        return {key: examples(each) for key, each in value.items()}
    if isinstance(value, slice):
        return slice(*examples((value.start, value.stop, value.step)))
    return value.example if isinstance(value, Traced) else value


def graph_of(*values: Any) -> Graph:
    def graphs(value: Any) -> Iterator[Graph]:
        if isinstance(value, Traced):
            yield value.graph
        elif isinstance(value, list | tuple | dict):
            for each in value.values() if isinstance(value, dict) else value:
                yield from graphs(each)

    return next(graphs(values))


def named(graph: Graph, value: Any, dtype: Any = None) -> str:
    """The name of a traced array or of a constant, as `dtype` if one is given."""
    if isinstance(value, Traced):
        return (value if dtype is None else value.astype(dtype)).name
    return graph.constant(value, dtype)


def node(kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> str:
    """One ONNX operator on arrays and constants, which are all made `dtype` if one is given."""
    graph = graph_of(inputs)
    return graph.node(kind, *(named(graph, each, dtype) for each in inputs), **attributes)


def _add_operator(name: str, function: Any) -> None:
    # The examples go through Python's own operator, so that a length stays a Python int and promotes no
    # dtype.
    python = getattr(operator, f"__{name}__")
    setattr(Traced, f"__{name}__", lambda *operands: applied(function, operands, None, python))
    setattr(Traced, f"__r{name}__", lambda right, left: applied(function, (left, right), None, python))


for _name, _function in OPERATORS.items():
    _add_operator(_name, _function)
