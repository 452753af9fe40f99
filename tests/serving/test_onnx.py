"""An ONNX file gives the answers of `predict`."""

import numpy as np
import pytest
from attributes.test_front_ends import save_tiny, voice

from timbrel.audio import decoding, speech
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.features.encoder import Encoder
from timbrel.serving.export import export_onnx
from timbrel.support.errors import BundleError
from timbrel.support.onnx import open_session

pytest.importorskip("onnxscript")

from timbrel.serving.onnx import model as onnx_model
from timbrel.serving.onnx.graph import Graph
from timbrel.serving.onnx.tracing import Traced


@pytest.fixture(scope="module")
def hard_cases(clips):
    """Each takes another way through the speech finder or the windows."""
    random, pause = np.random.default_rng(0), np.zeros(SAMPLE_RATE)
    cases = [
        clips[0],
        clips[1][:9000],
        clips[2] / 100 + 0.2,
        np.concatenate([pause, *clips[:2], pause, *clips[2:4], pause]),
        np.concatenate(clips),
        clips[3] + random.normal(0, 0.02, len(clips[3])),
        np.concatenate(
            [np.zeros(17 * SAMPLE_RATE), *clips, np.zeros(7 * SAMPLE_RATE), clips[0], *[pause] * 12]
        ),
        random.normal(0, 0.1, 2 * SAMPLE_RATE),
        pause,
        clips[0][:1000],
    ]
    return [case.astype(np.float32) for case in cases]


def assert_agrees(predictor, folder, recordings, tolerance=0.005):
    export_onnx(predictor, "", folder)
    session, expected = (
        open_session(str(folder / "model.onnx")),
        predictor.predict(recordings, rate=SAMPLE_RATE),
    )
    columns = [output.name for output in session.get_outputs()][:-1]
    found = np.array([session.run(columns, {"samples": samples}) for samples in recordings])
    np.testing.assert_allclose(found, expected[columns].astype(float), atol=tolerance)
    assert (np.nanstd(found, 0) > 4 * tolerance).all(), "the clips should get different answers"
    return columns


def test_attribute_and_emotion_models_agree_in_one_file(champions, random_model, hard_cases, tmp_path):
    bundles = {name: bundle for name, bundle in champions.bundles.items() if name != "speaker"}
    emotion = random_model("acoustic", "calibrated", classes=["sad", "très gai", "angry"])
    predictor = type(champions)(bundles | emotion.bundles, champions.labels)
    probabilities = [f"probability_{name}" for name in ("sad", "très gai", "angry")]
    assert assert_agrees(predictor, tmp_path / "out", hard_cases) == [*bundles, *probabilities]
    assert list(predictor.predict(hard_cases, rate=SAMPLE_RATE)["arousal"].isna()) == [False] * 7 + [True] * 3


def test_real_speech_agrees(corpora, random_model, tmp_path):
    recordings = [decoding.load(path) for path in sorted(corpora.glob("emodb/wav/*"))[::20]]
    assert_agrees(random_model("acoustic", residual=True, depth=3), tmp_path / "out", recordings, 0.02)


@pytest.mark.parametrize(
    ("family", "preparation", "design"),
    [
        ("whisper", "speech", {"activation": "gelu", "normalisation": "layer"}),
        ("wav2vec2", "none", {"activation": "relu", "normalisation": "none"}),
        pytest.param("wavlm", "calibrated", {}, marks=pytest.mark.slow),
        pytest.param("hubert", "speech", {}, marks=pytest.mark.slow),
    ],
)
def test_every_family_of_encoders_agrees(family, preparation, design, random_model, hard_cases, tmp_path):
    save_tiny(family, tmp_path / family)
    assert_agrees(random_model(str(tmp_path / family), preparation, **design), tmp_path / "out", hard_cases)


def test_an_encoder_hears_what_its_own_preprocessor_would_give_it(tmp_path):
    network, extractor = save_tiny("wav2vec2", tmp_path)
    inputs = extractor(voice() + 0.1, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
    expected = network(inputs, output_hidden_states=True).hidden_states[-1][0].numpy(force=True).mean(0)
    np.testing.assert_allclose(
        Encoder(str(tmp_path))(voice() + 0.1).reshape(3, 2, 16)[-1, 0], expected, atol=1e-5
    )


def test_the_graphs_resampler_is_soxrs(clips):
    graph = Graph()
    slowed = speech.slowed_down(Traced(graph, "samples", clips[0][:1600]), speech.SLOWED)
    model = graph.model([("samples", clips[0])], {"slowed": (slowed.name, slowed.example)})
    (found,) = open_session(model.SerializeToString()).run(None, {"samples": clips[1][4000:5600]})
    np.testing.assert_allclose(found, speech.slowed_down(clips[1][4000:5600], speech.SLOWED), atol=1e-5)


def test_code_that_would_freeze_its_example_into_the_graph_is_stopped():
    values = Traced(Graph(), "samples", np.ones(3))
    for code in (len, np.asarray, np.cumprod, lambda values: 1 if values.max() > 0 else 0):
        with pytest.raises(TypeError):
            code(values)


def test_a_file_that_disagrees_is_refused(random_model, tmp_path, monkeypatch):
    monkeypatch.setitem(onnx_model.numpy_operations.TRANSLATIONS, np.sort, lambda values, axis=-1: values)
    with pytest.raises(BundleError, match="where Timbrel gives"):
        export_onnx(random_model("acoustic"), "", tmp_path / "out")


def test_a_model_that_has_no_graph_says_why(trained, random_model, tmp_path):
    with pytest.raises(BundleError, match="egemaps is openSMILE"):
        export_onnx(random_model("egemaps"), "", tmp_path / "smile")
    output = trained.run(
        "timbrel", "models", "export", "speaker", tmp_path / "out", "--format", "onnx", ok=False
    )
    assert "ONNX is for attribute and emotion models" in output.errors
    assert not (tmp_path / "out").exists()
