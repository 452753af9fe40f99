"""One contract for every system, and the awkward corpora that each must train on or refuse."""

import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from timbrel.features.feature_set import FeatureSet
from timbrel.models import gmm
from timbrel.models.dense_training import Schedule
from timbrel.models.fusion import NOBODY, Fusion, Trials
from timbrel.models.tag_convolution import TagConvolution
from timbrel.support.errors import BundleError, TrainingError
from timbrel.tasks.results import SCORE
from timbrel.tasks.speaker.embeddings import BaumWelchStatistics, gallery_of
from timbrel.tasks.speaker.folds import FoldTrials, across_sessions, held_out_impostors, make_folds, stand_ins
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.paper_cascades import segment_starts
from timbrel.tasks.speaker.settings import SpeakerSettings, System
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.task import SPEAKER
from timbrel.tasks.speaker.training_set import TrainingSet, sampled, utterances

SYSTEMS = get_args(System)


@pytest.fixture(scope="module", autouse=True)
def brief_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("timbrel.tasks.speaker.paper_network.FEWEST_STEPS", 100)
        yield


@pytest.fixture(scope="module", params=SYSTEMS)
def settings(request, small):
    return small.changed({"system": request.param, "learning_rate": 0.005})


@pytest.fixture(scope="module")
def model(voices, settings):
    return SpeakerModel.fit(voices[0], settings, 0)


def features(model, data):
    return {view: data.features(view) for view in model.enrolment_views}


def test_it_names_most_clips_of_an_unseen_sentence(model, voices):
    decided = model.decide(model.scores(features(model, voices[1])))
    assert list(decided) == ["speaker", "nearest_speaker", "speaker_score"]
    assert (decided["nearest_speaker"] == voices[1].clips["speaker"]).mean() > 0.5


def test_a_clip_scores_the_same_alone(model, voices):
    together = model.scores(features(model, voices[1]))
    alone = model.scores(features(model, voices[1].where(voices[1].clips.index == 5)))
    np.testing.assert_allclose(alone[0], together[5], atol=1e-3)


def test_it_survives_json_and_arrays(model, voices):
    config, arrays = model.state()
    restored = SPEAKER.restore(json.loads(json.dumps(config, allow_nan=False)), arrays)
    test = features(model, voices[1])
    np.testing.assert_allclose(restored.scores(test), model.scores(test), atol=1e-5)
    assert restored.threshold == model.threshold and restored.state()[0] == config
    with pytest.raises(BundleError, match="format 99"):
        SPEAKER.restore(config | {"format": 99}, arrays)


def test_row_order_changes_nothing(model, voices, settings):
    shuffled = replace(voices[0], clips=voices[0].clips.sample(frac=1, random_state=0))
    again = SpeakerModel.fit(shuffled, settings, 0).state()[1]
    for name, array in model.state()[1].items():
        np.testing.assert_array_equal(again[name], array, name)


def test_it_enrols_or_says_that_it_cannot(model, voices):
    clips = features(model, voices[0].where(voices[0].clips["speaker"] == "s02"))
    if model.system not in ("adapted-cascade", "gmm-ubm"):
        for change in (lambda: model.enroll("Ada", clips), lambda: model.forget("s02")):
            with pytest.raises(TrainingError, match="cannot enrol or forget"):
                change()
        return
    renamed = model.forget("s02").enroll("Ada", clips)
    nearest = renamed.decide(renamed.scores(features(model, voices[1])))["nearest_speaker"]
    assert set(nearest[voices[1].clips["speaker"] == "s02"]) == {"Ada"}


def test_a_trial_reports_its_final_score(voices, settings):
    points = []
    result = SPEAKER.objective(voices[0], 0)(settings, lambda step, values: points.append(values))
    assert result.scores["speaker"] == points[-1][SCORE] and result.metrics["dev_accuracy"] > 0.4


