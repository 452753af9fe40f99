"""ONNX translations of the NumPy functions that the training code uses."""

import operator
from functools import partial
from typing import Any

import numpy as np

from timbrel.serving.onnx.tracing import TRANSLATIONS, Traced, examples, graph_of, named, node, translates
from timbrel.support.traceable import arange

END = np.iinfo(np.int64).max
ELEMENTWISE = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.remainder: "Mod",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.cos: "Cos",
    np.sin: "Sin",
    np.rint: "Round",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal",
}


def _elementwise(function: np.ufunc, kind: str, *operands: Any) -> str:
    return node(kind, *operands, dtype=_common_type(*operands, 1.0 if function is np.divide else False))


def _common_type(*operands: Any) -> np.dtype:
    return np.result_type(*examples(operands))


TRANSLATIONS |= {function: partial(_elementwise, function, kind) for function, kind in ELEMENTWISE.items()}
TRANSLATIONS |= {
    np.not_equal: lambda left, right: ~np.equal(left, right),
    np.floor_divide: lambda left, right: node("Div", left - left % right, right, dtype=np.int64),
    np.square: lambda values: values * values,
    np.round: np.rint,
    np.log2: lambda values: np.log(values) / float(np.log(2)),
    np.log10: lambda values: np.log(values) / float(np.log(10)),
    np.log1p: lambda values: np.log(values.astype(float) + 1),
    np.outer: lambda left, right: left[:, None] * right[None],
    np.ptp: lambda values: values.max() - values.min(),
    np.var: lambda values: np.square(values - values.mean()).mean(),
    np.any: lambda values, axis=None: values.sum(axis) > 0,
    np.all: lambda values, axis=None: ~(~values).any(axis),
    np.count_nonzero: lambda values, axis=None: values.astype(bool).sum(axis),
    np.linalg.norm: lambda values, axis, keepdims=False: np.sqrt(
        np.square(values).sum(axis, keepdims=keepdims)
    ),
    np.ravel: lambda values: values.reshape(-1),
    np.reshape: lambda values, shape: values.graph.node("Reshape", values.name, _integers(values, shape)),
    np.flatnonzero: lambda mask: arange(mask.size)[mask],
    np.unique: lambda values: node("Unique", values),
    np.append: lambda *parts: np.concatenate([_with_axes(part, 1) for part in parts]),
    np.hstack: lambda parts, dtype=None: np.concatenate(parts, min(1, parts[0].ndim - 1)),
    np.vstack: lambda parts, dtype=None: np.concatenate([_with_axes(part, 2) for part in parts]),
    np.stack: lambda parts, axis=0, dtype=None: np.concatenate(
        [np.expand_dims(p, axis) for p in parts], axis
    ),
    np.expand_dims: lambda values, axis: node("Unsqueeze", values, [axis]),
    np.take_along_axis: lambda values, places, axis: node("GatherElements", values, places, axis=axis),
    np.median: lambda values, axis=0: np.quantile(values, 0.5, axis),
    arange: lambda count: node("Range", 0, count, 1, dtype=np.int64),
}


@translates(np.power)
def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int) and exponent == 2:
        return base * base
    return node("Pow", base, exponent, dtype=_common_type(base, exponent))


@translates(np.clip)
def _clip(values: Any, lowest: Any, highest: Any) -> Any:
    values = values if lowest is None else np.maximum(values, lowest)
    return values if highest is None else np.minimum(values, highest)


@translates(np.where)
def _where(condition: Any, then: Any, otherwise: Any) -> str:
    graph, dtype = graph_of(condition, then, otherwise), _common_type(then, otherwise)
    return graph.node(
        "Where", named(graph, condition), named(graph, then, dtype), named(graph, otherwise, dtype)
    )


@translates(np.zeros_like)
def _zeros_like(values: Traced, dtype: Any = None) -> str:
    return values.graph.node("ConstantOfShape", node("Shape", values))


