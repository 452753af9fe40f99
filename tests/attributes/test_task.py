import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVR

from timbrel.corpus.columns import RATINGS
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.metrics.scores import ccc
from timbrel.models import functionals
from timbrel.support.errors import BundleError
from timbrel.tasks.attributes.baselines import baseline_predictions
from timbrel.tasks.attributes.labels import ratings_of
from timbrel.tasks.attributes.settings import PAPER, AttributeParams, AttributeSettings
from timbrel.tasks.attributes.task import ATTRIBUTES
from timbrel.tasks.attributes.training import cross_validate, predict
from timbrel.tasks.dataset import Dataset, speaker_folds
from timbrel.tasks.dense import examples
from timbrel.tasks.dense.examples import Examples
from timbrel.tasks.results import SCORE

VIEW = AttributeSettings().view


def ignore(*_):
    pass


def fit(development, settings, seed=0):
    return ATTRIBUTES.train(
        development, dict.fromkeys(ATTRIBUTES.trainable(development.clips), settings), seed, ignore
    )


def evaluate(development, test, settings):
    models = fit(development, settings)
    return ATTRIBUTES.evaluate(
        models, predict(models, test), development, test, dict.fromkeys(models, settings), 0
    )


def relabelled(dataset, **columns):
    return replace(dataset, clips=dataset.clips.assign(**columns))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"joint": False},
        {"normalisation": "layer", "residual": True},
        PAPER | {"preparation": "speech", "width": 32, "seeds": 1},
    ],
    ids=["default", "separate", "residual", "paper"],
)
def test_planted_ratings_are_recovered_on_their_own_scale(development, held_out, quick, changes):
    predicted = predict(fit(development, quick.changed(changes)), held_out)
    for attribute in RATINGS:
        assert ccc(held_out.clips[attribute], predicted[attribute]) > 0.85


def test_a_restored_model_predicts_the_same_alone_or_in_a_batch(development, held_out, quick):
    model = fit(development, quick)["valence"]
    config, arrays = model.state()
    restored = ATTRIBUTES.restore(json.loads(json.dumps(config)), arrays)
    features = held_out.features(VIEW)
    alone = [restored.scores({VIEW: features.take([clip])})[0] for clip in features.ids]
    np.testing.assert_allclose(alone, model.scores({VIEW: features}), atol=1e-5)
    assert list(restored.decide(np.array(alone))) == ["valence"]
    with pytest.raises(BundleError, match="reads 30 features"):
        restored.scores({VIEW: FeatureSet.of(["x"], [np.zeros((1, 5))])})


def test_predictions_stay_within_the_ratings_seen(development, held_out, quick):
    predicted = predict(fit(development, quick.changed({"stretch": 4})), held_out)["arousal"]
    ratings = development.clips["arousal"]
    assert (predicted.min(), predicted.max()) == (ratings.min(), ratings.max())


def test_the_seed_matters_and_the_row_order_does_not(development, held_out, quick):
    shuffled = replace(development, clips=development.clips.sample(frac=1, random_state=0))
    first = predict(fit(development, quick), held_out)
    assert first.equals(predict(fit(shuffled, quick), held_out))
    assert not first.equals(predict(fit(development, quick, seed=1), held_out))
    assert ATTRIBUTES.objective(development, 0)(quick, ignore) == ATTRIBUTES.objective(shuffled, 0)(
        quick, ignore
    )


def test_each_attribute_takes_its_own_front_end(development, held_out, quick):
    settings = {"arousal": quick, "valence": quick.changed({"front_end": "egemaps"})}
    models = ATTRIBUTES.train(development, settings, 0, ignore)
    assert [model.views for model in models.values()] == [[VIEW], [View("egemaps", "speech")]]
    predicted = predict(models, held_out)
    assert ccc(held_out.clips["arousal"], predicted["arousal"]) > 0.85
    assert ccc(held_out.clips["valence"], predicted["valence"]) < 0.7


