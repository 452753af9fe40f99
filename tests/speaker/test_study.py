import numpy as np
import pandas as pd
import pytest
from workspace import Workspace

from timbrel.cli.study_speaker import speaker
from timbrel.studies import speaker_tables as tables
from timbrel.studies.speaker_interference import mix
from timbrel.support.errors import SettingsError

ANSWERS = pd.DataFrame(
    {
        "speaker": list("aabb"),
        "emotion": ["sad", "angry", "sad", ""],
        "gmm": list("abab"),
        "gmm-dnn": list("aaab"),
    }
)


def test_accuracy_by_emotion_counts_unlabelled_clips_only_in_the_total():
    table = tables.accuracy(ANSWERS).set_index("system")
    assert table.loc["gmm-dnn"].to_dict() == {"angry": 100, "sad": 50, tables.ALL: 75}


def test_the_mask_is_agreement_between_the_two_stages():
    (row,) = tables.mask(ANSWERS, "gmm", ["gmm-dnn", "gmm-cnn"]).to_numpy().tolist()
    assert row == ["gmm-dnn", 75, pytest.approx(200 / 3), 100, 0]


def test_the_papers_t_has_no_sample_size_in_it():
    assert tables.paper_t(np.array([4.0, 6, 8]), np.array([1.0, 3, 5])) == 1.5
    assert np.isnan(tables.paper_t(np.ones(3), np.ones(3)))


def test_the_paired_test_is_over_speakers():
    names = list("abcdef") * 50
    answers = pd.DataFrame({"speaker": names, "emotion": "", "good": names, "same": names, "bad": "nobody"})
    p = tables.significance(answers, ["good"]).set_index("against")["paired_p"]
    assert p.to_dict() == {"same": 1, "bad": pytest.approx(2 / 2**6)}


def test_interference_has_half_the_amplitude_of_the_speech():
    speech, noise = np.random.default_rng(0).normal(size=(2, 1000)) * [[0.1], [7]]
    assert (mix(speech, noise[:300], 250) - speech).std() == pytest.approx(speech.std() / 2)


def test_an_unknown_system_is_refused():
    with pytest.raises(SettingsError, match="no system 'hmm'"):
        speaker(system=["hmm"])


def test_the_study_writes_tables_figures_and_a_run_for_each_system(tmp_path, monkeypatch):
    workspace, systems = Workspace.create(tmp_path / "project"), ["adapted-cascade", "gmm-dnn", "gmm"]
    monkeypatch.chdir(workspace.root)
    speaker(system=systems)
    folder = workspace.root / "reports" / "studies" / "speaker" / "own"
    written = {
        f"{name}.{kind}"
        for name in ("accuracy", "significance", "interference", "mask")
        for kind in ("csv", "md", "tex")
    }
    assert written | {"accuracy.png", "interference.pdf"} <= {file.name for file in folder.iterdir()}

    client = workspace.registry.client
    experiment = client.get_experiment_by_name(f"{workspace.project.experiment('speaker')}-study")
    runs = {
        run.data.params.get("system"): run.data.metrics
        for run in client.search_runs([experiment.experiment_id])
    }
    overall = pd.read_csv(folder / "interference.csv").set_index(["emotion", "system"]).loc[tables.ALL]
    for system in systems:
        assert 100 * runs[system]["test_accuracy"] == pytest.approx(overall["clean"][system], abs=0.01)
        assert 100 * runs[system]["test_distorted_accuracy"] == pytest.approx(
            overall["distorted"][system], abs=0.01
        )
    assert overall["loss"]["gmm"] > 0

    workspace.set({"tasks.speaker.model.noise.folder": "corpora/own"})
    with pytest.raises(SettingsError, match="also used to augment the training clips"):
        speaker(interference=workspace.root / "corpora" / "own")
