import shutil
import sys
from pathlib import Path

import numpy as np
import opensmile
import pytest
import torch

from timbrel.audio.samples import MIN_SECONDS, SAMPLE_RATE
from timbrel.features.computing import compute
from timbrel.features.encoder import Encoder
from timbrel.features.smile import Smile
from timbrel.features.view import View
from timbrel.support.errors import MissingExtraError, SettingsError
from timbrel.support.parallel import on_all_cores

SIZES = {"is13": 6373, "compare2016": 6373, "egemaps": 88}


def voice(seconds=1.0, pitch=150):
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return (sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 9)) / 4).astype("float32")


@pytest.mark.parametrize("name", SIZES)
def test_opensmile_sets_are_finite_even_for_the_shortest_clip_sped_up(name):
    features = compute(View(name, speed=1.1), voice(MIN_SECONDS))
    assert (features.shape, features.dtype) == ((1, SIZES[name]), np.float32)
    assert np.isfinite(features).all()


def test_is13_is_the_papers_set_and_not_its_namesake():
    np.testing.assert_array_equal(
        compute(View("is13"), voice())[0], opensmile.Smile(opensmile.FeatureSet.IS13)(voice(), 16_000).flat
    )
    assert not np.array_equal(compute(View("is13"), voice()), compute(View("compare2016"), voice()))


def test_opensmile_works_when_installed_under_any_folder(tmp_path, monkeypatch):
    expected, folder = compute(View("is13"), voice()), tmp_path / "josé 语音"
    shutil.copytree(Path(opensmile.__file__).parent / "core/config", folder)
    monkeypatch.setattr(opensmile.config, "CONFIG_ROOT", str(folder))
    np.testing.assert_array_equal((smile := Smile("IS13"))(voice()), expected)
    assert smile._smile.config_path.startswith(str(folder))


def test_a_full_scale_sample_does_not_wrap():
    loud = np.clip(5 * voice(), -1, 1)
    np.testing.assert_array_equal(
        compute(View("is13"), loud), compute(View("is13"), np.minimum(loud, 32767 / 32768))
    )


def test_threads_give_the_same_features():
    clips = [voice(0.5, pitch) for pitch in (110, 170, 230, 290)]
    threaded = list(on_all_cores(lambda clip: compute(View("is13"), clip), clips))
    np.testing.assert_array_equal(threaded, [compute(View("is13"), clip) for clip in clips])


def save_tiny(family, folder, seed=0, **changes):
    """A random encoder of two layers, 16 wide, as a user's folder would hold a real one."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    sizes |= {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
    extractor = transformers.Wav2Vec2FeatureExtractor()
    if family == "whisper":
        parts = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
        sizes = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in parts.items()}
        sizes, extractor = sizes | {"d_model": 16}, transformers.WhisperFeatureExtractor()
    torch.manual_seed(seed)
    network = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(family, **sizes, **changes)
    ).eval()
    weights = {name: value for name, value in network.state_dict().items() if name != "masked_spec_embed"}
    network.save_pretrained(folder, state_dict=weights)
    extractor.save_pretrained(folder)
    return network, extractor


@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "wavlm", "hubert"])
def test_an_encoder_describes_each_clip_by_itself(family, tmp_path):
    save_tiny(family, tmp_path)
    encoder, again = Encoder(str(tmp_path)), Encoder(str(tmp_path))
    first = encoder(voice())
    assert (first.shape, first.dtype) == ((1, 3 * 2 * 16), np.float32)
    for other in (voice(0.18), voice(31), np.zeros(8000, "float32")):
        assert np.isfinite(features := encoder(other)).all()
        assert not np.allclose(features, first)
    np.testing.assert_array_equal(encoder(voice()), first)
    assert encoder.describe() == again.describe()


def test_unpadded_whisper_equals_the_librarys_forward_pass_on_a_full_window(tmp_path):
    network, extractor = save_tiny("whisper", tmp_path)
    inputs = extractor(voice(30), sampling_rate=16_000, return_tensors="pt").input_features
    expected = network.encoder(inputs, output_hidden_states=True).hidden_states[1][0].numpy(force=True)
    mean, deviation = Encoder(str(tmp_path))(voice(30)).reshape(3, 2, 16)[1]
    np.testing.assert_allclose([mean, deviation], [expected.mean(0), expected.std(0)], atol=1e-5)


def test_new_weights_in_the_same_folder_change_the_description(tmp_path):
    save_tiny("hubert", tmp_path)
    before = Encoder(str(tmp_path)).describe()
    save_tiny("hubert", tmp_path, seed=1)
    assert Encoder(str(tmp_path)).describe() != before


def test_a_wrong_front_end_gets_a_remedy(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    with pytest.raises(SettingsError, match='no front end "is31"'):
        Encoder("is31")
    with pytest.raises(SettingsError, match="could not be loaded"):
        Encoder(str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(SettingsError, match="is a bert model"):
        Encoder(str(tmp_path))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingExtraError, match="encoders"):
        Encoder("openai/whisper-tiny")


@pytest.mark.slow
def test_a_published_encoder_loads_by_name():
    pytest.importorskip("transformers")
    assert compute(View("openai/whisper-tiny"), voice()).shape == (1, 5 * 2 * 384)