def _reduced(kind: str, values: Traced, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> str:
    axes = [] if axis is None else [[axis % values.ndim]]
    return node(kind, values.astype(dtype or _countable(values)), *axes, keepdims=int(keepdims))


TRANSLATIONS |= {
    function: partial(_reduced, f"Reduce{function.__name__.title()}")
    for function in (np.sum, np.mean, np.max, np.min)
}


@translates(np.logaddexp.reduce)
def _log_sum_exp(values: Any, axis: int, keepdims: bool = False) -> Any:
    return _reduced("ReduceLogSumExp", values, axis, keepdims=keepdims)


@translates(np.argmax)
def _argmax(values: Traced, axis: int = 0) -> str:
    return node("ArgMax", values, dtype=np.int32 if values.dtype == bool else None, axis=axis, keepdims=0)


@translates(np.cumsum)
def _cumsum(values: Traced, axis: int = 0) -> str:
    return node("CumSum", values.astype(_countable(values)), axis)


@translates(np.average)
def _average(values: Any, axis: int, weights: Any) -> Any:
    shares = (weights / weights.sum()).reshape(*(-1 if each == axis else 1 for each in range(values.ndim)))
    return (values * shares).sum(axis)


@translates(np.bincount)
def _bincount(bins: Traced, weights: Any) -> str:
    totals = np.zeros_like(arange(bins.max() + 1), float)
    return node("ScatterElements", totals, bins, weights.astype(float), reduction="add")


@translates(np.sort)
def _sort(values: Traced, axis: int = -1) -> str:
    graph, inputs = values.graph, [values.name, _integers(values, [values.shape[axis]])]
    return graph.nodes("TopK", inputs, [graph.name(), graph.name()], axis=axis, largest=0)[0]


@translates(np.quantile)
def _quantile(values: Any, share: float, axis: int = 0, method: str = "linear") -> Any:
    ordered, place = np.sort(values, axis), share * (values.shape[axis] - 1)
    if method == "nearest":
        return ordered.take(np.rint(place).astype(int), axis)
    below = place.astype(int)
    lower, upper = ordered.take(below, axis), ordered.take(below + 1, axis, mode="clip")
    return lower + (upper - lower) * (place - below)


@translates(np.interp)
def _interp(at: Any, known_at: Any, known: Any) -> Any:
    passed = (known_at[None] <= at[:, None]).sum(1)
    left, right = (known_at.take(place, mode="clip") for place in (passed - 1, passed))
    lower, upper = (known.take(place, mode="clip") for place in (passed - 1, passed))
    return lower + (upper - lower) * np.where(right > left, (at - left) / (right - left), 0)


@translates(np.concatenate)
def _concatenate(parts: list[Any], axis: int = 0) -> str:
    return node("Concat", *parts, dtype=_common_type(*parts), axis=axis)


@translates(np.pad)
def _pad(values: Traced, widths: Any) -> str:
    both = widths if isinstance(widths, tuple) else (widths, widths)
    return values.graph.node("Pad", values.name, _integers(values, both))


@translates(np.diff)
def _diff(values: Any, axis: int = -1, prepend: Any = None) -> Any:
    values = values if prepend is None else np.concatenate([prepend, values], axis)
    leading = [slice(None)] * (axis % values.ndim)
    later, earlier = values[*leading, 1:], values[*leading, :-1]
    return later != earlier if values.dtype == bool else later - earlier


@translates(np.take)
def _take(values: Traced, places: Any, axis: int = 0, mode: str = "raise") -> str:
    return node(
        "Gather", values, np.clip(places, 0, values.shape[axis] - 1) if mode == "clip" else places, axis=axis
    )


@translates(operator.getitem)
def _item(values: Traced, key: Any) -> str:
    """Indexing by slices, new axes, integers, and one integer or boolean array."""
    graph, name, axis = values.graph, values.name, 0
    for part in key if isinstance(key, tuple) else (key,):
        if part is None:
            name = graph.node("Unsqueeze", name, graph.constant([axis]))
        elif isinstance(part, slice):
            start, stop = 0 if part.start is None else part.start, END if part.stop is None else part.stop
            bounds = (_integers(values, [each]) for each in (start, stop, axis, part.step or 1))
            name = (
                name if part.start is part.stop is part.step is None else graph.node("Slice", name, *bounds)
            )
        elif np.asarray(examples(part)).dtype == bool:
            name = graph.node("Compress", name, named(graph, part), axis=axis)
        else:
            name = graph.node("Gather", name, named(graph, part, np.int64), axis=axis)
            axis += np.ndim(examples(part)) - 1
        axis += 1
    return name


def _integers(beside: Traced, numbers: Any) -> str:
    """One vector of numbers, of which some may be traced."""
    if any(isinstance(number, Traced) for number in numbers):
        return node("Concat", *(_with_axes(number, 1) for number in numbers), dtype=np.int64, axis=0)
    return beside.graph.constant(numbers, np.int64)


def _with_axes(values: Any, count: int) -> Any:
    return values if np.ndim(examples(values)) >= count else np.expand_dims(values, 0)


def _countable(values: Traced) -> Any:
    return np.int64 if values.dtype == bool else values.dtype
