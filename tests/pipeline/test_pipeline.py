"""`dvc repro` on a small project: what it produces, and what it does not do again."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from workspace import ALL_TARGETS, Workspace

from timbrel.tasks.bundle import stored_hash

FIRST = dict.fromkeys(ALL_TARGETS, 1)
LOAD_WITH_MLFLOW = "import mlflow; mlflow.pyfunc.load_model('models:/timbrel-own-arousal@champion')"


def models(workspace):
    return {path.name: stored_hash(path) for path in workspace.root.glob("outputs/*/models/*")}


def manifest(workspace):
    return pd.read_csv(workspace.root / "corpora/own/manifest.csv")


def save_manifest(workspace, rows):
    rows.to_csv(workspace.root / "corpora/own/manifest.csv", index=False)


def test_a_run_ends_with_four_champions_and_a_summary_without_warnings(trained):
    assert trained.champions() == FIRST
    log = trained.root.with_suffix(".log").read_text()
    assert log.count("promoted to champion") == 4
    assert "timbrel-own-speaker v1 (synthetic)" in log
    assert "warn" not in log.lower()


@pytest.mark.parametrize(
    ("task", "score"), [("attributes", "test_ccc_valence"), ("speaker", "test_accuracy_angry")]
)
def test_mlflow_holds_the_search_its_trials_and_the_final_run(trained, task, score):
    runs = sorted(trained.runs(task), key=lambda run: run.data.tags["kind"])
    final, search, *trials = runs
    assert [run.data.tags["kind"] for run in runs] == ["final", "search", "trial", "trial"]
    for run in runs:
        assert run.info.status == "FINISHED"
        assert "synthetic" in run.info.run_name
        assert {"mlflow.source.git.commit", "data_hash", "device"} <= set(run.data.tags)
        assert min(run.data.metrics["seconds"], run.data.metrics["peak_memory_mb"]) > 0
    client = trained.registry.client
    for trial in trials:
        assert trial.data.tags["mlflow.parentRunId"] == search.info.run_id
        assert {"depth", "width"} <= set(trial.data.params)
        assert len(client.get_metric_history(trial.info.run_id, "dev_score")) > 1
    assert final.data.metrics[score] == trained.metrics(task)[score]
    kept = {
        each.path for path in (None, "sources") for each in client.list_artifacts(final.info.run_id, path)
    }
    assert {"index.html", "labels.parquet", "sources/params.yaml", "sources/dvc.lock"} <= kept


def test_a_second_run_trains_and_publishes_nothing(workspace):
    assert workspace.repro().stages == set()
    assert [len(workspace.registry.versions(name)) for name in workspace.registry.names()] == [1] * 4
    assert len(workspace.runs("attributes")) == 4
    assert "test_ccc_mean" in workspace.run("dvc", "metrics", "show", "--json").out
    assert "WARNING" not in workspace.run("dvc", "plots", "show").text


def test_champions_survive_a_rename_and_a_deleted_store_is_refilled_without_training(workspace, tmp_path):
    shutil.rmtree(workspace.root / ".timbrel")
    moved = Workspace(workspace.root.rename(tmp_path / "renamed"))
    moved.run(sys.executable, "-c", LOAD_WITH_MLFLOW)
    moved.run("timbrel", "predict", "corpora/own/wav/s01_t1_angry_1.wav")
    assert not workspace.root.exists()

    (moved.root / "mlflow.db").unlink()
    shutil.rmtree(moved.root / "mlruns")
    assert moved.repro().stages == set()
    moved.run(sys.executable, "-c", LOAD_WITH_MLFLOW)
    assert moved.run("timbrel", "models").out.count("champion") == 4
    assert len(list(moved.root.glob("mlruns/*/*/artifacts/index.html"))) == 2


def test_one_more_clip_is_the_only_one_extracted_and_moves_no_other(workspace):
    workspace.set({"tasks.speaker": ...})
    rows, folder = manifest(workspace), workspace.root / "corpora/own"
    split_file = workspace.project.split_file("attributes").read_text()
    samples, rate = soundfile.read(folder / rows["file"][0])
    soundfile.write(folder / "new.wav", samples[::-1], rate)
    save_manifest(workspace, pd.concat([rows[:1].assign(file="new.wav"), rows]))
    assert workspace.repro("features@attributes").extracted == 1
    assert workspace.project.split_file("attributes").read_text().startswith(split_file)


def test_test_labels_and_row_order_change_no_model(workspace):
    """The models are trained again from nothing, which also shows that a seed fixes the result."""
    before, scores = models(workspace), workspace.metrics("attributes")
    outputs, rows = workspace.project.outputs, manifest(workspace)
    in_test = [
        rows["file"].isin(pd.read_parquet(outputs(task).test)["file"]) for task in ("attributes", "speaker")
    ]
    in_both = in_test[0] & in_test[1]
    rows.loc[in_both, "arousal"] = 6 - rows["arousal"]
    rows.loc[in_both, "emotion"] = "sad"
    save_manifest(workspace, rows.sample(frac=1, random_state=0))
    (workspace.root / ".timbrel/optuna.db").unlink()
    for task in ("attributes", "speaker"):
        shutil.rmtree(outputs(task).models)
        outputs(task).chosen.unlink()
    shutil.rmtree(workspace.root / ".dvc/cache")

    assert {"search@attributes", "train@attributes", "train@speaker"} <= workspace.repro().stages
    assert models(workspace) == before
    assert workspace.metrics("attributes")["test_ccc_arousal"] < scores["test_ccc_arousal"]
    assert workspace.metrics("attributes")["test_ccc_valence"] == scores["test_ccc_valence"]


def test_a_noise_folder_is_a_training_input(workspace):
    workspace.set({"tasks.attributes": ..., "tasks.speaker.search.trials": 0})
    workspace.set({"tasks.speaker.model.noise.folder": "noise"})
    assert "'noise' is missing" in workspace.repro(ok=False).errors
    (workspace.root / "noise").mkdir()
    seen = set()
    for seed in range(2):
        soundfile.write(
            workspace.root / "noise/hiss.wav", np.random.default_rng(seed).normal(0, 0.1, 48_000), 16_000
        )
        workspace.repro("train@speaker")
        seen.add(models(workspace)["speaker"])
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows.drop(columns=["arousal", "valence", "dominance"]), "arousal"),
        (lambda rows: rows.assign(valence=["high", *rows["valence"][1:]]), '"high"'),
    ],
)
def test_a_bad_corpus_stops_the_pipeline_before_training(workspace, damage, message):
    workspace.set({"tasks.speaker": ..., "tasks.attributes.data.max_unusable": 0})
    save_manifest(workspace, damage(manifest(workspace)))
    output = workspace.repro(ok=False)
    assert message in output.errors
    assert output.stages <= {"prepare@attributes", "validate@attributes"}


def test_demo_champions_are_left_out_once_a_task_is_real(workspace):
    registry = workspace.registry
    real = registry.resolve("arousal")
    demo = registry.register("timbrel-demo-arousal", registry.bundle(real), real.run_id, None, {})
    registry.set_champion(demo, [])
    workspace.set({"tasks.attributes.corpus": "demo"})
    assert list(workspace.champions()) == ["speaker"]
    workspace.set({"tasks.speaker.corpus": "demo"})
    assert list(workspace.champions()) == ["arousal"]
