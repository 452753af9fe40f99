"""Every way of using a model gives the same answer."""

import base64
import io
import json
import shutil

import httpx
import mlflow
import numpy as np
import pandas as pd
import pytest
import soundfile
from fastapi.testclient import TestClient
from workspace import ALL_TARGETS, Workspace, free_port, wait_until

import timbrel
from timbrel.audio import decoding, profile
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.audio.windows import WINDOW_SECONDS
from timbrel.features.extraction import Extractor
from timbrel.serving.loading import locator
from timbrel.serving.pyfunc import AudioModel
from timbrel.serving.server import Current, create_app
from timbrel.serving.uploads import Limits
from timbrel.support.errors import BundleError
from timbrel.tasks.scoring import predict_clips

COLUMNS = ["arousal", "valence", "dominance", "speaker", "nearest_speaker", "speaker_score"]


@pytest.fixture
def predictor(trained, monkeypatch):
    monkeypatch.chdir(trained.root)
    return timbrel.load()


@pytest.fixture
def expected(trained):
    """The pipeline's predictions for the clips in both tasks' test sets, by path."""
    attributes, speaker = (
        pd.read_csv(trained.project.outputs(task).predictions) for task in trained.project.tasks
    )
    both = attributes.merge(speaker, on="file")[:3]
    assert len(both) == 3
    return both.set_index(both["file"].map(lambda file: trained.root / "corpora/own" / file))[COLUMNS]


def assert_same(rows, expected):
    rows = pd.DataFrame(rows).reset_index(drop=True)[expected.columns]
    pd.testing.assert_frame_equal(rows, expected.reset_index(drop=True), check_dtype=False, atol=1e-4)


def encoded(paths):
    return pd.DataFrame({"audio": [base64.b64encode(path.read_bytes()).decode() for path in paths]})


def test_the_command_line_python_and_the_pyfunc_agree_with_the_pipeline(trained, predictor, expected):
    paths = list(expected.index)
    assert_same(pd.read_csv(io.StringIO(trained.run("timbrel", "predict", *paths).out)), expected)
    assert_same(predictor.predict(paths), expected)
    assert_same(
        pd.concat([predictor.predict(soundfile.read(path, dtype="int16")) for path in paths]), expected
    )
    assert_same(timbrel.load("timbrel-own-valence@champion").predict(paths), expected[["valence"]])
    mlflow.set_tracking_uri(trained.registry.client.tracking_uri)
    try:
        for target in ALL_TARGETS:
            model = mlflow.pyfunc.load_model(f"models:/timbrel-own-{target}@champion")
            assert_same(model.predict(encoded(paths)), expected[[target]])
    finally:
        mlflow.set_tracking_uri(None)


def test_timbrel_serve_agrees_and_follows_the_alias(workspace, expected):
    url = f"http://127.0.0.1:{(port := free_port())}"
    with (
        workspace.serving(f"{url}/health", "timbrel", "serve", "--port", port),
        httpx.Client(trust_env=False) as web,
    ):
        answers = [
            web.post(f"{url}/predict", files={"audio": path.read_bytes()}).json() for path in expected.index
        ]
        assert_same(answers, expected)
        assert answers[0]["models"]["speaker"] == "timbrel-own-speaker v1 (synthetic)"
        assert "/predict" in web.get(f"{url}/openapi.json").json()["paths"]

        workspace.set({"tasks.attributes.corpus": "corpora/next"})  # must not take the served models away
        gone = answers[0]["nearest_speaker"]
        workspace.run("timbrel", "forget", gone)
        wait_until(lambda: "v2" in web.get(f"{url}/health").json()["models"]["speaker"])
        assert len(web.get(f"{url}/health").json()["models"]) == 4
        assert (
            web.post(url, files={"audio": expected.index[0].read_bytes()}).json()["nearest_speaker"] != gone
        )


def test_mlflow_models_serve_agrees_and_reads_no_path(trained, expected):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/timbrel-own-arousal@champion",
        "--env-manager",
        "local",
    ]
    with trained.serving(f"{url}/ping", *command, "--port", port):
        records = [*encoded(expected.index).to_dict("records"), {"audio": str(expected.index[0])}]
        answer = httpx.post(
            f"{url}/invocations", json={"dataframe_records": records}, timeout=120, trust_env=False
        )
    *scored, refused = answer.json()["predictions"]
    assert_same(scored, expected[["arousal"]])
    assert refused["arousal"] is None
    assert refused["error"]


