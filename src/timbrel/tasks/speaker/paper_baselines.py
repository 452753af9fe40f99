"""The speaker paper's baselines that use no GMM: the DNN alone, an SVM and an MLP."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from timbrel.support.progress import track
from timbrel.tasks.speaker.paper_network import Classifier, Rows, Standardiser
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.training_set import Clips, EpochCallback, TrainingSet, Utterances

SVM_PENALTY = 10.0


@dataclass(frozen=True)
class FrameNetwork:
    classifier: Classifier

    def scores(self, clips: Utterances) -> np.ndarray:
        return np.concatenate([self.classifier.scores([clip]) for clip in clips.frames])


@dataclass(frozen=True)
class Perceptron:
    classifier: Classifier

    def scores(self, clips: Utterances) -> np.ndarray:
        return self.classifier.scores(_pooled(clips.frames))


@dataclass(frozen=True)
class SupportVectors:
    """One RBF machine for each speaker against the rest, kept as arrays so that loading needs no pickle."""

    scaler: Standardiser
    vectors: np.ndarray
    coefficients: np.ndarray
    """`[vectors, speakers]`"""
    intercepts: np.ndarray

    def scores(self, clips: Utterances) -> np.ndarray:
        distances = cdist(self.scaler(_pooled(clips.frames)), self.vectors, "sqeuclidean")
        return np.exp(-distances / self.vectors.shape[1]) @ self.coefficients + self.intercepts


def fit_dnn(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> FrameNetwork:
    return FrameNetwork(
        Classifier.fit(training_set, training_set.clips, training_set.dev.frames, settings, report)
    )


def fit_mlp(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> Perceptron:
    rows, dev = _pooled(training_set.clips), _pooled(training_set.dev.frames)
    return Perceptron(Classifier.fit(training_set, rows, dev, settings.changed({"depth": 1}), report))


def fit_svm(training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback) -> SupportVectors:
    from sklearn.svm import SVC

    pooled = _pooled(training_set.clips)
    scaler = Standardiser.fit(pooled)
    rows, count = scaler(pooled), len(training_set.roster)
    coefficients, intercepts = np.zeros((len(rows), count)), np.zeros(count)
    for speaker in track(range(count), "support vector machines", unit="speaker"):
        machine = SVC(C=SVM_PENALTY, gamma="auto").fit(rows, training_set.speakers == speaker)
        coefficients[machine.support_, speaker], intercepts[speaker] = (
            machine.dual_coef_[0],
            machine.intercept_[0],
        )
    used = coefficients.any(1)
    return SupportVectors(scaler, rows[used], coefficients[used], intercepts)


def _pooled(clips: Clips) -> Rows:
    return [np.concatenate([clip.mean(0), clip.std(0)])[None] for clip in clips]
