"""The identification systems by name, and how any of them is fitted and calibrated."""

from collections.abc import Callable

from timbrel.models.open_set import ImpostorScores
from timbrel.support.errors import TrainingError
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker import adapted_cascade, gmm_ubm, paper_baselines, paper_cascades
from timbrel.tasks.speaker.folds import stand_ins
from timbrel.tasks.speaker.settings import SpeakerSettings, System
from timbrel.tasks.speaker.training_set import EpochCallback, Identifier, TrainingSet, no_report, utterances

SYSTEMS: dict[System, Callable[[TrainingSet, SpeakerSettings, EpochCallback], Identifier]] = {
    "adapted-cascade": adapted_cascade.fit,
    "gmm-ubm": gmm_ubm.fit,
    "gmm-dnn": paper_cascades.fit_dense,
    "gmm-cnn": paper_cascades.fit_convolutional,
    "gmm": paper_cascades.fit_tags,
    "dnn": paper_baselines.fit_dnn,
    "svm": paper_baselines.fit_svm,
    "mlp": paper_baselines.fit_mlp,
}


def fit_identifier(
    training_set: TrainingSet, settings: SpeakerSettings, report: EpochCallback = no_report
) -> Identifier:
    return SYSTEMS[settings.system](training_set, settings, report)


def impostors_for(
    identifier: Identifier, data: Dataset, settings: SpeakerSettings, seed: int
) -> ImpostorScores:
    """The impostor scores that set a system's threshold.

    The adapted cascade has its own from its folds. Any other system is refitted without every third speaker.
    """
    if isinstance(identifier, adapted_cascade.AdaptedCascade):
        return identifier.impostors
    absent = data.clips["speaker"].isin(stand_ins(data.clips["speaker"]))
    if not absent.any():
        raise TrainingError(
            f"System {settings.system} needs three or more speakers, so that one can be held out to set the "
            "threshold for strangers. "
            "Add a speaker, or use adapted-cascade."
        )
    training_set = TrainingSet.of(data.where(~absent), settings, seed)
    strangers = utterances(data.where(absent).in_id_order(), settings.views())
    scores = fit_identifier(training_set, settings).scores(strangers)
    return ImpostorScores.worst_of([scores.max(1)], len(training_set.roster))
