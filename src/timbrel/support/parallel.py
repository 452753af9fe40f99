"""Independent pieces of work, on this machine's cores or on the Ray cluster that `RAY_ADDRESS` names."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from multiprocessing import current_process
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from timbrel.support.cores import core_count
from timbrel.support.errors import TimbrelError

Item = TypeVar("Item")
Result = TypeVar("Result")

QUEUED_PER_WORKER = 8
CLIPS_THAT_REPAY_PROCESSES = 400
LARGEST_BATCH, FEWEST_BATCHES_PER_WORKER = 8, 32
IDLE_SECONDS = 10
"""A worker process ends after waiting this long, so that none outlives a command that was killed."""
LARGEST_KEPT_BLOCK = 31 * 2**20
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_work: Callable[[Any], Any]
"""The function that a worker process applies to each item."""


@cache
def reuse_freed_memory() -> None:
    """Make the C allocator keep freed memory for reuse.

    By default it returns large freed blocks to the system, and the page faults for each clip's new arrays
    take a third of that clip's time. Once it has freed a block of this size, it keeps all smaller ones.
    """
    bytes(LARGEST_KEPT_BLOCK)


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """An ordered `map` on threads. They start at once, and suit work in long calls that release the GIL."""
    return on_threads(core_count(), work, items)


def on_threads(count: int, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    reuse_freed_memory()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as pool:
        yield from _in_order((pool.submit(work, item) for item in items), QUEUED_PER_WORKER * count)


def in_processes(work: Callable[[Item], Result], items: Iterable[Item], count: int = 0) -> Iterator[Result]:
    """An ordered `map` in processes. They are slow to start, and suit work in many short NumPy calls.

    If `count`, the number of items, is large, the items are sent in small batches to save messages.
    """
    import loky

    size = min(max(count // (core_count() * FEWEST_BATCHES_PER_WORKER), 1), LARGEST_BATCH)
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, size)), [])

    one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
    with loky.ProcessPoolExecutor(
        core_count(), timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(work,), env=one_thread
    ) as pool:
        try:
            futures = (pool.submit(_do_work, batch) for batch in batches)
            yield from chain.from_iterable(
                _in_order(futures, core_count() * max(QUEUED_PER_WORKER // size, 2))
            )
        except BrokenExecutor:
            raise TimbrelError(
                "A worker process was killed, probably because memory ran out. Run the command again with "
                "LOKY_MAX_CPU_COUNT set to fewer cores; finished work is kept."
            ) from None


def repays_processes(clips: int) -> bool:
    """Whether processes are worth starting. A daemon, such as a data loader's worker, may not start any."""
    return clips >= CLIPS_THAT_REPAY_PROCESSES and core_count() > 1 and not current_process().daemon


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then stops its workers


def _do_work(batch: list[Any]) -> list[Any]:
    return [_work(item) for item in batch]


def on_workers(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    here: Callable[..., Iterator[Any]] = map,
    small: bool = False,
) -> Iterator[Result]:
    """An ordered `map` on the Ray cluster if there is one, and otherwise the local `map` given as `here`.

    On a cluster, a `small` piece of work takes one core, and any other takes a GPU or a whole machine. `work`
    and the items must be picklable.
    """
    if not os.environ.get("RAY_ADDRESS"):
        return here(work, items)
    from timbrel.support import cluster

    return _in_order(cluster.submit(work, items, small), QUEUED_PER_WORKER * cluster.capacity(small))


def worker_count() -> int:
    """How many large pieces of work run at once."""
    if not os.environ.get("RAY_ADDRESS"):
        return 1
    from timbrel.support import cluster

    return cluster.capacity(small=False)


def _in_order(futures: Iterator[Future[Result]], ahead: int) -> Iterator[Result]:
    """Only `ahead` pieces of work start before their results are read, so memory stays bounded."""
    started: deque[Future[Result]] = deque()
    for future in futures:
        started.append(future)
        if len(started) >= ahead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
