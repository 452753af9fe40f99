"""`timbrel upgrade` on projects that the release made."""

import shutil
import zipfile

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from workspace import Workspace

from timbrel.project.template import template_files
from timbrel.support.errors import RegistryError
from timbrel.tracking.connection import upgrade_store

OWN_STAGE = "\n  # Ours\n  notify:\n    cmd: echo done\n"


@pytest.fixture
def project(new_project, tmp_path):
    return Workspace(shutil.copytree(new_project, tmp_path / "project"))


def files(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def append(path, text):
    path.write_text(path.read_text() + text)


def test_an_old_project_is_told_once_and_a_second_upgrade_changes_nothing(project):
    append(project.root / "params.yaml", "# Our notes\n")
    project.run("dvc", "remote", "add", "--default", "store", "../store")
    kept = {name: (project.root / name).read_bytes() for name in ("params.yaml", ".dvc/config")}
    refused = project.repro(ok=False)
    assert refused.text.count("timbrel upgrade") == 1 and not refused.stages

    said = project.run("timbrel", "upgrade").out
    assert "Updated dvc.yaml" in said and "config" not in said
    for name, content in (template_files() | kept).items():
        assert (project.root / name).read_bytes() == content
    (wheel,) = (project.root / "wheels").iterdir()
    assert "timbrel/project/upgrade.py" in zipfile.ZipFile(wheel).namelist()
    requirements = (project.root / "requirements.txt").read_text().splitlines()
    assert requirements[0] == f"./wheels/{wheel.name}"
    assert any(line.startswith("pooch==") for line in requirements)

    before = files(project)
    assert project.run("timbrel", "upgrade").out == "The project is up to date.\n"
    assert files(project) == before
    assert project.repro("prepare@speaker").stages == {"demo", "prepare@speaker"}


def test_an_edited_file_is_kept_and_its_edits_are_merged_beside_it(project):
    append(pipeline := project.root / "dvc.yaml", OWN_STAGE)
    edited = pipeline.read_text()
    assert "Kept your edited dvc.yaml" in project.run("timbrel", "upgrade").out
    assert "still waiting" in project.run("timbrel", "upgrade").out
    assert pipeline.read_text() == edited
    assert "Replace it by dvc.yaml.new" in project.repro(ok=False).errors

    (project.root / "dvc.yaml.new").replace(pipeline)
    assert pipeline.read_text() == template_files()["dvc.yaml"].decode() + OWN_STAGE
    assert "up to date" in project.run("timbrel", "upgrade").out


def test_windows_line_endings_are_no_edit_and_a_deleted_workflow_stays_deleted(project):
    pipeline = project.root / "dvc.yaml"
    pipeline.write_bytes(pipeline.read_bytes().replace(b"\n", b"\r\n"))
    shutil.rmtree(project.root / ".github")
    project.run("timbrel", "upgrade")
    assert pipeline.read_bytes() == template_files()["dvc.yaml"]
    assert not (project.root / ".github").exists()


def test_pins_move_and_a_users_own_requirements_stay(project):
    listing = project.root / "requirements.txt"
    own = [
        "# For our notebooks",
        "--extra-index-url https://example.invalid",
        "seaborn==0.13.0",
        "torch>=2.11,<3",
    ]
    pins = [line for line in listing.read_text().splitlines() if not line.startswith(("torch", "numpy"))]
    listing.write_text("\n".join([*pins, "numpy==2.0.0  # arrays", *own]))
    assert "numpy==" in project.run("timbrel", "upgrade").out
    lines = listing.read_text().splitlines()
    assert set(own) <= set(lines) and sum(line.startswith("torch") for line in lines) == 1
    (numpy,) = (line for line in lines if line.startswith("numpy"))
    assert numpy.endswith("  # arrays") and "2.0.0" not in numpy


def test_a_project_from_a_newer_timbrel_is_left_alone(project):
    (wheel,) = (project.root / "wheels").iterdir()
    wheel.rename(wheel.with_name("timbrel-99.0-py3-none-any.whl"))
    before = files(project)
    assert "newer than this one" in project.run("timbrel", "upgrade", ok=False).errors
    assert files(project) == before


def test_a_store_from_an_earlier_mlflow_is_migrated(project, monkeypatch):
    database = project.root / "mlflow.db"
    project.registry.store.experiment_id("kept")
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    # MLflow migrates by itself when a whole table is missing, and refuses when only columns are.
    monkeypatch.setattr("mlflow.store.db.utils._all_tables_exist", lambda _: True)
    moved = Workspace(shutil.copytree(project.root, project.root.with_name("moved")))
    with pytest.raises(RegistryError, match="timbrel upgrade"):
        moved.registry.names()
    (said,) = upgrade_store(moved.project)
    assert said.startswith("Migrated mlflow.db")
    assert moved.registry.client.get_experiment_by_name("kept")
    (backup,) = moved.root.glob("mlflow.db.*.backup")
    assert backup.read_bytes() == database.read_bytes()
