"""The default system on EmoDB: accuracy, strangers, noise and enrolment."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.signal

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.features.computing import compute
from timbrel.features.feature_set import FeatureSet
from timbrel.studies.speaker_interference import interfered, recorded
from timbrel.support.errors import TrainingError
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.task import SPEAKER

(VIEW,) = SpeakerSettings().views()


def decide(model, data):
    return pd.DataFrame(model.decide(model.scores({VIEW: data.features(VIEW)})))


def accuracy(model, data):
    return (decide(model, data)["nearest_speaker"] == data.clips["speaker"]).mean()


def heard(sounds):
    ids, sounds = list(map(str, range(len(sounds)))), [sound.astype(np.float32) for sound in sounds]
    return {
        view: FeatureSet.of(ids, [compute(view, sound) for sound in sounds])
        for view in SpeakerSettings().training_views()
    }


def for_enrolment(model, data, ids):
    return {view: data.feature_sets[view].take(ids) for view in model.enrolment_views}


def test_the_evaluation_of_unseen_sentences(emodb, emodb_model):
    predictions = decide(emodb_model, emodb[1])
    evaluation = SPEAKER.evaluate(
        {"speaker": emodb_model}, predictions, *emodb, {"speaker": SpeakerSettings()}, 0
    )
    metrics, tables = evaluation.metrics, evaluation.tables
    assert metrics["test_top5_accuracy"] >= metrics["test_accuracy"] >= 0.975
    assert metrics["test_accuracy_angry"] > 0.9 and metrics["test_equal_error_rate"] < 0.04
    # Three strangers make a rough estimate. A background model that has heard them in calibration gives 0.5.
    assert metrics["test_false_accept_rate"] < 0.25
    assert (predictions["speaker"] == emodb[1].clips["speaker"]).mean() > 0.6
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
    clean_only = SpeakerModel.fit(emodb[0], SpeakerSettings(copies=0, noise={"copies": 0}), 0)
    assert accuracy(emodb_model, noisy) > accuracy(clean_only, noisy) + 0.05


def test_a_telephone_costs_names_and_gives_few_wrong_ones(emodb, emodb_model, corpora):
    band = scipy.signal.butter(6, (300, 3400), "bandpass", fs=16_000, output="sos")
    clips = emodb[1].clips[::2]
    calls = [scipy.signal.sosfilt(band, decoding.load(corpora / "emodb" / file)) for file in clips["file"]]
    features = FeatureSet.of(clips["id"], [compute(VIEW, call.astype(np.float32)) for call in calls])
    answers = emodb_model.decide(emodb_model.scores({VIEW: features}))
    assert (answers["nearest_speaker"] == clips["speaker"]).mean() > 0.85
    assert ((answers["speaker"] != clips["speaker"]) & (answers["speaker"] != "unknown")).mean() <= 0.05


def test_a_stranger_who_talks_for_longer_scores_no_higher(emodb, emodb_model):
    strangers, model = ["03", "08", "13"], emodb_model
    for name in strangers:
        model = model.forget(name)
    short = [emodb[1].where(emodb[1].clips["speaker"] == name).features(VIEW) for name in strangers]
    long = FeatureSet.of(strangers, [each.values for each in short])

    def mean_best(model, sets):
        return np.mean([model.scores({VIEW: each}).max(1).mean() for each in sets])

    whole = replace(model, identifier=replace(model.identifier, window_frames=None))
    assert mean_best(model, [long]) <= mean_best(model, short) < mean_best(whole, [long])


def test_a_speaker_the_model_never_heard_is_enrolled_from_ten_clips(emodb):
    development, test = emodb
    absent = development.clips["speaker"] == "13"
    model = SpeakerModel.fit(development.where(~absent), SpeakerSettings(mixtures=32), 0)
    enrolled = model.enroll(
        "13", for_enrolment(model, development, development.clips["id"][absent][::3][:10])
    )
    theirs = test.clips["speaker"] == "13"
    assert accuracy(enrolled, test.where(theirs)) > 0.7 and accuracy(enrolled, test.where(~theirs)) > 0.9
    assert enrolled.threshold >= model.threshold


def test_enrolment_is_repeatable_and_forgetting_undoes_it(emodb, emodb_model):
    clips, others, reversed_clips = (
        for_enrolment(emodb_model, emodb[1], emodb[1].clips["id"][part])
        for part in (slice(4), slice(4, 8), slice(3, None, -1))
    )
    once = emodb_model.enroll("Ada", clips)
    replaced = emodb_model.enroll("Ada", others).enroll("Ada", reversed_clips)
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
