"""Independent pieces of work, on this machine's cores or on the Ray cluster that `RAY_ADDRESS` names."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

QUEUED_PER_WORKER = 8


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, from this machine. Threads suffice: decoding, openSMILE and NumPy release the GIL."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(core_count()) as pool:
        yield from _in_order((pool.submit(work, item) for item in items), core_count())


def on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], small: bool = False
) -> Iterator[Result]:
    """Results in order, from the cluster if there is one. `work` and the items must be picklable.

    A `small` piece of work takes one core; any other takes a GPU, or a whole machine where there is none.
    """
    if not os.environ.get("RAY_ADDRESS"):
        return on_all_cores(work, items) if small else map(work, items)
    from timbrel.support import cluster

    return _in_order(cluster.submit(work, items, small), cluster.capacity(small))


def worker_count() -> int:
    """How many large pieces of work run at once."""
    if not os.environ.get("RAY_ADDRESS"):
        return 1
    from timbrel.support import cluster

    return cluster.capacity(small=False)


def _in_order(futures: Iterator[Future[Result]], workers: int) -> Iterator[Result]:
    """Starts only a little ahead of its reader, so that memory stays bounded and Ctrl-C is prompt."""
    started: deque[Future[Result]] = deque()
    for future in futures:
        started.append(future)
        if len(started) >= QUEUED_PER_WORKER * workers:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
