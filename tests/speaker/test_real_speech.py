"""The default system on EmoDB: accuracy, strangers, noise and enrolment."""

import numpy as np
import pandas as pd
import pytest

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.features.computing import compute
from timbrel.features.extraction import extract_folders
from timbrel.features.feature_set import FeatureSet
from timbrel.studies.speaker_interference import interfered, recorded
from timbrel.support.errors import TrainingError
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.task import SPEAKER

VIEW = "spectra"


def decide(model, data):
    return pd.DataFrame(model.decide(model.scores({VIEW: data.features(VIEW)})))


def accuracy(model, data):
    return (decide(model, data)["nearest_speaker"] == data.clips["speaker"]).mean()


def heard(sounds):
    return {VIEW: FeatureSet.of(map(str, range(len(sounds))), [compute(VIEW, sound) for sound in sounds])}


def test_the_evaluation_of_unseen_sentences(emodb, emodb_model):
    predictions = decide(emodb_model, emodb[1])
    evaluation = SPEAKER.evaluate(
        {"speaker": emodb_model}, predictions, *emodb, {"speaker": SpeakerSettings()}, 0
    )
    metrics, tables = evaluation.metrics, evaluation.tables
    assert metrics["test_top5_accuracy"] >= metrics["test_accuracy"] >= 0.975
    assert metrics["test_accuracy_angry"] > 0.9 and metrics["test_equal_error_rate"] < 0.04
    # Three strangers make a rough estimate. A background model that has heard them in calibration gives 0.5.
    assert metrics["test_false_accept_rate"] < 0.25 and metrics["test_named_correctly"] > 0.6
    assert (
        tables["confusion"]["clips"].sum() == tables["accuracy_by_emotion"]["clips"].sum() == len(predictions)
    )
    assert tables["baselines"].set_index("system")["accuracy"]["gmm-ubm"] > 0.95


def test_silence_and_noise_are_unknown(emodb_model, noises):
    time, random = np.arange(48_000) / 16_000, np.random.default_rng(0)
    sounds = [0 * time, np.sin(2 * np.pi * 150 * time), random.normal(0, 0.1, len(time))]
    for file in find_audio([noises]):
        sounds += np.split(decoding.load(file)[: 4 * len(time)], 4)
    assert set(emodb_model.decide(emodb_model.scores(heard(sounds)))["speaker"]) == {"unknown"}


def test_noisy_copies_pay_under_real_noise(emodb, emodb_model, corpora, noises):
    noise = recorded(find_audio([noises / "test"]))
    noisy = interfered(emodb[1].clips, corpora / "emodb", noise, [VIEW], 0)
    clean_only = SpeakerModel.fit(emodb[0], SpeakerSettings(noise={"copies": 0}), 0)
    assert accuracy(emodb_model, noisy) > accuracy(clean_only, noisy) + 0.05


def test_a_named_noise_folder_is_mixed_in(voices, small, noises, tmp_path):
    noise = {VIEW: extract_folders(VIEW, [noises / "train"], tmp_path)}
    data, test = Dataset(voices[0].clips, voices[0].feature_sets, noise), voices[1]
    plain, named = (
        SpeakerModel.fit(data, small.changed({"noise.folder": name}), 0) for name in (None, "noise")
    )
    assert not decide(plain, test).equals(decide(named, test))


def test_a_speaker_the_model_never_heard_is_enrolled_from_five_clips(emodb):
    development, test = emodb
    absent = development.clips["speaker"] == "13"
    model = SpeakerModel.fit(development.where(~absent), SpeakerSettings(mixtures=32), 0)
    five = development.features(VIEW).take(development.clips["id"][absent].iloc[::6][:5])
    enrolled = model.enroll("13", {VIEW: five})
    theirs = test.clips["speaker"] == "13"
    assert accuracy(enrolled, test.where(theirs)) > 0.7 and accuracy(enrolled, test.where(~theirs)) > 0.9
    assert enrolled.threshold >= model.threshold


def test_enrolment_is_repeatable_and_forgetting_undoes_it(emodb, emodb_model):
    clips, others = (
        emodb[1].features(VIEW).take(emodb[1].clips["id"][part]) for part in (slice(4), slice(4, 8))
    )
    once = emodb_model.enroll("Ada", {VIEW: clips})
    replaced = emodb_model.enroll("Ada", {VIEW: others}).enroll("Ada", {VIEW: clips.take(clips.ids[::-1])})
    for first, second in ((once, replaced), (once.forget("Ada"), emodb_model)):
        np.testing.assert_equal(first.state(), second.state())


def test_a_forgotten_speaker_leaves_no_voiceprint(emodb, emodb_model):
    config, arrays = emodb_model.forget("03").state()
    stored = b"".join(array.tobytes() for array in arrays.values())
    gallery = emodb_model.identifier.gallery
    for speaker, is_kept in ((0, False), (1, True)):
        rows = [*(prints[speaker] for prints in gallery.voiceprints), *gallery.tags[speaker]]
        assert {row.numpy().tobytes() in stored for row in rows} == {is_kept}
    assert config["roster"] == emodb_model.roster[1:]


def test_bad_roster_changes_are_refused(emodb_model):
    with pytest.raises(TrainingError, match="silence or steady noise"):
        emodb_model.enroll("Ada", heard([np.random.default_rng(0).normal(0, 0.1, 32_000)]))
    with pytest.raises(TrainingError, match="needs a name"):
        emodb_model.enroll("Unknown", heard([np.zeros(8000)]))
    last, *rest = emodb_model.roster
    for name in rest:
        emodb_model = emodb_model.forget(name)
    with pytest.raises(TrainingError, match="only speaker left"):
        emodb_model.forget(last)
