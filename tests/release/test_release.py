"""What users stored with the release opens whole in today's code."""

import base64

import mlflow
import optuna
import pandas as pd
import pytest

import timbrel

pytestmark = pytest.mark.slow

CORPUS_SPEAKERS = {f"s0{number}" for number in range(1, 9)}


def assert_same(rows, expected):
    expected = pd.DataFrame(expected).drop(columns="file")
    pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False, atol=1e-3, rtol=0)


def roster(workspace):
    registry = workspace.registry
    return set(registry.bundle(registry.resolve("speaker")).model.roster)


def test_its_runs_versions_and_studies_are_listed(release, old):
    assert old.run("timbrel", "models").out == release.listing
    assert old.champions() == {"arousal": 1, "valence": 1, "dominance": 1, "speaker": 3}
    runs = [run for task in old.project.tasks for run in old.runs(task)]
    assert {run.info.run_id: run.data.metrics for run in runs} == release.runs
    assert len(runs) == 13
    studies = optuna.get_all_study_summaries(f"sqlite:///{old.project.state}/optuna.db")
    assert [study.n_trials for study in studies] == [2, 2, 2]


def test_every_version_export_and_speaker_system_predicts_the_same(release, old):
    assert len(release.predictions) == 7 + 1 + 8
    for reference, expected in release.predictions.items():
        assert_same(timbrel.load(reference).predict(release.clips), expected)


def test_mlflows_pyfunc_predicts_the_same(release, old):
    audio = pd.DataFrame({"audio": [base64.b64encode(clip.read_bytes()).decode() for clip in release.clips]})
    addresses = {f"models:/{name.replace('@', '/')}": name for name in release.predictions if "/" not in name}
    addresses |= {name: name for name in release.predictions if name.endswith("export")}
    assert len(addresses) == 8
    mlflow.set_tracking_uri(old.registry.client.tracking_uri)
    try:
        for address, name in addresses.items():
            assert_same(mlflow.pyfunc.load_model(address).predict(audio), release.predictions[name])
    finally:
        mlflow.set_tracking_uri(None)


def test_its_champion_still_enrols_forgets_and_rolls_back(release, old):
    assert roster(old) == CORPUS_SPEAKERS - {"s03"} | {"Zoë"}
    old.run("timbrel", "models", "promote", "speaker", 4)
    old.run("timbrel", "models", "rollback", "speaker")
    assert old.champions()["speaker"] == 3

    old.run("timbrel", "forget", "Zoë")
    old.run("timbrel", "enroll", "Ada", *release.enrolled_voice[:8])
    assert roster(old) == CORPUS_SPEAKERS - {"s03"} | {"Ada"}
    assert set(timbrel.load("speaker").predict(release.enrolled_voice[8:])["nearest_speaker"]) == {"Ada"}


def test_retraining_keeps_its_splits_and_enrolments_and_crowns_sturdy_models(release, old):
    def splits():
        parts = (
            path for task in old.project.tasks for path in old.root.glob(f"outputs/{task}/[dt]e*.parquet")
        )
        return {path: dict(pd.read_parquet(path)[["id", "split"]].to_numpy()) for path in parts}

    # Another seed would draw other splits, if the stored ones were not read.
    before = splits()
    old.set({"seed": 1, "tasks.speaker.model.system": "adapted-cascade"})
    said = old.run("timbrel", "upgrade").out
    assert said.count("which audio is in which split") == 2 and "clips of forgotten people" in said
    old.repro()
    assert splits() == before
    assert len(before) == 4
    changed = old.run("git", "diff", "splits", "enrolments").out.splitlines()
    assert all(",audio:" in line for line in changed if line.startswith(("+1", "-1", "+ ", "- ")))
    latest = old.registry.versions("old-own-speaker")[-1]
    assert latest.number == 5
    first = old.registry.client.get_logged_model(old.registry.model_id(old.registry.resolve("arousal@1")))
    assert "old-own-arousal" in first.tags["mlflow.modelVersions"] and first.params
    assert "test_ccc_arousal" in {metric.key for metric in first.metrics}
    assert set(old.registry.bundle(latest).model.roster) == CORPUS_SPEAKERS - {"s03"} | {"Zoë"}
    # Twenty test clips are too few for the gate to be sure about arousal, where the old model holds up best.
    for target in ("valence", "dominance"):
        champion = old.registry.bundle(old.registry.resolve(target))
        assert [view.preparation for view in champion.model.views] == ["speech"], target


def test_its_attribute_models_labels_can_be_erased(release, old):
    trained = old.registry.bundle(old.registry.resolve("arousal")).labels["speaker"]
    old.run("timbrel", "forget", name := min(set(trained) - {"s03"}), "--erase", "--yes")
    for model in old.registry.names():
        for version in old.registry.versions(model):
            bundle = old.registry.bundle(version)
            assert bundle.labels is None and name not in bundle.task.classes(bundle.model)
    assert roster(old) == CORPUS_SPEAKERS - {"s03", name} | {"Zoë"}
    assert_same(timbrel.load("arousal").predict(release.clips), release.predictions["old-own-arousal@1"])
