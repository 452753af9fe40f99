"""A third task, defined here alone: the emotion, by the nearest mean of MFCC statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from timbrel.corpus.requirements import Requirements
from timbrel.features.view import View
from timbrel.metrics.metric import Metric, commonest
from timbrel.metrics.scores import accuracy
from timbrel.tasks.contract import Column, Target, Task
from timbrel.tasks.exhibits import Confusions, Exhibits
from timbrel.tasks.results import Evaluation, TargetScores, TrialResult
from timbrel.tasks.settings import ModelSettings, TaskParams

VIEW = View("mfcc-stats", "speech")


def mean_recall(truth, prediction):
    return np.mean([np.mean(prediction[..., truth == label] == label, -1) for label in set(truth)], 0)


class ToySettings(ModelSettings):
    statistics: int = 200
    copies: int = 0

    def views(self):
        return [VIEW]


class ToyParams(TaskParams[ToySettings]):
    pass


@dataclass(frozen=True)
class NearestMean:
    moods: list[str]
    means: np.ndarray
    deviation: np.ndarray

    @property
    def views(self):
        return [VIEW]

    def scores(self, features):
        values = features[VIEW].values[:, None, : len(self.deviation)]
        return -np.square((values - self.means) / self.deviation).mean(2)

    def decide(self, scores):
        return {"mood": np.array(self.moods, object)[scores.argmax(1)], "mood_distance": -scores.max(1)}

    def state(self):
        return {"moods": self.moods}, {"means": self.means, "deviation": self.deviation}


def fit(data, settings):
    values = pd.DataFrame(data.features(VIEW).values[:, : settings.statistics])
    means = values.groupby(data.clips["emotion"]).mean()
    return NearestMean(list(means.index), means.to_numpy(), values.std().to_numpy())


class Toy(Task):
    def objective(self, development, seed):
        train, dev = (development.where(development.clips["split"] == split) for split in ("train", "dev"))

        def trial(settings, callback):
            model = fit(train, settings)
            predicted = model.decide(model.scores({VIEW: dev.features(VIEW)}))["mood"]
            return TrialResult({"mood": mean_recall(dev.clips["emotion"].to_numpy(), predicted)}, {})

        return trial

    def train(self, development, settings, seed, callback):
        return {"mood": fit(development, settings["mood"])}

    def evaluate(self, models, predictions, development, test, settings, seed):
        score = mean_recall(test.clips["emotion"].to_numpy(), predictions["mood"].to_numpy())
        return Evaluation({"mood": TargetScores(score, {"test_mean_recall": score})})

    def restore(self, config, arrays):
        return NearestMean(config["moods"], arrays["means"], arrays["deviation"])

    def exhibits(self, evaluation, test, predictions):
        return Exhibits([Confusions("mood", test["emotion"], predictions["mood"])], evaluation.tables)


TOY = Toy(
    params=ToyParams,
    requirements=Requirements("toy", labels=("emotion",), holds_out="speakers"),
    targets=(
        Target("mood", "emotion", (Column("mood", str), Column("mood_distance", float)), judged="mood"),
    ),
    metric=Metric("mean recall", mean_recall, True, commonest, "accuracy", lambda _: accuracy),
    resampled="speaker",
    limits="It is a toy.",
)
