"""What a run did, as plain data that can be sent to MLflow now, later or from another machine."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import Any, Literal

import psutil

from timbrel.support.device import device, device_name
from timbrel.support.errors import TimbrelError
from timbrel.support.files import read_json, write_json
from timbrel.support.schema import Record, plain

FORMAT_VERSION = 1
MEGABYTE = 2**20
COMMIT, DIRTY = "mlflow.source.git.commit", "mlflow.source.git.dirty"
"""The tags that MLflow shows as a run's git commit and its uncommitted state."""


@dataclass
class RunRecord:
    key: str
    """Identifies the run, so that sending it twice adds nothing. Derive it from the run's inputs."""
    experiment: str
    name: str
    parent: str | None = None
    """The parent's key."""
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"] = "FINISHED"
    started: float = field(default_factory=time.time)
    ended: float = field(default_factory=time.time)

    def observe(self, step: int, values: Mapping[str, float]) -> None:
        """A trainer's callback: adds a point to each learning curve."""
        for name, value in values.items():
            self.curves.setdefault(name, []).append((step, float(value)))


STORED_RUN = Record(
    RunRecord, plain("key experiment name parent params metrics curves tags status started ended")
)


@contextmanager
def measured(record: RunRecord) -> Iterator[RunRecord]:
    """Add the block's time, device and peak memory to `record`."""
    import torch

    gpu = torch.cuda if device().type == "cuda" else None
    if gpu:
        gpu.reset_peak_memory_stats()
    process, finished = psutil.Process(), Event()
    peak = process.memory_info().rss

    def watch() -> None:
        # The operating system reports one peak for the whole process, which every later trial would inherit.
        # So memory is sampled instead.
        nonlocal peak
        while not finished.wait(0.05):
            peak = max(peak, process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    record.started = time.time()
    try:
        yield record
    finally:
        finished.set()
        record.ended = time.time()
        record.metrics |= {"seconds": record.ended - record.started, "peak_memory_mb": peak / MEGABYTE}
        record.tags["device"] = device_name()
        if gpu:
            record.metrics["peak_gpu_memory_mb"] = gpu.max_memory_allocated() / MEGABYTE


def save_records(path: Path, records: Sequence[RunRecord]) -> None:
    write_json(path, {"format": FORMAT_VERSION, "runs": [STORED_RUN.write(record) for record in records]})


def load_records(path: Path) -> list[RunRecord]:
    stored = read_json(path)
    if stored["format"] > FORMAT_VERSION:
        raise TimbrelError(f"{path} was written by a newer Timbrel. Upgrade to read it.")
    return [STORED_RUN.read(run) for run in stored["runs"]]