def test_the_server_refuses_bad_uploads_with_a_reason(predictor, expected):
    client = TestClient(create_app(Current(locator()), Limits(megabytes=0.5, seconds=1)))
    path = expected.index[0]
    for upload, status, reason in [
        (b"not audio", 422, "cannot be scored"),
        (b"", 422, "empty"),
        (path.read_bytes(), 422, "limit"),
        (bytes(2**20), 413, "0.5 MB"),
        (f"ffconcat version 1.0\nfile '{path}'\n".encode(), 422, "cannot be scored"),
    ]:
        answer = client.post("/predict", files={"audio": ("clip.wav", upload)})
        assert (answer.status_code, reason in answer.json()["detail"]) == (status, True), answer.text
    assert client.post("/predict", data={"audio": str(path)}).status_code == 422
    assert client.post("/predict", content=path.read_bytes()).status_code == 422


def test_a_bad_file_gets_an_error_and_the_rest_are_scored(trained, expected, tmp_path):
    (tmp_path / "empty.wav").touch()
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    paths = [tmp_path / "empty.wav", tmp_path / "absent.wav", tmp_path / "silent.wav", expected.index[0]]
    trained.run("timbrel", "predict", *paths, "--format", "json", "--output", tmp_path / "out.json", ok=False)
    empty, absent, silent, good = json.loads((tmp_path / "out.json").read_text())
    assert [bool(row["error"]) for row in (empty, absent, silent, good)] == [True, True, False, False]
    assert (silent["speaker"], silent["arousal"]) == ("unknown", None)
    assert (silent["warning"], good["warning"]) == ("It is silent.", "")
    assert_same([good], expected[:1])


def test_an_export_predicts_without_the_store_unless_it_is_damaged_or_newer(trained, expected, tmp_path):
    trained.run("timbrel", "models", "export", "arousal", tmp_path / "model")
    output = Workspace(tmp_path).run("timbrel", "predict", "--model", "model", *expected.index)
    assert_same(pd.read_csv(io.StringIO(output.out)), expected[["arousal"]])
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert "Preparation: speech" in (tmp_path / "model/MODEL_CARD.md").read_text()

    bundle = tmp_path / "model/data/bundle"
    assert sorted(path.name for path in bundle.iterdir()) == ["arrays.npz", "bundle.json"]
    arrays = np.load(bundle / "arrays.npz", allow_pickle=False)
    assert all(arrays[name].dtype != object for name in arrays)
    for file, damage, message in [
        ("arrays.npz", lambda data: data[:-100], "not a whole model bundle"),
        ("bundle.json", lambda data: data.replace(b'"speech"', b'"none"'), "not a whole model bundle"),
        ("bundle.json", lambda data: data.replace(b'"format": 2', b'"format": 3', 1), "Upgrade Timbrel"),
    ]:
        copy = shutil.copytree(bundle, tmp_path / "copy", dirs_exist_ok=True)
        (copy / file).write_bytes(damage((copy / file).read_bytes()))
        with pytest.raises(BundleError, match=message):
            timbrel.load(copy)


def test_a_long_file_is_the_mean_of_its_windows_here_and_in_evaluation(trained, predictor, tmp_path):
    length = WINDOW_SECONDS * SAMPLE_RATE
    clips = [
        decoding.load(trained.root / f"corpora/own/wav/s01_t1_{emotion}_1.wav")
        for emotion in ("angry", "sad")
    ]
    parts = [np.resize(clip, length) for clip in clips]
    soundfile.write(tmp_path / "long.wav", np.concatenate([np.zeros(length), *parts]), SAMPLE_RATE)
    whole = predictor.predict(tmp_path / "long.wav")
    apart = [predictor.predict((part, SAMPLE_RATE))["arousal"][0] for part in parts]
    assert whole["arousal"][0] == pytest.approx(np.mean(apart), abs=1e-3)
    row = pd.DataFrame({"file": ["long.wav"], "start": np.nan, "end": np.nan, "duration": 3 * WINDOW_SECONDS})
    assert_same(predict_clips(predictor.bundles, row, Extractor(tmp_path, tmp_path)), whole[COLUMNS])


