import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import timbrel  # noqa: F401  (switches telemetry off before any test imports MLflow or DVC)

# Tests never touch a developer's own services, and act the same inside a pull request's CI job.
for name in ("MLFLOW_TRACKING_URI", "OPTUNA_STORAGE", "RAY_ADDRESS", "TIMBREL_CACHE", "GITHUB_EVENT_NAME"):
    os.environ.pop(name, None)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "Timbrel tests", f"GIT_{role}_EMAIL": "tests@example.invalid"}


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `emodb/wav`."""
    folder = os.environ.get("TIMBREL_TEST_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TIMBREL_TEST_CORPORA to a folder that holds emodb/wav")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def noises(corpora):
    if not (corpora / "noise").is_dir():
        pytest.skip("TIMBREL_TEST_CORPORA has no recordings in noise/train and noise/test")
    return corpora / "noise"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small project after `dvc repro`, built once for all workers. Tests that change it use `workspace`."""
    from workspace import Workspace

    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained"
    log = root.with_suffix(".log")
    with FileLock(root.with_suffix(".lock")):
        if not log.exists():
            shutil.rmtree(root, ignore_errors=True)
            project = Workspace.create(root)
            project.run("dvc", "add", "corpora/own")
            output = project.repro()
            project.commit()
            log.write_text(output.text)
    return Workspace(root)


@pytest.fixture
def workspace(trained, tmp_path):
    return trained.copy(tmp_path / "a project")


@pytest.fixture
def untrained(tmp_path):
    from workspace import Workspace

    from timbrel.project.scaffold import create_project

    create_project(tmp_path / "new")
    return Workspace(tmp_path / "new")
