"""A project made by the released Timbrel, which is installed from this repository's history."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from workspace import CHECKOUT, Workspace

RELEASE = "06c6afb"


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """The variables under which `timbrel` is the release. Its dependencies are those installed here."""
    folder = tmp_path_factory.mktemp("installed")
    archive = folder / "release.tar.gz"
    exported = ["git", "archive", "--prefix", "timbrel/", "--output", archive, RELEASE]
    if subprocess.run(exported, cwd=CHECKOUT).returncode:
        (pytest.fail if os.environ.get("GITHUB_ACTIONS") else pytest.skip)(f"git's history lacks {RELEASE}")
    site = folder / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
    Workspace(folder).run(*pip, "--target", site, archive)
    path = os.pathsep.join(map(str, [site / "bin", Path(sys.executable).parent, os.environ["PATH"]]))
    variables = {"PYTHONPATH": str(site), "PATH": path}
    found = Workspace(folder, **variables).run(
        sys.executable, "-c", "import timbrel; print(timbrel.__file__)"
    )
    assert found.out.startswith(str(site))
    return variables


@pytest.fixture(scope="session")
def new_project(environment, tmp_path_factory):
    """As the release's `timbrel init` leaves it."""
    folder = tmp_path_factory.mktemp("initialised")
    Workspace(folder, **environment).run("timbrel", "init", "old")
    return folder / "old"


@pytest.fixture(scope="session")
def release(environment, new_project, tmp_path_factory):
    """Both tasks, a second speaker system, an enrolment, a forgotten speaker, a rollback and an export."""
    folder = tmp_path_factory.mktemp("release")
    project = Workspace(new_project, **environment).copy(folder / "old")
    corpora = (
        "from pathlib import Path; from timbrel.corpus.demo import generate;"
        "generate(Path('corpora/own'), speakers=8); generate(Path('../other'), 5, speakers=2, sentences=3)"
    )
    project.run(sys.executable, "-c", corpora)
    project.set_quick("features", "scoring")
    project.run("dvc", "add", "corpora/own")
    project.repro()

    voice = sorted((folder / "other").rglob("s02_*.wav"))
    project.run("timbrel", "enroll", "Zoë", *voice[:8])
    project.run("timbrel", "forget", "s03")
    project.set({"tasks.speaker.model.system": "gmm-ubm"})
    project.repro()
    project.run("timbrel", "models", "promote", "speaker", 4)
    project.run("timbrel", "models", "rollback", "speaker")
    project.run("timbrel", "models", "export", "arousal", folder / "export")
    project.commit()

    clips = [*sorted(project.root.glob("corpora/own/wav/s0[1-4]_t2_[as]*.wav")), *voice[8:]]
    project.run(sys.executable, Path(__file__).with_name("released_side.py"), folder, *clips)
    return SimpleNamespace(
        root=project.root,
        clips=clips,
        enrolled_voice=voice,
        listing=project.run("timbrel", "models").out,
        **json.loads((folder / "seen.json").read_text()),
    )


@pytest.fixture
def old(release, tmp_path, monkeypatch):
    """A copy of the release's project, in the hands of today's code."""
    workspace = Workspace(release.root).copy(tmp_path / "old")
    monkeypatch.chdir(workspace.root)
    return workspace
