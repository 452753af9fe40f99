"""The identification systems by name, and how any of them is fitted and calibrated."""

from collections.abc import Callable

from timbrel.errors import TrainingError
from timbrel.models.open_set import Strangers
from timbrel.tasks.interface import Dataset
from timbrel.tasks.speaker import adapted_cascade, gmm_ubm, paper_baselines, paper_cascades
from timbrel.tasks.speaker.folds import stand_ins
from timbrel.tasks.speaker.settings import SpeakerSettings, System, view_of
from timbrel.tasks.speaker.workshop import Identifier, Report, Workshop, frames_of, no_report

SYSTEMS: dict[System, tuple[Callable[[Workshop, SpeakerSettings, Report], Identifier], type]] = {
    "adapted-cascade": (adapted_cascade.fit, adapted_cascade.AdaptedCascade),
    "gmm-ubm": (gmm_ubm.fit, gmm_ubm.GmmUbm),
    "gmm-dnn": (paper_cascades.fit_dense, paper_cascades.DenseCascade),
    "gmm-cnn": (paper_cascades.fit_convolutional, paper_cascades.ConvolutionalCascade),
    "gmm": (paper_cascades.fit_tags, paper_cascades.Tags),
    "dnn": (paper_baselines.fit_dnn, paper_baselines.FrameNetwork),
    "svm": (paper_baselines.fit_svm, paper_baselines.SupportVectors),
    "mlp": (paper_baselines.fit_mlp, paper_baselines.Perceptron),
}


def fit_identifier(workshop: Workshop, settings: SpeakerSettings, report: Report = no_report) -> Identifier:
    return SYSTEMS[settings.system][0](workshop, settings, report)


def strangers_for(identifier: Identifier, data: Dataset, settings: SpeakerSettings, seed: int) -> Strangers:
    """Out-of-fold scores of strangers: the cascade's own, or those of a refit without some speakers."""
    if isinstance(identifier, adapted_cascade.AdaptedCascade):
        return identifier.strangers
    absent, view = data.clips["speaker"].isin(stand_ins(data.clips["speaker"])), view_of(settings.system)
    if not absent.any():
        raise TrainingError(
            f"System {settings.system} needs three or more speakers, so that one can stand for strangers. "
            "Add a speaker, or use adapted-cascade."
        )
    workshop = Workshop.of(data.where(~absent), view, seed)
    scores = fit_identifier(workshop, settings).scores(
        frames_of(data, view, data.clips[absent].sort_values("id"))
    )
    return Strangers.of(scores.max(1), len(workshop.roster))
