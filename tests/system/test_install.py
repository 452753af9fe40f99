"""Timbrel installed, not cloned."""

import shutil
import subprocess
import sys

import pytest
from workspace import ALL_TARGETS, CHECKOUT, QUICK, Workspace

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

    for name, origin in (("wheel", wheel), ("git", f"git+{source.root.as_uri()}")):
        pip.run("pip", "uninstall", "--yes", "timbrel")
        pip.run("pip", "install", "--constraint", CHECKOUT / "constraints.txt", origin)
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
    assert "needs Python 3.11 or newer, not 3.9" in old.run("make", "repro", ok=False).errors

    assert source.run("make", "repro").out.count("promoted to champion") == 4
    again = source.run("make", "repro")
    assert again.stages == set()
    assert "Installing" not in again.out
