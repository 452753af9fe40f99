"""Promotion, rollback and the roster, through the real pipeline and registry."""

import base64
import io
import json
import shutil
import sqlite3
from contextlib import closing

import mlflow
import pandas as pd
import pytest

from timbrel.corpus.demo import generate
from timbrel.pipeline import publish
from timbrel.tasks.bundle import Bundle

UNDERTRAINED = {
    "tasks.speaker": ...,
    "tasks.attributes.search.trials": 0,
    "tasks.attributes.model.learning_rate": 1e-9,
}


def test_the_gate_refuses_promotes_and_lets_a_rollback_last(workspace):
    workspace.set(UNDERTRAINED)
    assert "timbrel models promote timbrel-own-arousal 2" in workspace.repro().out
    assert workspace.champions()["arousal"] == 1
    assert workspace.registry.resolve("arousal@2").tags["gate.passed"] == "false"

    workspace.run("timbrel", "models", "promote", "arousal", "2")
    workspace.set({"tasks.attributes.model.learning_rate": 0.002})
    workspace.commit()
    assert "this run promotes nothing" in workspace.run("dvc", "exp", "run", "--temp", "-S", "seed=0").out
    assert workspace.champions()["arousal"] == 2

    assert "promoted to champion" in workspace.repro().out
    champion = workspace.registry.resolve("arousal")
    figures = json.loads(champion.tags["gate.figures"])
    assert (champion.number, figures["against_version"]) == (3, 2)
    assert figures["low"] > 0
    assert champion.tags["gate.reason"] in (workspace.root / "reports/index.html").read_text()

    workspace.run("timbrel", "models", "rollback", "arousal")
    workspace.registry.client.delete_model_version("timbrel-own-arousal", "3")
    workspace.set({"tasks.attributes.gate.confidence": 0.9})
    assert "was the champion earlier" in workspace.repro().out
    assert workspace.champions()["arousal"] == 2
    workspace.run("timbrel", "models", "rollback", "arousal")
    assert workspace.champions()["arousal"] == 1
    assert "no earlier champion" in workspace.run("timbrel", "models", "rollback", "arousal", ok=False).errors


def test_enrolments_and_the_forgotten_outlast_retraining_and_rollback(workspace, tmp_path):
    generate(tmp_path / "other", seed=5, speakers=2, sentences=3)
    voice = sorted((tmp_path / "other").rglob("s02_*.wav"))

    def roster():
        return set(workspace.registry.bundle(workspace.registry.resolve("speaker")).model.roster)

    workspace.set({"tasks.attributes": ...})
    corpus_speakers = roster()
    workspace.run("timbrel", "enroll", "Zoë", *voice[:8])
    assert list(workspace.root.glob("enrolments/*.dvc"))
    predicted = pd.read_csv(io.StringIO(workspace.run("timbrel", "predict", *voice[8:]).out))
    assert set(predicted["nearest_speaker"]) == {"Zoë"}
    assert "v1, v2" in workspace.run("timbrel", "forget", "s03").out
    expected = corpus_speakers - {"s03"} | {"Zoë"}
    assert roster() == expected

    shutil.rmtree(tmp_path / "other")
    workspace.repro()
    latest = workspace.registry.versions("timbrel-own-speaker")[-1]
    workspace.run("timbrel", "models", "promote", "speaker", latest.number)
    assert workspace.champions()["speaker"] == latest.number
    assert "s03" not in set(pd.read_parquet(workspace.project.outputs("speaker").development)["speaker"])
    assert roster() == expected
    workspace.run("timbrel", "models", "rollback", "speaker")
    assert workspace.champions()["speaker"] != latest.number
    assert roster() == expected

    workspace.run("timbrel", "forget", "Zoë")
    assert not list(workspace.root.glob("enrolments/*/*"))
    workspace.run("timbrel", "models", "promote", "speaker", 2)
    assert roster() == corpus_speakers - {"s03"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["enroll", "Unknown", "corpora/own/wav"], "cannot be a speaker's name"),
        (["enroll", "s01", "corpora/own/wav/s01_t1_sad_1.wav"], "is a speaker of the corpus"),
        (["enroll", "Ada", "params.yaml"], "Nobody was enrolled"),
        (["forget", "nobody"], "knows 'nobody'"),
        (["models", "promote", "arousal", "9"], "has no version '9'"),
        (["models", "export", "aruosal", "out"], "No model is registered as 'aruosal'"),
        (["models", "export", "arousal", "splits"], "is not empty"),
        (["init", "."], "nothing was changed"),
    ],
)
def test_a_refused_command_says_why_and_changes_nothing(trained, command, message):
    assert message in trained.run("timbrel", *command, ok=False).errors
    assert trained.run("git", "status", "--porcelain").out == ""


