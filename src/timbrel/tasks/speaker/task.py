"""The speaker task: supervectors adapted from one background model, compared by cosine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from timbrel.corpus.manifest import UNKNOWN_SPEAKER
from timbrel.features.feature_set import FeatureSet
from timbrel.models import gmm
from timbrel.models.cepstra import cosine_basis, deltas
from timbrel.tasks.interface import SCORE, Callback, Dataset, Evaluation, TrialResult
from timbrel.tasks.speaker.settings import SpeakerSettings

VIEW = "filterbank"


def _cepstra(bands: np.ndarray) -> torch.Tensor:
    static = bands @ cosine_basis(bands.shape[1], 40)
    return torch.from_numpy(np.hstack([static, deltas(static)]))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)


@dataclass(frozen=True)
class SpeakerModel:
    roster: list[str]
    threshold: float
    relevance: float
    background: gmm.Mixtures
    voiceprints: np.ndarray

    @property
    def views(self) -> list[str]:
        return [VIEW]

    def embed(self, features: Mapping[str, FeatureSet]) -> np.ndarray:
        sums = torch.stack([gmm.statistics(self.background, _cepstra(clip)) for clip in features[VIEW]])
        count = sums[..., -1:]
        shift = (sums[..., :-1] - count * self.background.means) / (count + self.relevance)
        return _unit((shift / self.background.variances.sqrt()).flatten(1).numpy())

    def scores(self, features: Mapping[str, FeatureSet]) -> np.ndarray:
        return self.embed(features) @ self.voiceprints.T

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        nearest, best = np.array(self.roster, object)[scores.argmax(1)], scores.max(1)
        named = np.where(best > self.threshold, nearest, UNKNOWN_SPEAKER)
        return {"speaker": named, "nearest_speaker": nearest, "speaker_score": best}

    def enroll(self, name: str, features: Mapping[str, FeatureSet]) -> "SpeakerModel":
        rest = self.forget(name)
        voiceprints = np.vstack([rest.voiceprints, _unit(self.embed(features).mean(0))])
        return replace(rest, roster=[*rest.roster, name], voiceprints=voiceprints)

    def forget(self, name: str) -> "SpeakerModel":
        kept = [index for index, speaker in enumerate(self.roster) if speaker != name]
        return replace(self, roster=[self.roster[i] for i in kept], voiceprints=self.voiceprints[kept])

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {name: getattr(self.background, name).numpy() for name in ("weights", "means", "variances")}
        config = {"roster": self.roster, "threshold": self.threshold, "relevance": self.relevance}
        return config, arrays | {"voiceprints": self.voiceprints}


def _fit(data: Dataset, settings: SpeakerSettings, seed: int) -> SpeakerModel:
    features = {VIEW: data.features(VIEW)}
    frames = [torch.cat([_cepstra(clip) for clip in features[VIEW]])[::5]]
    background = gmm.fit(frames, gmm.seeded(frames, settings.mixtures, seed, 1e-3), 10, 1e-3)
    roster, labels = np.unique(data.clips["speaker"], return_inverse=True)
    model = SpeakerModel(roster.tolist(), 0, settings.relevance, background, np.zeros(0))
    vectors = model.embed(features)
    voiceprints = _unit(np.stack([vectors[labels == label].mean(0) for label in range(len(roster))]))
    others = np.where(labels[:, None] == np.arange(len(roster)), -1, vectors @ voiceprints.T).max(1)
    threshold = float(np.quantile(others, 1 - settings.false_accept_rate))
    return replace(model, voiceprints=voiceprints, threshold=threshold)


def objective(development: Dataset, seed: int) -> Callable[[SpeakerSettings, Callback], TrialResult]:
    train, dev = (development.where(development.clips["split"] == split) for split in ("train", "dev"))

    def trial(settings: SpeakerSettings, callback: Callback) -> TrialResult:
        model = _fit(train, settings, seed)
        nearest = model.decide(model.scores({VIEW: dev.features(VIEW)}))["nearest_speaker"]
        accuracy = float((dev.clips["speaker"] == nearest).mean())
        callback(0, {SCORE: accuracy})
        return TrialResult({"speaker": accuracy}, {"dev_accuracy": accuracy})

    return trial


def targets(clips: pd.DataFrame) -> list[str]:
    return ["speaker"]


def train(
    development: Dataset, settings: Mapping[str, SpeakerSettings], seed: int, callback: Callback
) -> dict[str, SpeakerModel]:
    return {"speaker": _fit(development, settings["speaker"], seed)}


def evaluate(
    models: Mapping[str, SpeakerModel],
    predictions: pd.DataFrame,
    development: Dataset,
    test: Dataset,
    settings: Mapping[str, SpeakerSettings],
    seed: int,
) -> Evaluation:
    clips = test.clips.assign(predicted=predictions["nearest_speaker"].to_numpy())
    clips["correct"] = clips["speaker"] == clips["predicted"]
    by_emotion = clips.groupby("emotion")["correct"].agg(clips="size", accuracy="mean").reset_index()
    confusion = clips.groupby(["speaker", "predicted"]).size().rename("clips").reset_index()
    metrics = {"test_accuracy": float(clips["correct"].mean())}
    baselines = pd.DataFrame({"system": ["adapted-cascade"], "accuracy": [metrics["test_accuracy"]]})
    tables = {"accuracy_by_emotion": by_emotion, "confusion": confusion, "baselines": baselines}
    return Evaluation(metrics, tables)


def restore(config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> SpeakerModel:
    background = gmm.Mixtures(*(torch.tensor(arrays[name]) for name in ("weights", "means", "variances")))
    return SpeakerModel(**config, background=background, voiceprints=arrays["voiceprints"])