def awkward(data):
    """No sentences. One speaker has one clip of three frames, one lacks an emotion, and one has none."""
    clips = data.clips.assign(sentence="")
    lone = clips["id"][clips["speaker"] == "s01"].iloc[0]
    clips = clips[(clips["speaker"] != "s01") | (clips["id"] == lone)]
    clips = clips[(clips["speaker"] != "s02") | (clips["emotion"] != "angry")]
    clips.loc[clips["speaker"] == "s03", "emotion"] = ""
    sets = {
        view: FeatureSet.of(
            full.ids,
            [rows[30:33] if clip == lone else rows for clip, rows in zip(full.ids, full, strict=True)],
        )
        for view, full in data.feature_sets.items()
    }
    return replace(data, clips=clips, feature_sets=sets)


def test_an_awkward_corpus_trains(voices, settings):
    training_set = TrainingSet.of(awkward(voices[0]), settings, 0)
    scores = fit_identifier(training_set, settings).scores(utterances(voices[1], settings.views()))
    assert np.isfinite(scores).all()
    assert (np.array(training_set.roster)[scores.argmax(1)] == voices[1].clips["speaker"]).mean() > 0.4


@pytest.mark.parametrize(("speakers", "copies"), [(2, 3), (3, 0)])
def test_a_tiny_corpus_without_emotions_trains_and_evaluates(voices, small, speakers, copies):
    def tiny(data):
        clips = data.clips[data.clips["speaker"] <= f"s0{speakers}"].groupby("speaker").head(2)
        return replace(data, clips=clips.assign(emotion="").reset_index(drop=True))

    development, test = map(tiny, voices)
    settings = {"speaker": small.changed({"mixtures": 512, "noise.copies": min(copies, 1), "copies": copies})}
    models = SPEAKER.train(development, settings, 0, lambda *_: None)
    predictions = pd.DataFrame(
        models["speaker"].decide(models["speaker"].scores(features(models["speaker"], test)))
    )
    evaluation = SPEAKER.evaluate(models, predictions, development, test, settings, 0)
    assert (
        np.isfinite(list(evaluation.metrics.values())).all()
        and evaluation.tables["accuracy_by_emotion"].empty
    )
    assert ("test_false_accept_rate" in evaluation.metrics) == (speakers > 2)


def test_hopeless_corpora_are_refused_with_the_reason(voices, small):
    data, speaker = voices[0], voices[0].clips["speaker"]
    for rows, system, reason in [
        (speaker == "s01", "adapted-cascade", "two or more speakers"),
        (~speaker.duplicated(), "adapted-cascade", "one training clip"),
        (speaker <= "s02", "gmm", "three or more speakers"),
    ]:
        with pytest.raises(TrainingError, match=reason):
            SpeakerModel.fit(data.where(rows), small.changed({"system": system}), 0)


def test_later_trials_reuse_the_gmm_statistics(voices, small, monkeypatch):
    trial = SPEAKER.objective(voices[0], 0)
    first = trial(small, lambda *_: None)
    monkeypatch.delattr(gmm, "fit_scaled")
    trial(small.changed({"depth": 1, "relevance": 9}), lambda *_: None)
    assert trial(small, lambda *_: None) == first
    with pytest.raises(AttributeError, match="fit_scaled"):
        trial(small.changed({"mixtures": 4}), lambda *_: None)


def test_the_stored_svm_equals_scikit_learn(voices):
    training_set = TrainingSet.of(voices[0], SpeakerSettings(system="svm"), 0)
    pooled = scale([np.concatenate([clip.mean(0), clip.std(0)]).astype(float) for clip in training_set.clips])
    expected = (
        OneVsRestClassifier(SVC(C=10, gamma="auto"))
        .fit(pooled, training_set.speakers)
        .decision_function(pooled)
    )
    scores = fit_identifier(training_set, SpeakerSettings(system="svm")).scores(training_set.rows)
    np.testing.assert_allclose(scores, expected, atol=5e-3)


def test_pretraining_teaches_the_encoder_to_rebuild_segments():
    levels = np.random.default_rng(0).normal(size=(256, 1, 3)).astype(np.float32)
    network = TagConvolution.start(3, 16, 16, [2, 8, 2], seed=0)
    before = network.encoder[0][0].detach().clone()
    errors = network.pretrain(
        levels.repeat(16, 1), Schedule(epochs=12, batch_size=32, learning_rate=0.005), 0
    )
    assert errors[-1] < errors[0] / 5 and not before.equal(network.encoder[0][0])


