"""Promotion, rollback and the roster, through the real pipeline and registry."""

import io
import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from timbrel.corpus.demo import generate
from timbrel.project.datasets import prepare_corpus
from timbrel.registry.promotion import bring_amendments_into_force, challenge, promote
from timbrel.support.errors import RegistryError
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import Verdict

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
    assert "not restored" in workspace.repro().out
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
    assert (workspace.root / "enrolments/own.dvc").is_file()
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
    assert not list((workspace.root / "enrolments/own").iterdir())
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


def test_a_newer_list_reaches_the_champion_and_an_older_one_moves_nothing(workspace):
    def roster_with(enrolments):
        enrolments.save()
        bring_amendments_into_force(workspace.registry, "timbrel-own-speaker")
        return workspace.registry.bundle(workspace.registry.resolve("speaker")).model.roster

    older = workspace.project.amendments("speaker").without("s01")
    assert min(roster_with(older)) == "s02"
    assert min(roster_with(older.without("s02"))) == "s03"
    assert min(roster_with(older)) == "s03"

    registry, first = workspace.registry, workspace.registry.resolve("speaker@1")
    with pytest.raises(RegistryError, match="git pull"):
        promote(registry, first)
    bundle = registry.bundle(first)
    retrained = replace(bundle, about=replace(bundle.about, origin="new"))
    challenger = registry.register(first.name, retrained, first.run_id, None, {})
    assert "git pull" in challenge(registry, challenger, lambda _: Verdict(True, ""), "").reason
    assert workspace.champions()["speaker"] == 3


def test_enrolment_audio_flatters_no_score_and_replaces_no_corpus_speaker(workspace):
    outputs = workspace.project.outputs("speaker")
    bundle, test = Bundle.load(outputs.models / "speaker"), pd.read_parquet(outputs.test)
    clip = workspace.project.corpus("speaker") / test["file"][0]
    enrolments = workspace.project.amendments("speaker")
    assert enrolments.adding("s01", [clip]).applied_to(bundle).hash == bundle.hash
    assert list(enrolments.adding("Ada", [clip]).applied_to(bundle).has_heard(test).nonzero()[0]) == [0]


def test_a_forgotten_speaker_is_left_out_of_every_task_on_that_corpus(workspace):
    workspace.project.amendments("speaker").without("s03").save()
    for task in workspace.project.tasks:
        speakers = set(prepare_corpus(workspace.project, task).clips["speaker"])
        assert "s03" not in speakers and len(speakers) == 7