def test_enrolment_audio_flatters_no_score_and_replaces_no_corpus_speaker(small):
    test = small.clips("speaker", "test")
    small.timbrel("enroll", "Ada", small.corpus / test["file"][0])
    assert list(small.champion().has_seen(test).nonzero()[0]) == [0]
    small.rename({"Bea": "ada"})
    small.run_stages("train")
    assert "enrolled" not in Bundle.load(small.project.outputs("speaker").models / "speaker").trained_on


def test_a_version_that_is_up_to_date_is_not_enrolled_again(small):
    small.timbrel("enroll", "Ada", *small.voice(7))
    champion = small.champion()
    assert small.project.amendments("speaker").applied_to(champion) is champion


def test_a_speaker_is_enrolled_after_the_champions_run_was_deleted_in_mlflow(small):
    small.registry.client.delete_run(small.latest().run_id)
    small.timbrel("enroll", "Ada", *small.voice(7))
    assert "Ada" in small.roster()


def test_a_joint_networks_versions_share_their_weights_and_each_stands_alone(rated_template, rated):
    for pattern in ("mlruns/*-attributes/models/*/artifacts", ".timbrel/cache/models/*"):
        files = list(rated_template.root.glob(f"{pattern}/data/bundle/arrays.npz"))
        assert len({file.stat().st_ino for file in files}) == len(files) - 1  # arousal and valence

    # Copying the project has parted the links, and a new version joins its equals again.
    registry = rated.registry
    registry.delete(registry.resolve("valence"))
    publish.run(rated.project)
    files = rated.root.glob("mlruns/*-attributes/models/*/artifacts/data/bundle/arrays.npz")
    assert [file.stat().st_nlink for file in files] == [2, 2]
    registry.delete(registry.resolve("arousal"))
    mlflow.set_tracking_uri(registry.client.tracking_uri)
    try:
        model = mlflow.pyfunc.load_model("models:/timbrel-own-valence@champion")
    finally:
        mlflow.set_tracking_uri(None)
    audio = base64.b64encode(rated.voice(7)[0].read_bytes()).decode()
    assert model.predict(pd.DataFrame({"audio": [audio]}))["valence"].notna().all()


def test_versions_that_the_first_release_left_unlinked_are_linked_once(rated):
    registry, version = rated.registry, rated.registry.resolve("valence")
    with closing(sqlite3.connect(rated.root / "mlflow.db")) as database, database:
        for table in ("logged_model_tags", "logged_model_params", "logged_model_metrics", "inputs"):
            database.execute(f"DELETE FROM {table}")
        database.execute("DELETE FROM registered_model_tags WHERE key = 'timbrel.project'")
    metrics = registry.client.get_run(version.run_id).data.metrics
    for _ in range(2):
        publish.run(rated.project)
    model = registry.client.get_logged_model(registry.model_id(version))
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": version.name, "version": 1}]
    assert model.params["width"] == "32"
    shown = [each.key for each in model.metrics]
    assert shown.count("test_ccc_valence") == 1 and all("valence" in key for key in shown)
    run = registry.client.get_run(version.run_id)
    assert run.data.metrics == metrics and len(run.outputs.model_outputs) == 2


def test_the_champion_follows_the_false_accept_rate_there_and_back(small):
    for rate in (0.01, 0.05):
        small.set({"tasks.speaker.model.false_accept_rate": rate})
        small.run_stages()
        assert small.registry.bundle(small.registry.resolve("speaker")).model.false_accept_rate == rate
    assert len(small.registry.versions(small.registry.resolve("speaker").name)) == 2
