"""A trained speaker model: any system's scores, with names for its columns and a threshold for strangers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.features.feature_set import FeatureSet
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import BundleError, TrainingError
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.settings import SpeakerSettings, System, view_of
from timbrel.tasks.speaker.storage import IDENTIFIERS, IMPOSTORS
from timbrel.tasks.speaker.systems import fit_identifier, impostors_for
from timbrel.tasks.speaker.training_set import Enrolling, EpochCallback, Identifier, TrainingSet, no_report

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SpeakerModel:
    system: System
    roster: list[str]
    false_accept_rate: float
    impostors: ImpostorScores
    identifier: Identifier

    @classmethod
    def fit(
        cls, data: Dataset, settings: SpeakerSettings, seed: int, report: EpochCallback = no_report
    ) -> Self:
        training_set = TrainingSet.of(data, view_of(settings.system), seed)
        identifier = fit_identifier(training_set, settings, report)
        impostors = impostors_for(identifier, data, settings, seed)
        return cls(settings.system, training_set.roster, settings.false_accept_rate, impostors, identifier)

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        if config.get("format") != FORMAT_VERSION:
            raise BundleError(
                f"This speaker model has format {config.get('format')}, and this release reads "
                f"{FORMAT_VERSION}. Retrain it, or use the release that made it."
            )
        impostors = IMPOSTORS.read(config["strangers"], arrays)
        identifier = IDENTIFIERS[config["system"]].read(config["identifier"], arrays)
        return cls(config["system"], config["roster"], config["false_accept_rate"], impostors, identifier)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays: dict[str, np.ndarray] = {}
        config = {
            "format": FORMAT_VERSION,
            "system": self.system,
            "roster": self.roster,
            "false_accept_rate": self.false_accept_rate,
            "strangers": IMPOSTORS.write(self.impostors, arrays, "speaker.strangers"),
            "identifier": IDENTIFIERS[self.system].write(self.identifier, arrays, "speaker.identifier"),
        }
        return config, arrays

    @property
    def views(self) -> list[str]:
        return [view_of(self.system)]

    @property
    def threshold(self) -> float:
        return self.impostors.threshold(self.false_accept_rate, len(self.roster))

    def scores(self, features: Mapping[str, FeatureSet]) -> np.ndarray:
        """`[clips, speakers]`, in the roster's order."""
        return self.identifier.scores(list(features[self.views[0]]))

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        nearest, best = np.array(self.roster, object)[scores.argmax(1)], scores.max(1)
        named = np.where(best > self.threshold, nearest, UNKNOWN_SPEAKER)
        return {"speaker": named, "nearest_speaker": nearest, "speaker_score": best}

    def enroll(self, name: str, features: Mapping[str, FeatureSet]) -> Self:
        """With `name` known by these clips alone. An earlier voiceprint, a corpus's too, is replaced."""
        clips = sorted(features[self.views[0]], key=np.ndarray.tobytes)
        if not clips or name.strip().lower() in ("", UNKNOWN_SPEAKER):
            raise TrainingError(
                f"Enrolling needs a name and a recording; found {name!r} and {len(clips)} clips."
            )
        roster, identifier = self._without(name)
        return replace(self, roster=[*roster, name], identifier=identifier.adding(clips))

    def forget(self, name: str) -> Self:
        """Without `name`'s voiceprint and tags. A name that is not on the roster changes nothing."""
        if name not in self.roster:
            return self
        if self.roster == [name]:
            raise TrainingError(f"{name} is the only speaker left. Enrol another before forgetting this one.")
        roster, identifier = self._without(name)
        return replace(self, roster=roster, identifier=identifier)

    def _without(self, name: str) -> tuple[list[str], Enrolling]:
        if not isinstance(self.identifier, Enrolling):
            raise TrainingError(
                f"System {self.system} has its speakers built in, so it cannot enrol or forget one. "
                "Set tasks.speaker.model.system to adapted-cascade or gmm-ubm, and retrain."
            )
        kept = [index for index, speaker in enumerate(self.roster) if speaker != name]
        return [self.roster[index] for index in kept], self.identifier.keeping(kept)
