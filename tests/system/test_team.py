"""The pipeline on shared services: as CI runs it, on a cluster, and with several users at once."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile
from ruamel.yaml import YAML
from workspace import ALL_TARGETS, CHECKOUT, Output, Workspace, free_port, kill_tree, wait_until

from timbrel.metrics.bootstrap import PairedDifference
from timbrel.registry.promotion import challenge
from timbrel.support.records import RunRecord
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import GateFigures, Verdict

pytestmark = pytest.mark.slow


def play(job, origin, folder, **environment):
    """Run a job's own commands in a fresh clone. Installing is the one step left out."""
    subprocess.run(["git", "clone", "--quiet", origin, folder], check=True)
    summary = folder.with_suffix(".md")
    runner = Workspace(folder, GITHUB_STEP_SUMMARY=str(summary), **environment)
    steps = YAML(typ="safe").load(folder / ".github/workflows/retrain.yml")["jobs"][job]["steps"]
    (step,) = [step for step in steps if "run" in step and step["name"] != "Install"]
    return runner, runner.run("bash", "-e", "-c", step["run"]), summary.read_text(), set(step["env"])


def test_ci_retrains_on_new_recordings_and_a_pull_request_only_reports(shared, tmp_path):
    origin, author = tmp_path / "origin.git", Workspace.create(tmp_path / "author")
    author.run("git", "init", "--bare", "--initial-branch", "main", origin)
    author.run("git", "remote", "add", "origin", origin)
    shared.add_remote(author)
    shutil.copyfile(CHECKOUT / "data.dvc", author.root / "data.dvc")  # pinned, absent and not configured

    def share():
        author.run("dvc", "add", "corpora/own")
        author.run("dvc", "push", "corpora/own.dvc")
        author.commit()
        author.run("git", "push", "--set-upstream", "origin", "main")

    share()
    _, _, summary, _ = play("report", origin, tmp_path / "pull-request", GITHUB_EVENT_NAME="pull_request")
    assert summary.count("this run promotes nothing") == 4
    assert author.registry.champion("timbrel-own-speaker") is None

    _, _, summary, variables = play("retrain", origin, tmp_path / "first")
    assert set(shared.environment) <= variables
    assert summary.count("promoted to champion") == 4
    author.run("git", "pull")
    assert (author.root / "dvc.lock").is_file()
    split_file = author.project.split_file("speaker").read_text()

    corpus = author.root / "corpora/own"
    rows = pd.read_csv(corpus / "manifest.csv")
    added = rows[::33].assign(file=lambda new: new["file"].str.replace("wav/", "wav/new-"))
    for old, new in zip(rows["file"][::33], added["file"], strict=True):
        samples, rate = soundfile.read(corpus / old)
        soundfile.write(corpus / new, 0.8 * samples, rate)
    pd.concat([rows, added]).to_csv(corpus / "manifest.csv", index=False)
    share()
    runner, output, summary, _ = play("retrain", origin, tmp_path / "second")
    assert {"train@attributes", "train@speaker"} <= output.stages
    # Only the evaluation, after the search, hears the test clips under conditions, and those are not pushed.
    before_the_search = Output("", output.errors.partition(" is best")[0])
    assert before_the_search.extracted == len(runner.project.tasks) * len(added)
    assert summary.count("for the champion") == 4
    assert runner.project.split_file("speaker").read_text().startswith(split_file)

    # The author has trained nothing, and predicts with the team's champions.
    assert set(author.champions()) == set(ALL_TARGETS)
    author.run("timbrel", "predict", corpus / rows["file"][0])
    stored = [path for root in (runner.root, shared.folder) for path in root.rglob("*") if path.is_file()]
    logged = [run.to_dictionary() for task in runner.project.tasks for run in runner.runs(task)]
    assert shared.secret not in output.text + summary + str(logged)
    assert not [path for path in stored if shared.secret.encode() in path.read_bytes()]


def test_without_services_ci_runs_the_demo_and_says_so(tmp_path):
    author = Workspace.create(tmp_path / "author")
    author.commit()
    runner, _, summary, _ = play(
        "retrain", author.root, tmp_path / "job", MLFLOW_TRACKING_URI="", OPTUNA_STORAGE=""
    )
    assert "No DVC remote and no tracking server is set" in summary
    assert summary.count("timbrel-demo-") == 4
    assert runner.run("git", "status", "--porcelain").out == ""


