"""Scores of predicted emotions: overall, by class and by speaker, and beside a linear classifier."""

import numpy as np
import pandas as pd

from timbrel.metrics.bootstrap import interval
from timbrel.metrics.calibration import calibration_error
from timbrel.metrics.scores import accuracy, uar
from timbrel.tasks.dataset import Dataset, speaker_groups
from timbrel.tasks.dense.baselines import BASELINE_CLIPS, RIDGE_PENALTIES
from timbrel.tasks.dense.examples import Examples, scaled, subsample
from timbrel.tasks.emotion.columns import CONFIDENCE
from timbrel.tasks.emotion.fitting import clip_weights, indicators
from timbrel.tasks.emotion.settings import TARGET, EmotionSettings
from timbrel.tasks.results import Evaluation, TargetScores


def evaluate(
    predictions: pd.DataFrame, development: Dataset, test: Dataset, settings: EmotionSettings, seed: int
) -> Evaluation:
    clips = test.clips.assign(predicted=predictions[TARGET].to_numpy())
    truth, predicted = clips["emotion"].to_numpy(str), clips["predicted"].to_numpy(str)
    low, high = interval(uar, truth, predicted, speaker_groups(clips), seed)
    confidence = predictions[CONFIDENCE].fillna(0).to_numpy()
    weights = clip_weights(clips["emotion"], settings)
    scores = {
        "uar": float(uar(truth, predicted)),
        "uar_low": low,
        "uar_high": high,
        "accuracy": float(accuracy(truth, predicted)),
        "calibration_error": calibration_error(truth == predicted, confidence, weights),
    }
    linear = _linear_predictions(development, test, settings)
    linear_uar = float(uar(truth, linear))
    baseline = {"system": "ridge", "uar": linear_uar, "accuracy": float(accuracy(truth, linear))}
    right = clips.assign(right=truth == predicted)
    by_class = right.groupby("emotion").agg(clips=("id", "size"), recall=("right", "mean"))
    by_speaker = [
        {"speaker": speaker, "clips": len(rows), "uar": float(uar(truth[rows], predicted[rows]))}
        for speaker, rows in clips.groupby("speaker").indices.items()
    ]
    tables = {
        "scores": pd.DataFrame([scores]),
        "by_emotion": by_class.join(
            right.groupby("predicted")["right"].mean().rename("precision")
        ).reset_index(),
        "by_speaker": pd.DataFrame(by_speaker),
        "baselines": pd.DataFrame([baseline]),
        "confusion": clips.groupby(["emotion", "predicted"]).size().reset_index(name="clips"),
    }
    metrics = {f"test_{name}": value for name, value in scores.items()}
    own = TargetScores(scores["uar"], metrics, baselines={"ridge": linear_uar})
    untested = sorted(set(development.clips["emotion"]) - set(truth))
    caveat = f"No test clip is {' or '.join(untested)}, so the score does not cover every class."
    return Evaluation({TARGET: own}, {"test_ridge_uar": linear_uar}, tables, [caveat] if untested else [])


def _linear_predictions(development: Dataset, test: Dataset, settings: EmotionSettings) -> np.ndarray:
    """The test predictions of a ridge classifier on all features of the front end, without augmentation."""
    from sklearn.linear_model import RidgeClassifierCV

    sample = subsample(development.in_id_order(), BASELINE_CLIPS)
    plain = {"copies": 0, "noise.copies": 0, "speed_perturbation": False, "features_per_clip": None}
    examples = Examples.of(sample, settings.changed(plain), indicators)
    classifier = RidgeClassifierCV(RIDGE_PENALTIES * examples.inputs.shape[1], class_weight="balanced")
    classifier.fit(examples.inputs.astype(np.float32), examples.clips["emotion"].to_numpy(str))
    return classifier.predict(scaled(test, [settings.view], examples.scaler).astype(np.float32))
