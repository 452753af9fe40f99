"""The server's bounded queues. Long requests have their own, and work stops when its client disconnects."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from timbrel.support.cores import core_count

Item = TypeVar("Item")

LONG_SHARE = 8
"""Long requests may take one in this many places, so that they never crowd out short clips."""
MOST_LONG_WORKERS = 4
"""A limit on memory, since each worker holds a whole recording."""
LARGE_BYTES = 2**20


class BusyError(Exception):
    def __init__(self, retry_seconds: int) -> None:
        self.retry_seconds = retry_seconds


class AbandonedError(Exception):
    """The client has disconnected."""


class Lane:
    """A thread pool, with a limit on the requests that use it or wait for it."""

    def __init__(self, workers: int, places: int, retry_seconds: int) -> None:
        self.pool, self.places, self.retry_seconds = ThreadPoolExecutor(workers), places, retry_seconds
        self.taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Take a place or raise `BusyError`. Only the event loop calls this, so the count needs no lock."""
        if self.taken >= self.places:
            raise BusyError(self.retry_seconds)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, work: Callable[[], Item], client: "Client") -> Item:
        """The result of `work`. If the client leaves, queued work is cancelled and running work stops."""
        future = self.pool.submit(work)
        working, leaving = asyncio.wrap_future(future), asyncio.ensure_future(client.watch())
        leaving.add_done_callback(lambda _: future.cancel())
        try:
            # Work that has begun keeps its place and its files until it stops.
            await asyncio.wait([working])
        finally:
            leaving.cancel()
        if working.cancelled():
            raise AbandonedError
        return working.result()


class Lanes:
    """Every request holds a place in `short`, and a long one also needs a place in `long`."""

    def __init__(self, requests: int) -> None:
        long_workers = min(max(1, core_count() // 2), MOST_LONG_WORKERS)
        self.short = Lane(core_count(), requests, retry_seconds=2)
        self.long = Lane(long_workers, max(1, requests // LONG_SHARE), retry_seconds=30)
        self._large = Lane(1, requests, retry_seconds=2)

    def for_measuring(self, size: int) -> Lane:
        """The lane that measures an upload's duration. Small uploads never wait for large ones."""
        return self._large if size > LARGE_BYTES else self.short


class Client:
    """Whether the client is still connected. A thread cannot be killed, so the work checks as it goes."""

    def __init__(self, receive: Callable[[], Awaitable[Any]]) -> None:
        self._receive, self._left = receive, threading.Event()

    def while_waiting(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self._left.is_set():
                raise AbandonedError
            yield item

    async def watch(self) -> None:
        """Returns once the client has left."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._left.set()
