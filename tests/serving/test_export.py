"""What `timbrel models export` hands over."""

import base64
import shutil
import zipfile
from email import message_from_bytes

import mlflow
import numpy as np
import pandas as pd
import pytest
from attributes.test_front_ends import save_tiny
from fastapi.testclient import TestClient
from packaging.requirements import Requirement

import timbrel
from timbrel.features.catalogue import front_end
from timbrel.serving.export import export_python
from timbrel.serving.loading import locator
from timbrel.serving.server import Current, create_app
from timbrel.serving.uploads import Limits


def installed_by(folder):
    with zipfile.ZipFile(next(folder.glob("wheels/*"))) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        requirements = map(Requirement, message_from_bytes(wheel.read(name)).get_all("Requires-Dist"))
    return {requirement.name for requirement in requirements if not requirement.marker}


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "our models"
    trained.run("timbrel", "models", "export", *trained.project.tasks, "arousal@1", folder)
    return folder


def test_one_export_holds_several_models_for_python_and_for_mlflow(exported, champions, paths):
    expected = champions.predict(paths)
    pd.testing.assert_frame_equal(timbrel.load(exported).predict(paths), expected)
    assert list(timbrel.load(exported, task="speaker").bundles) == ["speaker"]
    audio = pd.DataFrame({"audio": [base64.b64encode(path.read_bytes()).decode() for path in paths]})
    served = mlflow.pyfunc.load_model(str(exported)).predict(audio)
    pd.testing.assert_frame_equal(served, expected.drop(columns="file"))
    assert (exported / "MODEL_CARD.md").read_text().count("## Limits") == len(champions.bundles)
    assert not installed_by(exported) & {"dvc", "mlflow", "opensmile", "transformers", "scikit-learn"}


def test_an_export_holds_no_labels_and_no_names_that_it_does_not_predict(exported, champions):
    for target, bundle in timbrel.load(exported).bundles.items():
        assert set(bundle.trained_on) <= {"clip", "sound", "enrolment"}
        text = (exported / f"data/bundle/{target}/bundle.json").read_text()
        assert ("s01" in text) == (target == "speaker")
    assert "s01" not in (exported / "MODEL_CARD.md").read_text()


def test_an_export_installs_opensmile_only_if_it_reads_it(random_model, tmp_path):
    export_python(random_model("egemaps"), "", tmp_path / "out")
    assert "opensmile" in installed_by(tmp_path / "out")


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_an_export_carries_its_encoder(family, random_model, clips, tmp_path):
    save_tiny(family, original := tmp_path / "my encoder")
    predictor = random_model(str(original))
    expected = predictor.predict(clips, rate=16_000)
    export_python(predictor, "", tmp_path / "with")
    export_python(predictor, "", tmp_path / "without", with_encoders=False)
    shutil.rmtree(original)
    front_end.cache_clear()

    moved = (tmp_path / "with").rename(tmp_path / "moved")
    pd.testing.assert_frame_equal(timbrel.load(moved).predict(clips, rate=16_000), expected)
    assert "transformers" in installed_by(moved)
    assert "also needs the encoder" in (tmp_path / "without/README.md").read_text()
    assert "also needs the encoder" not in (moved / "README.md").read_text()


def test_an_export_carries_a_speaker_encoder_with_its_window(random_model, clips, tmp_path):
    helper = pytest.importorskip("onnx.helper")
    bank, embedding = (
        helper.make_tensor_value_info(name, 1, shape)
        for name, shape in (("bank", [1, None, 80]), ("embedding", [1, 80]))
    )
    peak = helper.make_node("ReduceMax", ["bank"], ["embedding"], axes=[1], keepdims=0)
    graph = helper.make_graph([peak], "peaks", [bank], [embedding])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9)
    (weights := tmp_path / "wespeaker.onnx").write_bytes(network.SerializeToString())
    predictor = random_model(f"onnx:{weights}")
    export_python(predictor, "", tmp_path / "out")
    weights.unlink()
    loaded = timbrel.load(tmp_path / "out")
    assert loaded.front_ends[0].endswith("#hamming")
    np.testing.assert_array_equal(loaded.features(clips, rate=16_000), predictor.features(clips, rate=16_000))
    assert "kaldi-native-fbank" in installed_by(tmp_path / "out")


def test_an_exported_emotion_model_is_served_with_a_column_for_each_class(random_model, paths, tmp_path):
    predictor = random_model("acoustic", classes=["sad", "<b>très</b> gai"])
    export_python(predictor, "", tmp_path / "out")
    client = TestClient(create_app(Current(locator(tmp_path / "out")), Limits()))
    served = client.post("/predict?timeline=true", files={"audio": paths[0].read_bytes()}).json()
    expected = predictor.predict(paths[0]).drop(columns=["file", "error"]).iloc[0].to_dict()
    assert "probability_<b>très</b> gai" in expected
    for row in (served, served["timeline"][0]):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_an_export_on_a_users_own_front_end_says_how_to_allow_it(random_model, tmp_path, monkeypatch):
    (tmp_path / "peaks.py").write_text(
        "def Peaks():\n    return lambda samples: [samples.max(), samples.min()]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TIMBREL_ALLOW_CODE", "peaks:Peaks")
    export_python(random_model("peaks:Peaks"), "", tmp_path / "out")
    assert "`TIMBREL_ALLOW_CODE=peaks:Peaks`" in (tmp_path / "out/README.md").read_text()
