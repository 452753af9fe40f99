"""Kill the pipeline anywhere, and the next `dvc repro` ends as if nothing had happened."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest
from workspace import ALL_TARGETS, Workspace

import timbrel
from timbrel.tasks.bundle import stored_hash

pytestmark = pytest.mark.slow

PER_TASK = ["prepare", "validate", "features", "search", "train", "evaluate"]
STAGES = [
    "fingerprints",
    "demo",
    *(f"{stage}@{task}" for stage in PER_TASK for task in ("attributes", "speaker")),
    "publish",
]
EVERY_POINT = [
    *((stage, "SIGKILL", 0) for stage in STAGES),
    *((stage, "SIGKILL", seed) for stage in ("search@attributes", "publish") for seed in (1, 2, 3)),
    *((stage, "SIGINT", 4) for stage in ("features@attributes", "search@speaker", "publish")),
]
A_FEW = [("search@attributes", "SIGKILL", 1), ("publish", "SIGKILL", 2), ("features@attributes", "SIGINT", 4)]
POINTS = EVERY_POINT if os.environ.get("TIMBREL_FAULT_POINTS") == "all" else A_FEW

FULL_DISK = """
import errno, os, sys
writes_left = int(os.environ.get("WRITES_LEFT", -1))
def refuse(event, arguments):
    global writes_left
    if event == "open" and "stage" in sys.argv and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if str(arguments[0]).startswith(os.getcwd()) and os.environ["FULL_IN"] in sys.argv:
            writes_left -= 1
            if writes_left < 0:
                raise OSError(errno.ENOSPC, "No space left on device")
sys.addaudithook(refuse)
"""


def stages_as_they_start(process):
    for line in process.stdout:
        if line.startswith("Running stage"):
            yield line.split("'")[1]


def start(workspace):
    workspace.environment |= {"PYTHONUNBUFFERED": "1"}
    # A test run that was started in the background ignores Ctrl-C, and its children would too.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return workspace.start("dvc", "repro", start_new_session=True, preexec_fn=heed_interrupts, **pipes)


def results(workspace):
    bundles = {path.name: stored_hash(path) for path in workspace.root.glob("outputs/*/models/*")}
    return bundles, [workspace.metrics(task) for task in workspace.project.tasks]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """An uninterrupted run's results, and how long each stage took."""
    workspace = Workspace.create(tmp_path_factory.mktemp("clean"))
    process = start(workspace)
    starts = {stage: time.monotonic() for stage in stages_as_they_start(process)}
    assert process.wait() == 0
    ends = [*list(starts.values())[1:], time.monotonic()]
    return results(workspace), {stage: end - starts[stage] for stage, end in zip(starts, ends, strict=True)}


def assert_whole(workspace, expected, monkeypatch):
    assert results(workspace) == expected
    monkeypatch.chdir(workspace.root)
    assert {target: bundle.hash for target, bundle in timbrel.load().bundles.items()} == expected[0]
    assert workspace.champions() == dict.fromkeys(ALL_TARGETS, 1)
    for task in workspace.project.tasks:
        assert [run.info.status for run in workspace.runs(task)] == ["FINISHED"] * 4


@pytest.mark.parametrize(("stage", "signal_name", "seed"), POINTS)
def test_a_killed_pipeline_recovers(clean, tmp_path, monkeypatch, stage, signal_name, seed):
    expected, seconds = clean
    workspace, finished = Workspace.create(tmp_path), []
    process = start(workspace)
    for started in stages_as_they_start(process):
        if started == stage:
            break
        finished.append(started)
    # A stage's first third is mostly imports. A run faster than the clean one is caught at the stage's end.
    deadline = time.monotonic() + random.Random(f"{stage}{seed}").uniform(0.3, 0.9) * seconds[stage]
    seen = False
    while time.monotonic() < deadline:
        running = bool(psutil.Process(process.pid).children())
        if seen and not running:
            break
        seen |= running
        time.sleep(0.005)
    os.killpg(process.pid, getattr(signal, signal_name))
    process.communicate()
    assert process.returncode != 0

    assert not workspace.repro().stages & set(finished)
    assert_whole(workspace, expected, monkeypatch)


def test_a_full_disk_in_each_stage_gives_one_message_and_loses_nothing(clean, tmp_path, monkeypatch):
    workspace = Workspace.create(tmp_path / "project")
    (tmp_path / "sitecustomize.py").write_text(FULL_DISK)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    writes = {
        "prepare": 3,
        "validate": 0,
        "features": 50,
        "search": 4,
        "train": 3,
        "evaluate": 1,
        "publish": 12,
    }
    for stage, count in writes.items():
        workspace.environment = {"PYTHONPATH": path, "FULL_IN": stage, "WRITES_LEFT": str(count)}
        assert "the disk is full" in workspace.repro(ok=False).errors, stage
    workspace.environment = {}
    workspace.repro()
    assert_whole(workspace, clean[0], monkeypatch)


def test_two_experiments_at_once_share_a_new_cache_and_store(tmp_path):
    workspace = Workspace.create(tmp_path / "project")
    workspace.set({"tasks.speaker": ...})
    workspace.run("dvc", "add", "corpora/own")
    workspace.commit()
    # Each runs in a copy, with the variables that DVC sets for a queued experiment.
    copies = [workspace.copy(tmp_path / name) for name in "ab"]
    for seed, copy in enumerate(copies):
        copy.environment = {"DVC_ROOT": str(workspace.root), "DVC_EXP_BASELINE_REV": "HEAD"}
        copy.set({"tasks.attributes.model.width": 64 * (seed + 1)})
    with ThreadPoolExecutor() as pool:
        list(pool.map(Workspace.repro, copies))
    assert not any(Path(copy.root, "mlflow.db").exists() for copy in copies)
    assert [run.info.status for run in workspace.runs("attributes")] == ["FINISHED"] * 8
    assert len(workspace.registry.versions("timbrel-own-arousal")) == 2
    assert workspace.registry.champion("timbrel-own-arousal") is None

    workspace.run("dvc", "exp", "run", "--queue", "-S", "tasks.attributes.model.epochs=7")
    workspace.run("dvc", "exp", "run", "--run-all")
    assert len(workspace.registry.versions("timbrel-own-arousal")) == 3
    assert workspace.repro().extracted == 0
