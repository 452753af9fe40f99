"""Work on a Ray cluster. Ray schedules it, and runs it again elsewhere when a node dies."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from timbrel.support.errors import MissingExtraError, ServiceError, TimbrelError
from timbrel.support.fingerprint import package_fingerprint


def submit(work: Callable[[Any], Any], items: Iterable[Any], small: bool) -> Iterator[Future[Any]]:
    ray = _connected()
    # The data inside `work` is sent to each node once. Workers are kept alive, so they can reuse their
    # caches.
    shared, run = ray.put(work), ray.remote(max_calls=0, **_resources(small))(_run)
    for item in items:
        result: Future[Any] = Future()
        run.remote(shared, item, package_fingerprint()).future().add_done_callback(_relay_to(result))
        yield result


def capacity(small: bool) -> int:
    needed, available = _resources(small), _connected().cluster_resources()
    return max(
        1, int(available["GPU"] if "num_gpus" in needed else available.get("CPU", 1) // needed["num_cpus"])
    )


def _resources(small: bool) -> dict[str, int]:
    nodes = [node["Resources"] for node in _connected().nodes() if node["Alive"]]
    if small:
        return {"num_cpus": 1}
    if any("GPU" in node for node in nodes):
        return {"num_gpus": 1}
    return {"num_cpus": int(min((node["CPU"] for node in nodes if "CPU" in node), default=1))}


def _run(work: Callable[[Any], Any], item: Any, code: str) -> Any:
    if code != package_fingerprint():
        raise ServiceError(
            f"The Ray worker on {socket.gethostname()} has other versions of Timbrel or its libraries than "
            "this machine. Install the same requirements on every node."
        )
    return work(item)


def _relay_to(result: Future[Any]) -> Callable[[Future[Any]], None]:
    """A callback that passes on a task's outcome. Timbrel's own errors lose the traceback that Ray adds."""

    def relay(done: Future[Any]) -> None:
        if error := done.exception():
            cause = getattr(error, "cause", error)
            result.set_exception(cause if isinstance(cause, TimbrelError) else error)
        else:
            result.set_result(done.result())

    return relay


@cache
def _connected() -> Any:
    try:
        import ray
    except ImportError:
        raise MissingExtraError("RAY_ADDRESS is set, and a cluster", "cluster") from None
    address = os.environ["RAY_ADDRESS"]
    try:
        head = urlsplit(address if "://" in address else f"//{address}")
        port = head.port
    except ValueError:
        raise ServiceError(
            f"RAY_ADDRESS is {address!r}, which is not a valid address. Write it as HOST:PORT, or unset it."
        ) from None
    try:
        if port:  # Ray itself would keep trying for many minutes
            socket.create_connection((head.hostname, port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except OSError:
        raise ServiceError(
            f"The Ray cluster at {address} does not answer. Start it, or unset RAY_ADDRESS."
        ) from None
    return ray
