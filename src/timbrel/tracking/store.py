"""Logging run records and their artifacts to MLflow, while the work runs or afterwards."""

import getpass
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event, Thread
from typing import Any

from timbrel.project.layout import Project
from timbrel.support.errors import ServiceError
from timbrel.support.files import hash_bytes
from timbrel.support.progress import note
from timbrel.support.records import FORMAT_VERSION, RunRecord
from timbrel.support.services import shared_uri, ui_address
from timbrel.tracking.artifacts import ARTIFACT_ROOT
from timbrel.tracking.connection import connect, explained, lock, unless_it_exists, unless_it_is_gone
from timbrel.tracking.liveness import (
    HEARTBEAT,
    SECONDS_BETWEEN_HEARTBEATS,
    heartbeat,
    is_abandoned,
    owner_tags,
)

KEY = "timbrel.key"
"""The tag that holds a record's key, by which its run is found again."""
MAX_TEXT = 4000
MAX_KEY = 250


class Store:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._experiments: dict[str, str] = {}
        self._runs: dict[str, Any] = {}

    @cached_property
    def client(self) -> Any:
        return connect(self.project)

    def send(self, records: Iterable[RunRecord]) -> None:
        """Log what the store lacks, parents before their children. Sending a record again adds nothing."""
        with lock(self.project, "runs"):
            for record in records:
                run = self._find(record) or self._create(record)
                if run.status != record.status:
                    self._fill(run.run_id, record)
                    self._runs[record.key] = self.client.get_run(run.run_id).info

    @contextmanager
    def following(self, parent: RunRecord) -> Iterator[Callable[[RunRecord], None]]:
        """Show `parent` as running while the block sends its children, then as finished, failed or killed.

        If the server is down the work goes on, since its records can be sent later.
        """
        down, ended = Event(), Event()

        def send(record: RunRecord) -> None:
            try:
                if not down.is_set():
                    self.send([record])
            except ServiceError:
                down.set()
                note("MLflow cannot be reached. The work goes on, and its runs are kept to be logged later.")

        def beat() -> None:
            while not ended.wait(SECONDS_BETWEEN_HEARTBEATS) and not down.is_set():
                with suppress(ServiceError):
                    self.client.set_tag(self.run_id(parent.key), HEARTBEAT, heartbeat()[HEARTBEAT])

        parent.status = "RUNNING"
        send(parent)
        Thread(target=beat, daemon=True).start()
        try:
            yield send
            parent.status = "FINISHED"
        except BaseException as error:
            parent.status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            raise
        finally:
            ended.set()
            send(parent)

    def run_id(self, key: str) -> str:
        """The id of the run for a record that this object has sent."""
        return self._runs[key].run_id

    def run_address(self, run_id: str, experiment: str) -> str:
        """The run's page in MLflow's UI, which without the query would show its menus for generative AI."""
        page = f"experiments/{self.experiment_id(experiment)}/runs/{run_id}"
        return f"{ui_address()}/#/{page}?workflowType=machine_learning"

    def log_output(self, run_id: str, model_id: str, metrics: Mapping[str, float]) -> None:
        """Show a logged model as a run's output, with its own metrics."""
        from mlflow.entities import LoggedModelOutput, Metric

        with unless_it_is_gone():
            run, now = self.client.get_run(run_id), _ms(time.time())
            if run.info.lifecycle_stage == "deleted":  # MLflow refuses to log to such a run
                return
            if model_id not in (output.model_id for output in run.outputs.model_outputs):
                self.client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
            finite = {_valid_key(name): value for name, value in metrics.items() if math.isfinite(value)}
            self.client.log_batch(
                run_id, [Metric(name, value, now, 0, model_id) for name, value in finite.items()]
            )

    def put(self, run_id: str, path: Path) -> None:
        """Add a file, or a folder's contents, to a run's artifacts."""
        with explained():
            files = self.files(run_id)
            (files.log_artifacts if path.is_dir() else files.log_artifact)(str(path))

    def files(self, run_id: str) -> Any:
        """The repository of a run's artifacts."""
        # MLflow's client caches this by the run's id, and so would confuse a project with its copy.
        return self.repository(self.client.get_run(run_id).info.artifact_uri)

    def repository(self, address: str) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(address, self.client.tracking_uri)

    def fetch(self, run_id: str, name: str, folder: Path) -> Path | None:
        """Download one of a run's artifacts, if the run is still there and has it."""
        if not self.has(run_id, name):
            return None
        with explained():
            return Path(self.files(run_id).download_artifacts(name, str(folder)))

    def delete(self, run_id: str, name: str) -> None:
        """Delete one of a run's artifacts."""
        with explained():
            self.files(run_id).delete_artifacts(name)

    def has(self, run_id: str, name: str) -> bool:
        with explained(), unless_it_is_gone():
            return name in (entry.path for entry in self.files(run_id).list_artifacts())
        return False

    def experiment_id(self, name: str) -> str:
        if name not in self._experiments:
            with lock(self.project, "runs"):
                self._experiments[name] = self._open_experiment(name)
        return self._experiments[name]

    def _open_experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            with unless_it_exists():
                self.client.create_experiment(name, None if shared_uri() else f"{ARTIFACT_ROOT}/{name}", tags)
            experiment = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        for run in self.client.search_runs([experiment.experiment_id], "attributes.status = 'RUNNING'"):
            if is_abandoned(run.data.tags):
                self.client.set_terminated(run.info.run_id, "KILLED")
        return experiment.experiment_id

    def _find(self, record: RunRecord) -> Any:
        if record.key not in self._runs:
            experiment = self.experiment_id(record.experiment)
            if found := self.client.search_runs([experiment], f"tags.`{KEY}` = '{_valid_key(record.key)}'"):
                self._runs[record.key] = found[0].info
        return self._runs.get(record.key)

    def _create(self, record: RunRecord) -> Any:
        tags = {
            KEY: _valid_key(record.key),
            "timbrel.format": str(FORMAT_VERSION),
            "mlflow.user": getpass.getuser(),
            "mlflow.source.name": "timbrel",
        }
        tags |= _tags_of(record)
        if record.parent:
            tags["mlflow.parentRunId"] = self.run_id(record.parent)
        name = f"{record.name} (synthetic)" if record.tags.get("synthetic") == "true" else record.name
        experiment = self.experiment_id(record.experiment)
        self._runs[record.key] = self.client.create_run(experiment, _ms(record.started), tags, name).info
        return self._runs[record.key]

    def _fill(self, run_id: str, record: RunRecord) -> None:
        from mlflow.entities import Metric, Param, RunTag

        points = [
            (name, value, record.started, step)
            for name, curve in record.curves.items()
            for step, value in curve
        ]
        # The UI's tables show a metric's latest step, so the result is logged one step after its curve.
        after = {name: max(step for step, _ in curve) + 1 for name, curve in record.curves.items()}
        points += [(name, value, record.ended, after.get(name, 0)) for name, value in record.metrics.items()]
        # MLflow refuses to change a parameter, and would then refuse this record at every later publish.
        logged = self.client.get_run(run_id).data.params
        params = {
            key: value for name, value in record.params.items() if (key := _valid_key(name)) not in logged
        }
        self.client.log_batch(
            run_id,
            [
                Metric(_valid_key(name), value, _ms(at), step)
                for name, value, at, step in points
                if math.isfinite(value)
            ],
            [Param(key, str(value)[:MAX_TEXT]) for key, value in params.items()],
            [RunTag(name, text) for name, text in _tags_of(record).items()],
        )
        if record.status == "RUNNING":
            self.client.update_run(run_id, record.status)
        else:
            self.client.set_terminated(run_id, record.status, _ms(record.ended))


def _tags_of(record: RunRecord) -> dict[str, str]:
    return {name: text[:MAX_TEXT] for name, text in (record.tags | owner_tags()).items()}


def _valid_key(name: str) -> str:
    """Users' labels end up in metric keys, which MLflow refuses if they are long or have punctuation."""
    plain = re.sub(r"[^\w.-]|\.(?=\.)", "_", name)
    if len(plain) <= MAX_KEY:
        return plain
    ending = "_" + hash_bytes(name.encode())[:8]
    return plain[: MAX_KEY - len(ending)] + ending


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