@pytest.mark.parametrize("joint", [True, False])
def test_partial_and_constant_ratings_train_what_they_can(planted, quick, joint):
    some = planted.clips["arousal"].where(planted.clips.index % 3 == 0)
    planted = relabelled(planted, arousal=some, valence=np.nan, dominance=2.1, emotion="")
    development, test = (
        planted.where((planted.clips["split"] == "test") == wanted) for wanted in (False, True)
    )
    settings = quick.changed({"joint": joint})
    assert ATTRIBUTES.trainable(development.clips) == ["arousal", "dominance"]
    assert ATTRIBUTES.objective(development, 0)(settings, ignore).scores["dominance"] == 0
    metrics = evaluate(development, test, settings).metrics
    assert np.isfinite(list(metrics.values())).all()
    assert metrics["test_ccc_arousal"] > 0.8
    assert metrics["test_rmse_dominance"] == pytest.approx(0)


def test_an_attribute_that_one_speaker_alone_has_still_searches_and_evaluates(development, held_out, quick):
    clips = development.clips
    development = relabelled(development, valence=clips["valence"].where(clips["speaker"] == "s0"))
    assert ATTRIBUTES.objective(development, 0)(quick, ignore).scores["arousal"] > 0.85
    test = relabelled(held_out, valence=np.nan)
    evaluation = evaluate(development, test, quick.changed({"evaluation_folds": 2}))
    assert list(evaluation.tables["scores"]["attribute"]) == ["arousal", "dominance"]
    assert np.isfinite(list(evaluation.metrics.values())).all()


def test_evaluation_gives_intervals_speakers_baselines_and_folds(development, held_out, quick):
    evaluation = evaluate(development, held_out, quick.changed({"evaluation_folds": 3}))
    metrics, tables = evaluation.metrics, evaluation.tables
    assert list(tables["scores"]) == ["attribute", "ccc", "low", "high", "pearson", "rmse"]
    assert tables["scores"].eval("(low < ccc) & (ccc < high) & (ccc <= pearson)").all()
    assert metrics["test_ccc_mean"] == pytest.approx(np.mean([metrics[f"test_ccc_{a}"] for a in RATINGS]))
    assert tables["by_speaker"].groupby("speaker")["clips"].sum().to_dict() == {"s6": 90, "s7": 90}
    assert (
        min(metrics[f"{name}_ccc_mean"] for name in ("test_ridge", "test_svr", "dev_cross_validated")) > 0.8
    )


def test_the_svr_baseline_is_scikit_learns_rbf_svr(development, held_out):
    scaler = functionals.TrimmedScaler.fit(development.features(VIEW).values, "zero")
    train, test = (scaler(part.features(VIEW).values) for part in (development, held_out))
    expected = SVR(C=10, epsilon=0.01).fit(train, development.clips["arousal"]).predict(test)
    predicted = baseline_predictions(development, held_out, VIEW, "arousal")["svr"]
    np.testing.assert_allclose(predicted, expected, atol=0.01)


def test_cross_validation_never_scores_a_speaker_that_it_trained_on(planted):
    heard = []

    class Recall:
        views = (VIEW,)

        def __init__(self, training):
            self.ids = set(training.clips["id"])
            heard.append(set(training.clips["speaker"]))

        def scores(self, features):
            return np.array([[np.nan if clip in self.ids else int(clip[:3])] for clip in features[VIEW].ids])

    predicted = cross_validate(planted, 3, lambda training: {"arousal": Recall(training)})
    assert list(predicted["arousal"]) == list(range(240))
    everybody = set(planted.clips["speaker"])
    assert [everybody - fold for fold in heard] == [{"s0", "s3", "s6"}, {"s1", "s4", "s7"}, {"s2", "s5"}]


def test_unlabelled_speakers_are_folded_by_recording():
    clips = pd.DataFrame({"speaker": "", "content": list("aabbcc")})
    assert [list(np.flatnonzero(mask)) for mask in speaker_folds(clips, 5)] == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("folds", [1, 3])
def test_a_trial_scores_held_out_speakers_and_reuses_its_scalers(development, quick, monkeypatch, folds):
    objective, steps = ATTRIBUTES.objective(development, 0), {}
    settings = quick.changed({"search_folds": folds})
    result = objective(settings, steps.__setitem__)
    assert min(result.scores.values()) > 0.85
    assert [step for step, values in steps.items() if SCORE in values][:3] == [5, 10, 15]
    assert len(objective.folds(settings)) == folds
    for fold in objective.folds(settings):
        assert set(fold.truth["speaker"]).isdisjoint(fold.examples.clips["speaker"])
    monkeypatch.setattr(functionals.TrimmedScaler, "fit", None)
    assert objective(settings.changed({"depth": 3} | result.learned["arousal"]), ignore) != result