def test_segments_overlap_by_half_and_cover_the_clip():
    assert [segment_starts(frames, 32) for frames in (10, 32, 70)] == [[0], [0], [0, 16, 32, 38]]


def test_strangers_are_neighbours_of_the_enrolled(voices):
    assert "".join(stand_ins(pd.Series(list("gfedcbaa")))) == "cf"
    training_set = TrainingSet.of(voices[0], SpeakerSettings(), 0)
    for fold in make_folds(training_set):
        assert np.diff(np.unique(training_set.speakers[fold.strangers])).min() > 1


@pytest.mark.parametrize(
    ("speakers", "encoder", "rate"), [(9, False, 0.034), (16, True, 0), (90, False, 0.05), (90, True, 0.05)]
)
def test_the_threshold_rests_on_every_fold_and_is_cautious_for_a_short_roster(speakers, encoder, rate):
    best = np.linspace(0, 1, 3000)
    zeros = np.zeros(1000, int)
    strangers = [
        Trials(part[:, None, None], zeros, zeros + NOBODY, zeros) for part in np.split(best[::-1], 3)
    ]
    tried = [FoldTrials([], [trials], speakers * 2 // 3, np.zeros((2, 1)), encoder) for trials in strangers]
    fusion = Fusion(np.ones(1), np.ones(1), 0.0, np.zeros((2, 1)))
    threshold = held_out_impostors(tried, fusion, speakers).threshold(0.05, speakers)
    assert (best > threshold).mean() == pytest.approx(rate, abs=0.002)


def test_no_fold_learns_from_its_strangers_or_its_sentences(voices):
    training_set = TrainingSet.of(voices[0], SpeakerSettings(), 0)
    folds = make_folds(training_set)
    assert (sum(fold.strangers for fold in folds) == 1).all() and (
        sum(~fold.enrolled for fold in folds) == 1
    ).all()
    for fold in folds:
        assert not set(training_set.speakers[fold.training]) & set(training_set.speakers[fold.strangers])
        assert not set(training_set.sentences[fold.enrolled]) & set(training_set.sentences[~fold.enrolled])


def test_a_reversed_noise_range_is_refused():
    with pytest.raises(ValidationError, match="above highest_snr"):
        SpeakerSettings(noise={"lowest_snr": 30})


def test_with_sessions_a_fold_tries_each_speaker_on_a_session_that_it_has_not_enrolled(voices):
    clips = voices[0].clips
    data = replace(voices[0], clips=clips.assign(session=clips["emotion"].isin(["sad", "happy"]).astype(str)))
    training_set = TrainingSet.of(data, SpeakerSettings(), 0)
    sittings = training_set.speakers * 2 + training_set.sessions
    assert across_sessions(training_set) and not across_sessions(
        TrainingSet.of(voices[0], SpeakerSettings(), 0)
    )
    for fold in make_folds(training_set):
        assert not set(sittings[fold.enrolled]) & set(sittings[~fold.enrolled])
        assert len(set(training_set.speakers[fold.enrolled])) == len(training_set.roster)


def test_a_very_large_corpus_teaches_from_a_sample_and_enrols_from_every_clip(voices, small, monkeypatch):
    monkeypatch.setattr("timbrel.tasks.speaker.training_set.MOST_SAMPLED_CLIPS", 10)
    monkeypatch.setattr("timbrel.tasks.speaker.training_set.FEWEST_FOR_A_SPEAKER", 6)
    monkeypatch.setattr("timbrel.tasks.speaker.adapted_cascade.ROWS_PER_GALLERY", 100)
    assert set(sampled(voices[0], small).clips["speaker"].value_counts()) == {6}
    cascade, whole = SpeakerModel.fit(voices[0], small, 0).identifier, TrainingSet.of(voices[0], small, 0)
    statistics = BaumWelchStatistics.of(cascade.backgrounds, whole.rows)
    expected = gallery_of(whole, cascade.extractor.embed(statistics), np.ones(len(whole.clips), bool))
    for found, wanted in zip(cascade.gallery.voiceprints, expected.voiceprints, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    assert (cascade.gallery.tags * expected.tags).sum(-1).min() > 0.8
