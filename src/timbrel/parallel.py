"""Independent pieces of work, spread over what is at hand."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Threads suffice: decoding, openSMILE and NumPy release the GIL."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(core_count()) as pool:
        yield from pool.map(work, items)
