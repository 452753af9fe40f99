import subprocess
import sys
import time

import pytest
import torch
from workspace import free_port

from timbrel.support.errors import ServiceError
from timbrel.support.records import RunRecord, measured
from timbrel.support.services import unavailable
from timbrel.tracking.liveness import HEARTBEAT, OWNER, is_abandoned
from timbrel.tracking.store import Store

FOLLOW = """
import sys
from timbrel.project.layout import Project
from timbrel.support.records import RunRecord
from timbrel.tracking.store import Store
with Store(Project.find()).following(RunRecord(sys.argv[1], "timbrel-speaker", sys.argv[1])):
    print(flush=True)
    input()
"""


def test_records_are_sent_once_with_their_result_as_the_latest_value(untrained):
    record = RunRecord("key", "timbrel-speaker", "run", metrics={"score": 0.9, "accuracy_sad (low)/..": 0.5})
    for step in range(1500):
        record.observe(step, {"score": 0.1})
    for _ in range(2):
        Store(untrained.project).send([record])
    (run,) = untrained.runs("speaker")
    assert sorted(run.data.metrics.values()) == [0.5, 0.9]
    assert len(untrained.registry.client.get_metric_history(run.info.run_id, "score")) == 1501


def test_processes_create_one_store_together_and_only_a_dead_ones_run_is_killed(untrained):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    dead, live = (untrained.start(sys.executable, "-c", FOLLOW, name, **pipes) for name in ("dead", "live"))
    assert dead.stdout.readline() == live.stdout.readline() == "\n"
    dead.kill()
    dead.wait()
    Store(untrained.project).experiment_id("timbrel-speaker")
    assert {run.info.run_name: run.info.status for run in untrained.runs("speaker")} == {
        "dead": "KILLED",
        "live": "RUNNING",
    }
    live.communicate("\n")
    assert {run.info.status for run in untrained.runs("speaker")} == {"KILLED", "FINISHED"}


def test_another_machines_run_is_judged_by_its_heartbeat():
    assert not is_abandoned({OWNER: "elsewhere 1 0", HEARTBEAT: str(time.time() - 30)})
    assert is_abandoned({OWNER: "elsewhere 1 0", HEARTBEAT: str(time.time() - 3600)})
    assert not is_abandoned({})


def test_a_server_that_is_down_is_named_and_does_not_stop_a_search(untrained, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    parent = RunRecord("key", "experiment", "search")
    with Store(untrained.project).following(parent) as send:
        send(RunRecord("child", "experiment", "trial", "key"))
    assert parent.status == "FINISHED"
    with pytest.raises(ServiceError, match=f"The MLflow server at 127.0.0.1:{port}") as raised:
        Store(untrained.project).send([parent])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "address",
    ["postgresql://u:p@hunter2@h/db", "postgresql://u:1/hunter2@h", "http://h/?password=hunter2", "hunter2"],
)
def test_no_form_of_address_shows_its_password(address):
    assert "hunter2" not in str(unavailable("It", "VARIABLE", address))


def test_a_gpus_name_and_peak_memory_reach_mlflow(untrained, monkeypatch):
    gpu = {
        "reset_peak_memory_stats": None,
        "get_device_name": "A GPU",
        "max_memory_allocated": 2**30,
    }
    monkeypatch.setattr("timbrel.support.device._device", lambda choice: torch.device("cuda"))
    for name, value in gpu.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    with measured(RunRecord("key", "timbrel-speaker", "run")) as record:
        pass
    Store(untrained.project).send([record])
    (run,) = untrained.runs("speaker")
    assert (run.data.tags["device"], run.data.metrics["peak_gpu_memory_mb"]) == ("A GPU", 1024)
