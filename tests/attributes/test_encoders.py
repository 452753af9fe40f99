"""Speech encoders in batches, in bfloat16, and kept to the weights that a model was trained on."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier, Event

import numpy as np
import pytest
import torch
from attributes.test_front_ends import save_tiny, voice

from timbrel.features import pinning
from timbrel.features.catalogue import front_end
from timbrel.features.computing import compute
from timbrel.features.encoder import Encoder
from timbrel.features.extraction import Extractor, spreader
from timbrel.features.gathering import Gatherer
from timbrel.features.view import View
from timbrel.models import hardware
from timbrel.support.errors import BundleError, SettingsError
from timbrel.tasks.bundle import Bundle

FIRST, SECOND = "1" * 40, "2" * 40


def new_process():
    front_end.cache_clear()
    pinning._trained_revisions.clear()


@pytest.fixture(autouse=True)
def nothing_loaded():
    new_process()
    yield
    new_process()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("whisper", {}),
        ("wav2vec2", {}),
        ("wav2vec2", {"feat_extract_norm": "layer", "do_stable_layer_norm": True}),
        ("wavlm", {}),
        ("hubert", {}),
    ],
)
def test_a_clip_in_a_batch_has_the_features_that_it_has_alone(family, changes, tmp_path):
    save_tiny(family, tmp_path, **changes)
    encoder = Encoder(str(tmp_path))
    clips = [voice(seconds, 90 + 50 * seconds) / seconds for seconds in (0.05, 2.1, 2.5, 2.9, 2.999, 3, 30)]
    unbatched = list(map(encoder, clips))
    encoder.clips_in_flight = len(clips)
    without_neighbours = list(map(encoder, clips))
    with ThreadPoolExecutor(len(clips)) as pool, encoder._gathered._turn:
        found = pool.map(encoder, clips)
        wait_for(lambda: len(encoder._gathered.waiting) == len(clips))
    np.testing.assert_array_equal(batched := list(found), without_neighbours)
    np.testing.assert_allclose(batched, unbatched, atol=1e-4)


def test_calls_made_meanwhile_are_answered_together_and_all_hear_of_a_failure():
    batches, finish = [], Event()

    def work(items):
        batches.append(sorted(items))
        finish.wait(60)
        return [12 / item for item in items]

    gathered = Gatherer(work)
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(gathered, 1)
        wait_for(lambda: batches)
        later = [pool.submit(gathered, item) for item in (0, 2)]
        wait_for(lambda: len(gathered.waiting) == 2)
        finish.set()
    assert (first.result(), batches) == (12, [[1], [0, 2]])
    assert all(isinstance(each.exception(), ZeroDivisionError) for each in later)
    assert gathered(4) == 3


@pytest.fixture
def rounding(tmp_path, monkeypatch):
    """The name of a Whisper that runs in bfloat16, however small it is."""
    if not hardware.has_fast_bfloat16() or hardware.device().type != "cpu":
        pytest.skip("needs a CPU with bfloat16")
    monkeypatch.setattr(hardware, "WEIGHTS_THAT_REPAY_CASTS", 0)
    save_tiny("whisper", tmp_path / "whisper")
    return str(tmp_path / "whisper")


def test_only_prepared_speech_is_rounded_and_never_in_an_export(rounding, monkeypatch):
    views = [View(rounding, "speech"), View(rounding, "none")]
    speech, unprepared = (compute(view, voice()) for view in views)
    exported = front_end(rounding).for_speech().statistics(torch.from_numpy(voice()))
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda: False)
    new_process()
    exact_speech, exact = (compute(view, voice()) for view in views)
    np.testing.assert_array_equal([unprepared, exported], [exact, exact])
    np.testing.assert_allclose(speech, exact_speech, atol=1e-3)
    assert not np.array_equal(speech, exact_speech)


def test_each_precision_has_its_own_cache_key_and_a_cluster_never_rounds(
    rounding, tmp_path, monkeypatch, capsys
):
    key, trained_with = Extractor(tmp_path, tmp_path).version, pinning.describe(rounding)
    rounded = key(View(rounding, "speech"))
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    new_process()
    assert [each["precision"] for each in (trained_with, pinning.describe(rounding))] == [
        "bfloat16",
        "float32",
    ]
    assert key(View(rounding, "speech")) != rounded
    pinning.require_as_trained(rounding, trained_with, "arousal")
    assert "has changed since" not in capsys.readouterr().err


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_a_checkpoint_that_would_load_as_a_random_network_is_refused(family, tmp_path):
    from safetensors.torch import load_file, save_file

    save_tiny(family, tmp_path)
    weights = load_file(file := tmp_path / "model.safetensors")
    last = "encoder.layers.1.final_layer_norm.weight"
    for changed, message in [
        ({f"backbone.{name}": value for name, value in weights.items()}, "It has backbone"),
        ({name: value for name, value in weights.items() if name != last}, f"lacks 1 of .* {last}"),
        (weights | {last: torch.ones(3)}, f"lacks 1 of .* {last}"),
    ]:
        save_file(changed, file.with_suffix(".new"), {"format": "pt"})
        file.with_suffix(".new").replace(file)
        with pytest.raises(SettingsError, match=message):
            Encoder(str(tmp_path))


def test_a_bundle_refuses_changed_weights(trained, tmp_path):
    save_tiny("hubert", name := str(tmp_path / "encoder"))
    bundle = Bundle.load(trained.project.outputs("attributes").models / "arousal")
    about = replace(bundle.about, front_ends={name: pinning.describe(name)})
    replace(bundle, about=about).save(tmp_path / "model")
    assert Bundle.load(tmp_path / "model").about == about
    new_process()
    save_tiny("hubert", name, seed=1)
    with pytest.raises(BundleError, match=r"arousal model was trained on other weights .* Put the earlier"):
        Bundle.load(tmp_path / "model")


def save_speaker_encoder(folder, seed):
    helper = pytest.importorskip("onnx.helper")
    bank = helper.make_tensor_value_info("bank", 1, [1, None, 80])
    embedding = helper.make_tensor_value_info("embedding", 1, [1, 80])
    pool = helper.make_node(("ReduceMax", "ReduceMin")[seed], ["bank"], ["embedding"], axes=[1], keepdims=0)
    graph = helper.make_graph([pool], "pool", [bank], [embedding])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9)
    folder.mkdir(parents=True)
    (folder / "encoder.onnx").write_bytes(network.SerializeToString())


@pytest.fixture(params=["someone/encoder", "onnx:someone/encoder"])
def hub(request, tmp_path, monkeypatch):
    """Hugging Face's cache, offline, with two revisions. Gives the front end's name and the repository."""
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--someone--encoder"
    for seed, folder in enumerate(repository / "snapshots" / commit for commit in (FIRST, SECOND)):
        if request.param.startswith("onnx:"):
            save_speaker_encoder(folder, seed)
        else:
            save_tiny("whisper", folder, seed)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(FIRST)
    return request.param, repository


def test_a_model_loads_the_revision_that_it_was_trained_with(hub):
    name, repository = hub
    trained_with, features = pinning.describe(name), front_end(name)(voice())
    assert trained_with["revision"] == FIRST
    (repository / "refs/main").write_text(SECOND)

    new_process()
    pinning.require_as_trained(name, trained_with, "arousal")
    np.testing.assert_array_equal(front_end(name)(voice()), features)
    assert not np.allclose(front_end(f"{name}@{SECOND}")(voice()), features)

    new_process()
    front_end(name)
    with pytest.raises(BundleError, match=f"needs revision {FIRST}.* write someone/encoder@{SECOND}"):
        pinning.require_as_trained(name, trained_with, "arousal")


def test_without_its_revision_the_hash_decides(hub):
    name, repository = hub
    trained_with = pinning.describe(name)
    shutil.move(repository / "snapshots" / FIRST, repository / "snapshots" / ("3" * 40))
    (repository / "refs/main").write_text("3" * 40)
    new_process()
    pinning.require_as_trained(name, trained_with, "arousal")

    (repository / "refs/main").write_text(SECOND)
    released = {key: value for key, value in trained_with.items() if key not in ("revision", "precision")}
    for description in (trained_with, released):
        new_process()
        with pytest.raises(BundleError, match="other weights"):
            pinning.require_as_trained(name, description, "arousal")


@pytest.mark.slow
def test_published_weights_have_the_hash_that_released_models_hold():
    """A release of transformers that named or ordered them otherwise would have those models refused."""
    pytest.importorskip("transformers")
    assert pinning.describe("openai/whisper-tiny")["weights"] == "98278076967a0bb04dff531d6e78f69d"


def test_extraction_keeps_as_many_clips_in_flight_as_an_encoder_wants(tmp_path):
    save_tiny("whisper", name := str(tmp_path))
    assert spreader([View(name)], 5) is map
    front_end(name).clips_in_flight, together = 5, Barrier(5, timeout=60)
    assert sorted(spreader([View(name)], 5)(lambda _: together.wait(), range(5))) == list(range(5))