def test_a_timeline_finds_each_turn_and_skips_silence(trained, predictor):
    speakers, pause = [f"s0{1 + turn % 5}" for turn in range(20)], np.zeros(SAMPLE_RATE, np.float32)
    clips = [
        decoding.load(trained.root / f"corpora/own/wav/{speaker}_t2_happy_1.wav") for speaker in speakers
    ]
    rows = predictor.predict(
        (np.concatenate([part for clip in clips for part in (pause, clip)]), 16_000), timeline=True
    )
    ends = np.cumsum([1 + len(clip) / SAMPLE_RATE for clip in clips])
    assert list(rows["nearest_speaker"]) == speakers
    np.testing.assert_allclose(rows["end"], ends, atol=0.3)
    np.testing.assert_allclose(rows["start"], [1, *(ends[:-1] + 1)], atol=0.3)


@pytest.mark.parametrize(("rate", "subtype"), [(16_000, "FLOAT"), (16_000, "PCM_24"), (48_000, "PCM_16")])
def test_the_same_sound_in_another_format_gets_nearly_the_same_prediction(
    predictor, expected, tmp_path, rate, subtype
):
    import soxr

    samples = decoding.load(expected.index[0])
    soundfile.write(tmp_path / "clip.wav", soxr.resample(samples, SAMPLE_RATE, rate, "VHQ"), rate, subtype)
    row, clean = predictor.predict(tmp_path / "clip.wav").iloc[0], expected.iloc[0]
    assert row["speaker"] == clean["speaker"]
    np.testing.assert_allclose(row[COLUMNS[:3]].astype(float), clean[COLUMNS[:3]].astype(float), atol=0.15)


def test_gain_and_offset_move_no_prediction(predictor, expected):
    samples = decoding.load(expected.index[0])
    for changed in (samples / 10, samples * 0.9 / np.abs(samples).max(), samples + 0.2):
        row, clean = predictor.predict((changed, SAMPLE_RATE)).iloc[0], expected.iloc[0]
        assert row["speaker"] == clean["speaker"]
        np.testing.assert_allclose(
            row[COLUMNS[:3]].astype(float), clean[COLUMNS[:3]].astype(float), atol=0.01
        )


def test_every_way_of_predicting_says_why_noise_has_no_answer_and_warns_of_a_telephone(
    predictor, expected, tmp_path
):
    soundfile.write(
        noise := tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 48_000), SAMPLE_RATE
    )
    soundfile.write(call := tmp_path / "call.wav", decoding.load(expected.index[0])[::2], SAMPLE_RATE // 2)
    client = TestClient(create_app(Current(locator()), Limits()))
    served = [client.post("/predict", files={"audio": path.read_bytes()}).json() for path in (noise, call)]
    through_pyfunc = AudioModel(predictor).predict(encoded([noise, call]))
    for rows in (
        predictor.predict([noise, call]),
        predictor.predict([noise, call], timeline=True),
        pd.DataFrame(served),
        through_pyfunc,
    ):
        assert list(rows["warning"]) == [profile.NO_SPEECH, profile.NARROW_BAND]
        assert list(rows["arousal"].isna()) == [True, False] and rows["speaker"][0] == "unknown"


def test_channels_are_scored_apart_and_a_scan_says_what_it_passed_over(trained, expected, tmp_path):
    left, right = (decoding.load(path) for path in expected.index[:2])
    length = max(len(left), len(right))
    call = np.stack([np.pad(side, (0, length - len(side))) for side in (left, right)], 1)
    soundfile.write(tmp_path / "our call.wav", call, SAMPLE_RATE)
    (tmp_path / "notes.txt").touch()
    output = trained.run("timbrel", "predict", tmp_path, "--channels")
    rows = pd.read_csv(io.StringIO(output.out))
    assert "1 file was passed over" in output.errors and list(rows["channel"]) == [0, 1]
    np.testing.assert_allclose(rows["arousal"], expected["arousal"][:2], atol=0.1)

    turns = trained.run("timbrel", "predict", tmp_path, "--channels", "--timeline", "--format", "rttm").out
    fields = [line.split() for line in turns.splitlines()]
    assert [line[:3] for line in fields] == [["SPEAKER", "our_call", "1"], ["SPEAKER", "our_call", "2"]]
    assert [line[7].partition("-")[0] for line in fields] == list(rows["speaker"]) and len(fields[0]) == 10
