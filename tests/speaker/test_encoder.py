"""Pretrained speaker encoders, and timelines with one."""

import itertools
import shutil

import numpy as np
import pytest
import soxr
from onnx import TensorProto, helper
from workspace import Workspace

import timbrel
from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.audio.speech import find_speech
from timbrel.features.speaker_encoder import SpeakerEncoder
from timbrel.support.errors import SettingsError

ENROLLED, STRANGERS = ["03", "08", "10", "13", "14", "16"], ["09", "15"]


@pytest.fixture(scope="module")
def weights(corpora):
    if not (path := corpora.parent / "encoders/campplus.onnx").is_file():
        pytest.skip("there is no encoders/campplus.onnx beside TIMBREL_TEST_CORPORA")
    return path


@pytest.fixture(scope="module")
def project(corpora, weights, tmp_path_factory):
    """Six of EmoDB's speakers, with the encoder named by a path in the project."""
    workspace = Workspace.create(tmp_path_factory.mktemp("encoder"), quick=False)
    (folder := workspace.root / "corpora/some").mkdir(parents=True)
    for speaker in ENROLLED:
        for path in sorted(corpora.glob(f"emodb/wav/{speaker}*"))[::3]:
            shutil.copyfile(path, folder / path.name)
    shutil.copyfile(weights, workspace.root / "encoder.onnx")
    changes = {
        "corpus": "corpora/some",
        "features": ["encoder.onnx"],
        "search.trials": 0,
        "model.mixtures": 16,
    }
    changes |= {"model.copies": 2, "model.noise.copies": 0, "scoring.conditions": ["telephone"]}
    workspace.set(
        {"tasks.attributes": ..., "tasks.emotion": ...}
        | {f"tasks.speaker.{name}": value for name, value in changes.items()}
    )
    workspace.log = workspace.repro().out
    return workspace


def speech_of(corpora, speaker):
    """Neutral and bored sentences without their pauses, none of which trained."""
    paths = [path for index, path in enumerate(sorted(corpora.glob(f"emodb/wav/{speaker}*"))) if index % 3]
    return (find_speech(decoding.load(path)).joined() for path in paths if path.name[5] in "NL")


def test_the_encoder_tells_voices_apart_with_either_window(corpora, weights):
    clips = [clip for speaker in ("03", "10") for clip in itertools.islice(speech_of(corpora, speaker), 2)]
    encoders = [SpeakerEncoder(f"{weights}{window}") for window in ("", "#hamming")]
    assert [encoder.describe()["window"] for encoder in encoders] == ["povey", "hamming"]
    for encoder in encoders:
        embeddings = np.vstack([encoder(clip) for clip in clips])
        cosines = embeddings @ embeddings.T
        assert min(cosines[0, 1], cosines[2, 3]) > cosines[:2, 2:].max() + 0.1
        assert np.isfinite(encoder(clips[0][:100])).all()


def test_what_a_resampler_leaves_above_a_telephones_band_is_not_heard(corpora, weights):
    narrow = soxr.resample(next(speech_of(corpora, "03")), SAMPLE_RATE, 8000)
    encoder = SpeakerEncoder(str(weights))
    clean = soxr.resample(narrow, 8000, SAMPLE_RATE)
    rounded = np.round(clean * 2**13) / 2**13
    assert (encoder(clean) @ encoder(rounded).T).item() > 0.97


def write_encoder(path, output):
    bank = helper.make_tensor_value_info("bank", TensorProto.FLOAT, [1, None, 80])
    embedding = helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 80])
    peak = helper.make_node("ReduceMax", ["bank"], [output], axes=[1], keepdims=0)
    graph = helper.make_graph([peak], "peaks", [bank], [embedding])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9)
    path.write_bytes(network.SerializeToString())


@pytest.mark.parametrize(
    ("name", "output", "window"),
    [
        ("someone/encoder", "embedding", "povey"),
        ("someone/encoder", "embs", "povey"),
        ("Wespeaker/encoder", "embedding", "hamming"),
    ],
)
def test_a_hub_name_takes_its_one_onnx_file_and_only_wespeakers_get_a_hamming_window(
    name, output, window, tmp_path_factory, monkeypatch
):
    (snapshot := tmp_path_factory.mktemp("hub") / "snapshots/commit").mkdir(parents=True)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **options: snapshot)
    with pytest.raises(SettingsError, match="holds 0 ONNX files"):
        SpeakerEncoder(name)
    write_encoder(snapshot / "model.onnx", output)
    assert SpeakerEncoder(name).describe()["window"] == window


def test_a_downloaded_wespeaker_file_gets_a_hamming_window_by_its_published_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_encoder(tmp_path / "voxceleb_resnet34_LM.onnx", "embs")
    assert SpeakerEncoder("voxceleb_resnet34_LM.onnx").describe()["window"] == "hamming"


def test_a_wrong_encoder_gets_a_remedy(tmp_path):
    (tmp_path / "text.onnx").write_text("version https://git-lfs")
    for name, message in [
        ("is13", "no speaker encoder"),
        ("absent.onnx", "is not in"),
        (f"{tmp_path}/text.onnx", "cannot be opened"),
        ("a.onnx#hann", "unknown window 'hann'"),
    ]:
        with pytest.raises(SettingsError, match=message):
            SpeakerEncoder(name)


def test_the_pipeline_trains_with_it_and_says_what_users_get(project):
    metrics = project.metrics("speaker")
    assert min(metrics["test_accuracy"], metrics["test_accuracy_under_telephone"]) > 0.9
    assert metrics["test_named_wrongly_under_telephone"] <= 0.05
    assert f"as recorded, {metrics['test_named_correctly']:.1%} are named correctly and" in project.log
    version = project.registry.resolve("speaker")
    assert "named correctly" in version.tags["gate.reason"]
    assert "speaker encoder encoder.onnx" in (project.registry.folder(version) / "MODEL_CARD.md").read_text()
    assert "same session" in (project.root / "reports/index.html").read_text().partition("The gate")[0]


def test_a_timeline_cuts_where_the_voice_changes_with_no_pause_and_tells_strangers_apart(
    project, corpora, monkeypatch
):
    monkeypatch.chdir(project.root / "corpora")  # the encoder is found from a folder below the project
    order = ["03", "09", "08", "15", "09", "03", "15"]
    sentences = {speaker: speech_of(corpora, speaker) for speaker in order}
    turns = [np.concatenate([next(sentences[speaker]), next(sentences[speaker])]) for speaker in order]
    rows = timbrel.load().predict((np.concatenate(turns), SAMPLE_RATE), timeline=True)

    ends = np.cumsum([len(turn) / SAMPLE_RATE for turn in turns])
    middles = ends - [len(turn) / SAMPLE_RATE / 2 for turn in turns]
    found = rows.iloc[np.searchsorted(rows["end"], middles)]
    assert list(found["voice"]) == ["03", "unknown-1", "08", "unknown-2", "unknown-1", "03", "unknown-2"]
    assert list(found["speaker"] == "unknown") == [speaker in STRANGERS for speaker in order]
    assert np.abs(ends[:, None] - rows["end"].to_numpy()).min(1).max() < 0.6
