"""A trained speaker model: any system's scores, with names for its columns and a threshold for strangers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import Condition, View
from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import BundleError, TrainingError
from timbrel.support.schema import ListOf
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.adapted_cascade import AdaptedCascade
from timbrel.tasks.speaker.settings import SpeakerSettings, System, view_of
from timbrel.tasks.speaker.storage import CONDITION, IDENTIFIERS, IMPOSTORS, VIEW
from timbrel.tasks.speaker.systems import fit_identifier, impostors_for
from timbrel.tasks.speaker.training_set import (
    Enrolling,
    EpochCallback,
    Identifier,
    TrainingSet,
    Utterances,
    no_report,
    sampled,
)

FORMAT_VERSION = 2
SAME_SCORES = 0.6
"""Without embeddings, two clips are of one voice when their scores over the roster correlate this much."""


@dataclass(frozen=True)
class SpeakerModel:
    system: System
    roster: list[str]
    false_accept_rate: float
    impostors: ImpostorScores
    identifier: Identifier
    views: list[View]
    """The view that gives its frames, and then one for each pretrained encoder."""
    conditions: list[Condition]
    """Its augmentation conditions, without the user's folders. Enrolment clips are augmented too."""

    @classmethod
    def fit(
        cls, data: Dataset, settings: SpeakerSettings, seed: int, report: EpochCallback = no_report
    ) -> Self:
        sample = sampled(data, settings)
        training_set = TrainingSet.of(sample, settings, seed)
        identifier = fit_identifier(training_set, settings, report)
        if isinstance(identifier, AdaptedCascade) and sample is not data:
            identifier = identifier.enrolled_from(TrainingSet.of(data, settings, seed))
        return cls(
            settings.system,
            training_set.roster,
            settings.false_accept_rate,
            impostors_for(identifier, data, settings, seed),
            identifier,
            settings.views(),
            settings.without_folders().training_conditions(),
        )

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        if config["format"] > FORMAT_VERSION:
            raise BundleError(
                f"This speaker model has format {config['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Timbrel."
            )
        system = config["system"]
        # Format 1 did not prepare the audio, and enrolled without augmented copies.
        views = ListOf(VIEW).read(config["views"], arrays) if "views" in config else [view_of(system, "none")]
        return cls(
            system,
            config["roster"],
            config["false_accept_rate"],
            IMPOSTORS.read(config["strangers"], arrays),
            IDENTIFIERS[system].read(config["identifier"], arrays),
            views,
            ListOf(CONDITION).read(config.get("conditions", []), arrays),
        )

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays: dict[str, np.ndarray] = {}
        config = {
            "format": FORMAT_VERSION,
            "system": self.system,
            "roster": self.roster,
            "false_accept_rate": self.false_accept_rate,
            "strangers": IMPOSTORS.write(self.impostors, arrays, "speaker.strangers"),
            "identifier": IDENTIFIERS[self.system].write(self.identifier, arrays, "speaker.identifier"),
            "views": ListOf(VIEW).write(self.views, arrays, ""),
            "conditions": ListOf(CONDITION).write(self.conditions, arrays, ""),
        }
        return config, arrays

    @property
    def enrolment_views(self) -> list[View]:
        return [view.under(condition) for condition in (None, *self.conditions) for view in self.views]

    @property
    def same_voice(self) -> float:
        return getattr(self.identifier, "same_voice", None) or SAME_SCORES

    def voices(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        if isinstance(self.identifier, AdaptedCascade) and self.identifier.same_voice:
            return self.identifier.voices(Utterances.of([features[view] for view in self.views]))
        scores = self.scores(features)
        centred = scores - scores.mean(1, keepdims=True)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)

    @property
    def threshold(self) -> float:
        return self.impostors.threshold(self.false_accept_rate, len(self.roster))

    def scores(self, features: Mapping[View, FeatureSet]) -> np.ndarray:
        """`[clips, speakers]`, in the roster's order."""
        return self.identifier.scores(Utterances.of([features[view] for view in self.views]))

    def decide(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        nearest, best = np.array(self.roster, object)[scores.argmax(1)], scores.max(1)
        named = np.where(best > self.threshold, nearest, UNKNOWN_SPEAKER)
        return {"speaker": named, "nearest_speaker": nearest, "speaker_score": best}

    def enroll(self, name: str, features: Mapping[View, FeatureSet]) -> Self:
        """Return the model with `name` enrolled from these clips alone.

        Any earlier voiceprint of that name is replaced, even one from the corpus. `features` holds the
        `enrolment_views`.
        """
        versions = [[features[view.under(each)] for view in self.views] for each in (None, *self.conditions)]
        recorded = len(versions[0][0])
        if not recorded or name.strip().lower() in ("", UNKNOWN_SPEAKER):
            raise TrainingError(
                f"Enrolling needs a name and a recording; found {name!r} and {recorded} clips."
            )
        roster, identifier = self._without(name)
        clips = Utterances.joined([Utterances.of(sets, sorted(sets[0].ids)) for sets in versions])
        return replace(self, roster=[*roster, name], identifier=identifier.adding(clips, recorded))

    def forget(self, name: str) -> Self:
        """Remove `name`'s voiceprint and tags. A name that is not on the roster changes nothing."""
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
