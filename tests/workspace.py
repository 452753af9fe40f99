"""A real project in a temporary folder, driven through its commands."""

import importlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from ruamel.yaml import YAML

from timbrel.corpus.demo import generate
from timbrel.project.layout import Project
from timbrel.project.scaffold import create_project
from timbrel.registry.versions import Registry
from timbrel.support.settings import flatten
from timbrel.tasks.catalogue import TASKS

CHECKOUT = Path(__file__).parent.parent
STAGES = ["fingerprints", "prepare", "validate", "features", "search", "train", "evaluate", "publish"]

QUICK = {
    "attributes": {
        "features": ["acoustic"],
        "scoring": {"conditions": ["telephone", "gain"]},
        "search": {"trials": 2},
        "model": {"epochs": 20, "seeds": 1},
    },
    "speaker": {
        "scoring": {"conditions": ["room"]},
        "search": {"trials": 2, "space": {"mixtures": [8, 16]}},
        "model": {"mixtures": 8},
    },
}
ALL_TARGETS = [target for task in QUICK for target in TASKS[task].targets]
"""Those of a quick project. Like one from the first release, it has no emotion task."""


class Workspace:
    def __init__(self, root, **environment):
        self.root, self.environment = Path(root), environment

    @classmethod
    def create(cls, root, quick=True):
        """With `quick`, both tasks train briefly on a small generated corpus in `corpora/own`."""
        create_project(root)
        workspace = cls(root)
        if quick:
            generate(root / "corpora" / "own", speakers=8, sentences=5)
            workspace.set_quick()
        return workspace

    def set_quick(self, *left_out):
        quick = {
            path: value
            for path, value in flatten(QUICK, "tasks.").items()
            if path.split(".")[2] not in left_out
        }
        self.set(quick | {f"tasks.{task}.corpus": "corpora/own" for task in QUICK})
        if "emotion" in YAML().load(self.root / "params.yaml")["tasks"]:
            self.set({"tasks.emotion": ...})

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Workspace(root, **self.environment)

    @property
    def project(self):
        return Project(self.root)

    @property
    def registry(self):
        return Registry(self.project)

    def set(self, values):
        """Change parameters by dotted path. `...` deletes one."""
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for path, value in values.items():
            *parents, leaf = path.split(".")
            section = params
            for parent in parents:
                section = section.setdefault(parent, {})
            if value is ...:
                del section[leaf]
            else:
                section[leaf] = value
        yaml.dump(params, self.root / "params.yaml")

    def start(self, *command, **options):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path} | self.environment
        return subprocess.Popen(list(map(str, command)), cwd=self.root, env=environment, text=True, **options)

    def run(self, *command, ok=True):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate()
        assert (process.returncode == 0) == ok, (
            f"{command} exited with {process.returncode}:\n{out}\n{errors}"
        )
        assert "Traceback" not in errors, errors
        return Output(out, errors)

    def repro(self, *arguments, ok=True):
        return self.run("dvc", "repro", *arguments, ok=ok)

    def run_stages(self, until="publish"):
        """In this process, which spares the seconds that each stage takes to import its libraries."""
        project = self.project
        for name in STAGES[: STAGES.index(until) + 1]:
            stage = importlib.import_module(f"timbrel.pipeline.{name}")
            for task in [()] if name in ("fingerprints", "publish") else [(task,) for task in project.tasks]:
                stage.run(project, *task)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message", "Change the project")

    def metrics(self, task):
        return json.loads(self.project.outputs(task).metrics.read_text())

    def champions(self):
        return {target: version.number for target, version in self.registry.champions().items()}

    def runs(self, task):
        client = self.registry.client
        return client.search_runs(
            [client.get_experiment_by_name(self.project.experiment(task)).experiment_id]
        )

    @contextmanager
    def serving(self, url, *command):
        """Run a server until the block ends."""
        process = self.start(*command)
        try:
            wait_until(
                lambda: process.poll() is not None or httpx.get(url, trust_env=False).status_code < 500
            )
            assert process.poll() is None, f"{command} stopped"
            yield process
        finally:
            kill_tree(process.pid)
            process.wait()


class Output:
    def __init__(self, out, errors):
        self.out, self.errors, self.text = out, errors, out + errors

    @property
    def stages(self):
        """Those that ran, besides the two that always do."""
        return set(re.findall(r"Running stage '(.+)'", self.text)) - {"fingerprints", "publish"}

    @property
    def extracted(self):
        return sum(map(int, re.findall(r"extracted (\d+) of", self.text)))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, OSError):
            if condition():
                return
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
