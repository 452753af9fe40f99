"""What an install takes, judged without installing Timbrel."""

import importlib.metadata
import os
import shutil
import sys
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from wheel.wheelfile import WheelFile
from workspace import CHECKOUT, Workspace, free_port

from timbrel.tracking.connection import connect

PINS = {
    canonicalize_name(name): version
    for line in (CHECKOUT / "constraints.txt").read_text().splitlines()
    if not line.startswith("#")
    for name, version in [line.split("==")]
}
DECLARED = list(
    map(Requirement, tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"])
)


@pytest.mark.parametrize("python", ["3.11.2", "3.14.0"], ids=["Debian 12", "newest"])
def test_the_pinned_libraries_admit_the_oldest_and_the_newest_python(python):
    pinned = [
        each
        for each in importlib.metadata.distributions()
        if PINS.get(canonicalize_name(each.name)) == each.version
    ]
    assert len(pinned) > 50
    assert not [
        each.name for each in pinned if python not in SpecifierSet(each.metadata.get("Requires-Python", ""))
    ]


def test_every_dependency_has_a_lowest_version_and_a_pin_above_it():
    for requirement in DECLARED:
        assert ">=" in str(requirement)
        assert PINS[canonicalize_name(requirement.name)] in requirement.specifier


def test_a_store_opens_in_its_own_folder_whatever_the_path_holds(untrained, tmp_path):
    moved = untrained.copy(tmp_path / "parent" / "my projé 100%20")
    connect(moved.project).create_experiment("kept")
    assert list(moved.root.parent.iterdir()) == [moved.root]
    assert connect(moved.copy(tmp_path / "plain").project).get_experiment_by_name("kept")
    # SQLAlchemy 2.0 does not decode the escapes in a database's address.
    assert "2.0.99" not in next(each.specifier for each in DECLARED if each.name == "sqlalchemy")


@pytest.mark.skipif(
    sys.platform != "linux" or bool(shutil.which("nvidia-smi")), reason="needs Linux without a GPU"
)
def test_linux_without_a_gpu_takes_pytorchs_cpu_build_where_it_can_be_reached(tmp_path):
    version = f"{PINS['torch']}+cpu"
    (folder := tmp_path / "index/torch").mkdir(parents=True)
    with WheelFile(folder / f"torch-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{wheel.dist_info_path}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
        )
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    (gpu := tmp_path / "bin/nvidia-smi").parent.mkdir()
    gpu.touch(0o755)

    def installs(port, **environment):
        target = tmp_path / "site"
        plain = {"PIP_CONFIG_FILE": os.devnull, "PIP_TARGET": str(target), "no_proxy": "127.0.0.1"}
        unset = [f"--unset={name}" for name in os.environ if name.startswith("PIP_")]
        assigned = [f"{name}={value}" for name, value in (plain | environment).items()]
        make = ["make", "cpu-torch", f"PIP={sys.executable} -m pip", f"TORCH_INDEX=http://127.0.0.1:{port}"]
        output = Workspace(CHECKOUT).run("env", *unset, *assigned, *make).out
        return (target / f"torch-{version}.dist-info").is_dir(), "takes the usual one" in output

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)
    ) as index:
        threading.Thread(target=index.serve_forever, args=[0.01], daemon=True).start()
        assert installs(index.server_port, PATH=f"{gpu.parent}:{os.environ['PATH']}") == (False, False)
        assert installs(index.server_port, PIP_FIND_LINKS=str(tmp_path)) == (False, False)
        assert installs(free_port()) == (False, True)
        assert installs(index.server_port) == (True, False)
        index.shutdown()


@pytest.mark.slow
def test_the_trainers_gpu_tests_run_on_a_machine_with_only_pytorch_and_its_like():
    absent = "av dvc mlflow onnxruntime opensmile optuna pandas psutil pydantic ruamel soxr tqdm transformers"
    script = (
        f"import sys, pytest; sys.modules.update(dict.fromkeys({absent.split()})); sys.exit(pytest.main())"
    )
    options = ["tests/gpu/test_trainers.py", "-q", "-p", "no:cacheprovider", "-k", "not dropout"]
    output = Workspace(CHECKOUT, TIMBREL_DEVICE="cpu").run(sys.executable, "-c", script, *options).out
    assert "passed" in output and "skipped" not in output