def test_a_trial_that_stops_improving_ends_early_and_the_final_fit_follows(development, quick):
    ratings = np.random.default_rng(1).normal(size=len(development.clips))
    development = relabelled(development, arousal=ratings, valence=np.nan, dominance=np.nan)
    settings, steps = quick.changed({"epochs": 300, "patience": 5}), {}
    result = ATTRIBUTES.objective(development, 0)(settings, steps.__setitem__)
    stop = result.learned["arousal"]["stop_epoch"]
    assert stop < max(steps) < 300
    steps.clear()
    ATTRIBUTES.train(
        development, {"arousal": settings.changed(result.learned["arousal"])}, 0, steps.__setitem__
    )
    assert max(steps) == stop


def test_speed_perturbation_adds_training_rows_and_no_held_out_ones(development):
    settings, plain = AttributeSettings(speed_perturbation=True, copies=0), development.feature_sets[VIEW]
    views = {
        VIEW: plain,
        replace(VIEW, speed=0.9): replace(plain, values=plain.values + 1),
        replace(VIEW, speed=1.1): plain,
    }
    objective = ATTRIBUTES.objective(replace(development, feature_sets=views), 0)
    fold = objective.folds(settings)[0]
    recorded, slow, _ = np.split(fold.examples.inputs, 3)
    assert len(recorded) + len(fold.held_out) == len(development.clips)
    assert slow.mean() > recorded.mean() + 0.3
    np.testing.assert_array_equal(
        *np.split(fold.examples.for_each_input(fold.examples.clips["valence"].to_numpy()), 3)[:2]
    )


def test_few_clips_keep_only_the_relevant_features(development, quick):
    plain = development.feature_sets[VIEW]
    values = np.hstack([np.random.default_rng(0).normal(size=(240, 3000)).astype("float32"), plain.values])
    wide = replace(development, feature_sets={VIEW: replace(plain, values=values)})
    kept = Examples.of(wide, quick.changed({"features_per_clip": 3}), ratings_of).scaler.columns
    assert kept.sum() == 3 * 180
    assert kept[3000:].all()


def test_examples_of_a_large_corpus_take_less_memory_than_its_features(monkeypatch):
    monkeypatch.setattr(examples, "SCALER_CLIPS", 1600)
    monkeypatch.setattr(functionals, "BLOCK_VALUES", 2**17)
    random, ids = np.random.default_rng(0), [f"{n:05}" for n in range(20_000)]
    values = random.standard_normal((20_000, 640), "float32")
    clips = pd.DataFrame(random.random((20_000, 3)), columns=RATINGS).assign(id=ids, speaker="", emotion="")
    dataset = Dataset(clips[1:], {VIEW: FeatureSet(ids, values, np.arange(20_001))})
    tracemalloc.start()
    Examples.of(dataset, AttributeSettings(copies=0), ratings_of)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.7 * values.nbytes


def test_loading_the_task_imports_no_optional_heavy_library():
    code = "import sys, timbrel.tasks.attributes.task; print({'sklearn', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_copies_stay_with_their_clip_and_a_trial_is_ranked_under_conditions_too(development, quick):
    plain, params = development.feature_sets[VIEW], AttributeParams(corpus="x")
    some, quick = plain.take(plain.ids[::2]), quick.changed({"copies": 2})
    sets = {VIEW.under(copy): some for copy in quick.training_conditions()} | {VIEW: plain}
    noise = replace(plain, values=development.feature_sets[View("egemaps", "speech")].values + 50)
    objective = ATTRIBUTES.objective(
        replace(development, feature_sets=sets | {VIEW.under(params.dev_condition()): noise}), 0
    )
    for fold in objective.folds(quick):
        examples = fold.examples
        assert len(examples.inputs) > examples.epoch_rows == len(examples.clips)
        np.testing.assert_array_equal(examples.inputs, examples.inputs[examples.clip_of_input])
        assert set(examples.clips["speaker"]).isdisjoint(fold.truth["speaker"])
    result = objective(quick, ignore)
    recorded, changed = (result.metrics[f"dev_ccc_arousal{part}"] for part in ("", "_under_conditions"))
    assert recorded > 0.85 and changed < 0.6
    assert result.scores["arousal"] == pytest.approx((recorded + changed) / 2)
