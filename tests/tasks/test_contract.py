"""What every task must do, through the real stages, registry, report and server. A toy task must too."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tasks.toy import TOY
from workspace import QUICK, Workspace

import timbrel
from timbrel.corpus.demo import generate
from timbrel.project.datasets import read_dataset
from timbrel.project.results import read_choices, read_evaluation, read_predictions
from timbrel.report.readable import heading
from timbrel.serving.loading import locator
from timbrel.serving.server import Current, create_app
from timbrel.serving.uploads import Limits
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import TASKS

TOY_SECTION = {"corpus": "corpora/own", "search": {"trials": 2, "space": {"statistics": [40, 200]}}}


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """A project of the toy and emotion tasks. Its stages run in this process, which alone knows the toy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TASKS, TOY.name, TOY)
        workspace = Workspace.create(tmp_path_factory.mktemp("toy"), quick=False)
        generate(workspace.root / "corpora/own", speakers=8)
        workspace.set(
            {"tasks": {TOY.name: TOY_SECTION, "emotion": QUICK["attributes"] | {"corpus": "corpora/own"}}}
        )
        workspace.run_stages()
    return workspace


@pytest.fixture(params=[*TASKS.values(), TOY], ids=lambda task: task.name)
def task(request, monkeypatch):
    monkeypatch.setitem(TASKS, TOY.name, TOY)
    return request.param


@pytest.fixture
def home(task, request, monkeypatch):
    workspace = request.getfixturevalue("trained" if task.name in QUICK else "with_toy")
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture
def outputs(task, home):
    return home.project.outputs(task.name)


def test_its_splits_hold_out_what_it_asks(task, outputs):
    development, test = map(pd.read_parquet, (outputs.development, outputs.test))
    for column in ("speaker", "sentence"):
        assert set(test[column]).isdisjoint(development[column]) == (
            task.requirements.holds_out == f"{column}s"
        )


def test_the_search_chooses_for_every_target(task, outputs):
    assert set(read_choices(outputs)) == set(task.targets)


def test_a_model_survives_storage_and_scores_each_clip_by_itself(task, home, outputs, tmp_path):
    test = read_dataset(home.project, task.name, "test")
    for name in task.targets:
        bundle = Bundle.load(outputs.models / name)
        bundle.save(tmp_path / name)
        for file in ("bundle.json", "arrays.npz"):
            assert (tmp_path / name / file).read_bytes() == (outputs.models / name / file).read_bytes()
        together, alone = (
            bundle.model.scores({view: data.features(view) for view in bundle.model.views})
            for data in (test, test.where(test.clips.index == 3))
        )
        np.testing.assert_allclose(alone[0], together[3], atol=1e-3)
        assert list(bundle.model.decide(together)) == [column.name for column in bundle.target.columns]
        assert bundle.has_seen(pd.read_parquet(outputs.development)).all()
        assert not bundle.has_seen(test.clips).any()


def test_the_headline_and_the_gate_use_its_metric(task, home, outputs):
    test, predictions = pd.read_parquet(outputs.test), read_predictions(outputs)
    for name, target in task.targets.items():
        score = task.metric.statistic(test[target.label].to_numpy(), predictions[target.judged].to_numpy())
        assert read_evaluation(outputs).targets[name].headline == pytest.approx(score)
        tags = home.registry.resolve(name).tags
        assert tags["score"] == f"{task.metric.name} {score:.3f}"
        figures = json.loads(tags["gate.figures"])
        assert (figures["metric"], figures["parts"]["as recorded"]["challenger"]) == (
            task.metric.name,
            pytest.approx(score, abs=1e-3),
        )


def test_the_report_and_the_card_show_each_model(task, home, outputs):
    page = (home.root / "reports/index.html").read_text()
    assert "<img" in page.partition(f'id="{task.name}"')[2].partition("The gate")[0]
    for name, scores in read_evaluation(outputs).targets.items():
        version = home.registry.resolve(name)
        assert str(version) in page and version.tags["gate.reason"] in page
        card = (home.registry.folder(version) / "MODEL_CARD.md").read_text()
        assert task.limits in card and all(metric in card for metric in scores.metrics)


def test_it_is_scored_under_each_condition_everywhere(task, home, outputs):
    (final,) = (run for run in home.runs(task.name) if run.data.tags["kind"] == "final")
    page = (home.root / "reports/index.html").read_text()
    for name, scores in read_evaluation(outputs).targets.items():
        assert list(scores.versions) == ["as recorded", *home.project.task(task.name).scoring.conditions]
        card = (home.registry.folder(home.registry.resolve(name)) / "MODEL_CARD.md").read_text()
        for condition, row in list(scores.versions.items())[1:]:
            (key,) = (
                key
                for key in scores.metrics
                if key.endswith(f"under_{condition}") and task.metric.name.lower().replace(" ", "_") in key
            )
            score = row[task.metric.name]
            assert home.metrics(task.name)[key] == final.data.metrics[key] == pytest.approx(score, abs=1e-6)
            assert f"{condition.capitalize()}: {task.metric.name} {score:.3f}" in card
            assert f'>{condition}</td><td data-label="{heading(task.metric.name)}">{score:.3f}</td>' in page


def test_python_and_the_server_give_its_columns(task, home, outputs):
    expected = read_predictions(outputs).iloc[0].to_dict()
    path = home.project.corpus(task.name) / pd.read_parquet(outputs.test)["file"][0]
    client = TestClient(create_app(Current(locator(task=task.name)), Limits()))
    served = client.post("/predict", files={"audio": path.read_bytes()}).json()
    for row in (served, timbrel.load(task=task.name).predict(path).iloc[0]):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from timbrel.project.layout import Project; Project.find().params", "torch pandas"),
        (
            "import glob, timbrel; timbrel.load(*glob.glob('outputs/*/models/*')).predict('corpora/own/wav')",
            "dvc mlflow optuna great_expectations matplotlib",
        ),
    ],
    ids=["parameters", "predictions"],
)
def test_light_work_imports_nothing_heavy(trained, code, absent):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not set(subprocess.check_output(command, cwd=trained.root, text=True).split()) & set(
        absent.split()
    )