def test_a_cluster_reproduces_emodb_although_a_node_dies(shared, cluster, corpora, tmp_path):
    def emodb_project(name):
        workspace = Workspace.create(tmp_path / name, quick=False)
        shutil.copytree(corpora / "emodb", workspace.root / "data", copy_function=shutil.copyfile)
        workspace.set({"project": name, "tasks.attributes": ..., "tasks.speaker.corpus": "data"})
        workspace.set({"tasks.emotion": ...})
        workspace.set({"tasks.speaker.search.trials": 4, "tasks.speaker.scoring.conditions": ["room"]})
        return workspace

    def worker_is_busy():
        titles = [" ".join(child.cmdline()) for child in psutil.Process(cluster.worker.pid).children(True)]
        return any(title.startswith("ray::_run") for title in titles)

    local, spread = emodb_project("local"), emodb_project("spread")
    local.environment = {"MLFLOW_TRACKING_URI": "", "OPTUNA_STORAGE": ""}
    spread.environment = cluster.environment
    shared.add_remote(spread)
    spread.run("dvc", "add", "data")
    spread.repro("features@speaker")
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(spread.repro)
        wait_until(lambda: finished.done() or worker_is_busy())
        assert not finished.done(), finished.result().text
        kill_tree(cluster.worker.pid)
        finished.result()
    spread.run("dvc", "push")
    local.repro()

    features = [sorted(each.project.outputs("speaker").features.rglob("*.npy")) for each in (local, spread)]
    assert features[0]
    for here, there in zip(*features, strict=True):
        np.testing.assert_array_equal(np.load(here), np.load(there))
    assert spread.champions() == {"speaker": 1}
    assert len(spread.runs("speaker")) == 6
    accuracy = local.metrics("speaker")["test_accuracy"]
    assert spread.metrics("speaker")["test_accuracy"] == pytest.approx(accuracy, abs=0.02)


def test_of_two_publishers_the_later_must_beat_the_earlier(shared, trained, tmp_path):
    trained_bundle, name = (
        Bundle.load(trained.project.outputs("attributes").models / "arousal"),
        "race-arousal",
    )
    registries = [Workspace.create(tmp_path / machine, quick=False).registry for machine in "ab"]
    both_judging, quality = threading.Barrier(2, timeout=120), {}

    def publish(registry, level):
        bundle = replace(trained_bundle, about=replace(trained_bundle.about, origin=str(level)))
        registry.store.send([RunRecord(str(level), "race", "run")])
        version = registry.register(name, bundle, registry.store.run_id(str(level)), None, {})
        quality[version.number] = level

        def judge(champion):
            if champion is None:
                both_judging.wait()
            figures = GateFigures("CCC", "", 0.95, PairedDifference(0, 0, 0, 0, 0))
            return Verdict(champion is None or level > quality[champion.number], "", figures)

        return challenge(registry, version, judge, "terms")

    with ThreadPoolExecutor() as pool:
        decisions = list(pool.map(publish, registries, [1, 2]))
    assert quality[registries[0].champion(name).number] == 2
    assert sum(decision.figures.against_version is None for decision in decisions) == 1


@pytest.mark.parametrize(
    ("variable", "address", "service"),
    [
        ("MLFLOW_TRACKING_URI", "http://ada:hunter2@127.0.0.1:{}", "The MLflow server"),
        ("OPTUNA_STORAGE", "postgresql://ada:hunter2@127.0.0.1:{}/optuna", "Optuna's database"),
        ("RAY_ADDRESS", "127.0.0.1:{}", "The Ray cluster"),
    ],
)
def test_a_service_that_is_down_is_named_and_finished_work_is_kept(workspace, variable, address, service):
    workspace.set({"tasks.speaker": ..., "tasks.attributes.model.epochs": 10})
    workspace.environment = {variable: address.format(free_port())}
    output = workspace.repro(ok=False)
    assert output.errors.count(f"Error: {service} at 127.0.0.1:") == 1
    assert "hunter2" not in output.text
    workspace.environment = {}
    assert bool(workspace.repro().stages) == (variable != "MLFLOW_TRACKING_URI")
    assert len(workspace.runs("attributes")) == 8
