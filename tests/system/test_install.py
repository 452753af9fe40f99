"""Timbrel installed, not cloned."""

import io
import re
import shutil
import subprocess
import sys

import httpx
import pandas as pd
import pytest
from workspace import ALL_TARGETS, CHECKOUT, QUICK, Workspace, free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path):
    """The project's files without git, as a downloaded zip has them."""
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, tmp_path / "source" / name)
    return Workspace(tmp_path / "source")


def test_a_wheel_and_a_git_address_each_give_a_working_project(source, tmp_path):
    source.run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist")
    source.run("git", "init")
    source.commit()
    source.run(sys.executable, "-m", "venv", tmp_path / "venv")
    path = f"{tmp_path / 'venv/bin'}:/usr/bin:/bin"
    pip = Workspace(tmp_path, PATH=path)
    (wheel,) = (tmp_path / "dist").iterdir()
    # A user gets the newest release of each library. Only PyTorch is pinned here, to keep the download small.
    (pin := tmp_path / "torch.txt").write_text(
        re.search(r"^torch==.*", (CHECKOUT / "constraints.txt").read_text(), re.M)[0]
    )

    for name, origin in (("wheel", wheel), ("git", f"git+{source.root.as_uri()}")):
        pip.run("pip", "uninstall", "--yes", "timbrel")
        pip.run("pip", "install", "--constraint", pin, origin)
        pip.run("timbrel", "init", name)
        project = Workspace(tmp_path / name, PATH=path)
        project.set_quick()
        project.set({f"tasks.{task}.corpus": "demo" for task in QUICK})
        assert project.repro().out.count("promoted to champion") == 4
        assert set(project.champions()) == set(ALL_TARGETS)
        assert (project.root / ".github/workflows/retrain.yml").is_file()

    # The project carries its own Timbrel for CI, and an extra that is missing is named.
    pip.run("pip", "uninstall", "--yes", "timbrel")
    project.run("pip", "install", (project.root / "requirements.txt").read_text().split()[0])
    assert project.repro().stages == set()
    project.set({"tasks.attributes.features": ["openai/whisper-tiny"]})
    assert "pip install" in project.repro(ok=False).errors


def test_make_repro_works_in_a_zip_and_names_a_python_that_is_too_old(source, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.version_info = (3, 9, 0)\n")
    old = Workspace(source.root, PYTHONPATH=str(tmp_path))
    assert "needs Python 3.11 to 3.14, not 3.9" in old.run("make", "repro", ok=False).errors

    assert source.run("make", "repro").out.count("promoted to champion") == 5
    again = source.run("make", "repro")
    assert again.stages == set()
    assert "Installing" not in again.out


def clean_environment(folder):
    """A new virtual environment, used from a folder that is neither a project nor the export."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    # Compiling every module of PyTorch and SciPy would take most of these tests' time.
    options = {"PIP_CONSTRAINT": str(CHECKOUT / "constraints.txt"), "PIP_COMPILE": "false", "PYTHONPATH": ""}
    return Workspace(folder, PATH=f"{folder / 'venv/bin'}:/usr/bin:/bin", **options)


def from_readme(folder, language):
    return re.search(rf"```{language}\n(.*?)```", (folder / "README.md").read_text(), re.S)[1]


def test_an_export_installs_by_its_readme_and_predicts_offline_without_the_training_stack(trained, tmp_path):
    export, clips = tmp_path / "elsewhere/models", sorted(trained.root.glob("corpora/own/wav/*"))[::40]
    trained.run("timbrel", "models", "export", *trained.project.tasks, export)
    engineer = clean_environment(tmp_path)
    engineer.run("bash", "-c", from_readme(export, "sh").replace("DIR", "elsewhere/models"))
    installed = {line.partition("==")[0].lower() for line in engineer.run("pip", "freeze").out.split()}
    assert not installed & {"dvc", "mlflow", "optuna", "great_expectations", "opensmile", "matplotlib"}

    # Python asks this hook before any connection or look-up of a name.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nsys.addaudithook(lambda event, _: "
        "event in ('socket.connect', 'socket.getaddrinfo') and os._exit(3))\n"
    )
    offline = Workspace(tmp_path, **engineer.environment | {"PYTHONPATH": str(tmp_path)})
    there, here = (
        pd.read_csv(io.StringIO(place.run("timbrel", "predict", *clips, *options).out))
        for place, options in ((offline, ["--model", export]), (trained, []))
    )
    pd.testing.assert_frame_equal(there, here, atol=1e-4)
    assert "only predicts" in offline.run("timbrel", "models", ok=False).errors

    url = f"http://127.0.0.1:{(port := free_port())}"
    with engineer.serving(f"{url}/docs", "timbrel", "serve", "--model", export, "--port", port):
        served = httpx.post(f"{url}/predict", files={"audio": clips[0].read_bytes()}, trust_env=False).json()
    assert served["arousal"] == pytest.approx(here["arousal"][0], abs=1e-4)


def test_an_onnx_export_runs_by_its_readme_with_only_onnx_runtime_and_numpy(trained, tmp_path):
    trained.run("timbrel", "models", "export", "arousal", tmp_path / "DIR", "--format", "onnx")
    clip = shutil.copy(trained.root / "corpora/own/wav/s01_t1_sad_1.wav", tmp_path / "clip.wav")
    engineer = clean_environment(tmp_path)
    engineer.run("bash", "-c", from_readme(tmp_path / "DIR", "sh"))
    printed = engineer.run("python", "-c", from_readme(tmp_path / "DIR", "python")).out
    expected = pd.read_csv(io.StringIO(trained.run("timbrel", "predict", clip).out))["arousal"][0]
    assert float(dict(map(str.split, printed.splitlines()))["arousal"]) == pytest.approx(expected, abs=0.02)
