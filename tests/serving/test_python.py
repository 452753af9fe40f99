"""What `timbrel.load` gives."""

import io
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import timbrel
from timbrel.audio import decoding
from timbrel.cli.predict import predict
from timbrel.features.computing import compute
from timbrel.features.view import View
from timbrel.models.dense import Networks
from timbrel.serving.export import export_python
from timbrel.serving.timeline import to_rttm


def test_bytes_open_files_and_arrays_get_the_answers_of_their_paths(champions, paths):
    expected = champions.predict(paths).drop(columns="file")
    arrays = [soundfile.read(path)[0] for path in paths]
    reader, writer = os.pipe()
    os.write(writer, paths[2].read_bytes())
    os.close(writer)
    with paths[1].open("rb") as file, os.fdopen(reader, "rb") as pipe:
        mixed = champions.predict([paths[0].read_bytes(), file, pipe])
        assert list(mixed["file"]) == ["#0", str(paths[1]), "#2"]
        assert list(champions.predict([file] * 4)["arousal"]) == pytest.approx([expected["arousal"][1]] * 4)
    for rows in (
        mixed,
        champions.predict(arrays, rate=16_000),
        champions.predict((arrays, 16_000)),
        champions.predict((array, 16_000) for array in arrays),
        champions.predict(pd.Series(map(str, paths))),
        pd.concat(
            map(champions.predict, [paths[0].read_bytes(), io.BytesIO(paths[1].read_bytes()), paths[2]])
        ),
    ):
        pd.testing.assert_frame_equal(rows.drop(columns="file").reset_index(drop=True), expected, atol=1e-4)


def test_a_wrong_argument_says_what_to_pass_and_bad_audio_gets_its_own_row(champions, paths):
    for source, message in [
        (np.zeros(16_000), "rate=16000"),
        (None, "of type NoneType"),
        ([paths[0], 3], "#1 is of type int"),
        ({"array": np.zeros(16_000)}, "of type dict"),
        ([], "an empty list"),
        (io.StringIO("text"), "'rb'"),
    ]:
        with pytest.raises(timbrel.TimbrelError, match=message):
            champions.predict(source)
    rows = champions.predict([b"not audio", np.full(16_000, np.nan), paths[0]], rate=16_000)
    assert ["decoded" in rows["error"][0], "NaN" in rows["error"][1], rows["error"][2]] == [True, True, ""]


def test_repr_is_a_line_for_each_model(champions):
    lines = repr(champions).splitlines()
    assert len(lines) == len(champions.bundles) + 2
    assert lines[1] == "  arousal: timbrel-own-arousal v1 (synthetic), on acoustic"


def test_embeddings_tell_voices_apart_and_silence_has_none(champions, paths):
    first, again, other, silence = champions.embeddings([*paths, np.zeros(16_000)], rate=16_000)
    assert np.linalg.norm(first) == pytest.approx(1, abs=1e-5)
    assert first @ again > first @ other + 0.1
    assert np.isnan(silence).all()
    with pytest.raises(timbrel.TimbrelError, match="#1: it cannot be decoded"):
        champions.embeddings([paths[0], b"not audio"])
    with pytest.raises(timbrel.TimbrelError, match="need a speaker model"):
        replace(champions, bundles={"arousal": champions.bundles["arousal"]}).embeddings(paths)


def test_features_are_those_that_the_models_read(champions, paths):
    assert champions.front_ends == ["acoustic", "spectra"]
    samples = decoding.load(paths[1])
    np.testing.assert_array_equal(
        champions.features(paths)[1:2], compute(View("acoustic", "speech"), samples)
    )
    frames = champions.features(paths, "spectra")
    np.testing.assert_array_equal(frames[1], compute(View("spectra", "speech"), samples))
    with pytest.raises(timbrel.TimbrelError, match="They read: acoustic, spectra"):
        champions.features(paths, "is13")


def test_a_timeline_embeds_only_the_turns_that_have_no_name(champions, trained, monkeypatch):
    files = sorted(trained.root.glob("corpora/own/wav/s0[12]_t[1-5]_sad_1.wav"))
    samples = np.concatenate([np.pad(decoding.load(file), 8000) for file in files])
    kind, embedded = type(champions.bundles["speaker"].model), []
    voices = kind.voices

    def counted(model, features):
        embedded.append(len(features[model.views[0]]))
        return voices(model, features)

    monkeypatch.setattr(kind, "voices", counted)
    rows = champions.predict(samples, timeline=True, rate=16_000)
    assert embedded.count(1) == (rows["speaker"] == "unknown").sum() < len(rows)


def test_many_files_get_in_batches_and_processes_the_rows_that_each_gets_alone(
    champions, paths, tmp_path, monkeypatch
):
    soundfile.write(long := tmp_path / "long.wav", np.tile(decoding.load(paths[0]), 30), 16_000)
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    sources = [paths[0], b"not audio", long, *paths[1:], silent, paths[0].read_bytes()]
    alone = champions.predict(sources)
    monkeypatch.setattr("timbrel.serving.predictor.CLIPS_PER_BATCH", 2)
    monkeypatch.setattr("timbrel.features.extraction.repays_processes", lambda clips: True)
    pd.testing.assert_frame_equal(champions.predict(sources), alone, atol=1e-4)


def test_the_attributes_of_a_joint_network_store_and_run_it_once(champions, paths, tmp_path, monkeypatch):
    models = [champions.bundles[name].model for name in ("arousal", "valence", "dominance")]
    runs, predict = [], Networks.predict
    monkeypatch.setattr(Networks, "predict", lambda self, rows: runs.append(self) or predict(self, rows))
    row = champions.predict(paths[0]).iloc[0]
    assert len(runs) == len({model.networks for model in models}) < len(models)
    assert len({row[model.attribute] for model in models}) == len(models)
    export_python(champions, "", tmp_path / "export")
    stored = [tmp_path / "export/data/bundle" / model.attribute / "arrays.npz" for model in models]
    assert len({path.stat().st_ino for path in stored}) == len(runs)


def test_rttm_keeps_recordings_of_one_name_apart():
    files = ["monday/call.wav", "monday/call.wav", "day 2/call.wav", "monday/talk.wav", "monday/talk.wav"]
    text = to_rttm([{"file": file, "start": 0, "end": 1, "voice": "Ann"} for file in files])
    ids = [line.split()[1] for line in text.splitlines()]
    assert ids == ["monday/call.wav", "monday/call.wav", "day_2/call.wav", "talk", "talk"]


def test_a_recording_that_fails_on_both_channels_counts_once(random_model, tmp_path):
    bundle = next(iter(random_model("mfcc-stats").bundles.values()))
    bundle.save(tmp_path / "model")
    soundfile.write(short := tmp_path / "short.wav", np.zeros((100, 2)), 16_000)
    with pytest.raises(timbrel.TimbrelError, match=r"^1 of the recordings could not be scored"):
        predict([short], model=[str(tmp_path / "model")], channels=True, output=tmp_path / "rows.csv")
    assert list(pd.read_csv(tmp_path / "rows.csv")["channel"]) == [0, 1]
