"""Control flow for NumPy code that both runs directly and is traced into an ONNX graph.

The ONNX export runs the training code on arrays that record each operation. Python's own `if`, `while` and
`len` cannot be recorded, so traced code uses the functions here, and `size` or `shape`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def overridable(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let a tracing array among the arguments take over the call, through `__array_function__`."""

    @wraps(function)
    def dispatching(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        for argument in arguments:
            if hasattr(argument, "__array_function__") and not isinstance(argument, np.ndarray):
                return argument.__array_function__(dispatching, (type(argument),), arguments, options)
        return function(*arguments, **options)

    return dispatching


@overridable
def branch(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    return then() if condition else otherwise()


@overridable
def repeat(
    going_on: Callable[..., Any], step: Callable[..., tuple[Any, ...]], *state: Any
) -> tuple[Any, ...]:
    while going_on(*state):
        state = step(*state)
    return state


@overridable
def stacked(count: int, item: Callable[[int], np.ndarray]) -> np.ndarray:
    return np.stack([item(index) for index in range(count)])


@overridable
def arange(count: int) -> np.ndarray:
    return np.arange(count)
