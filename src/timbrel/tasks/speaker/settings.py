"""The speaker model's settings: `tasks.speaker.model`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from timbrel.features.catalogue import SPEAKER_ENCODER
from timbrel.features.view import Chances, Condition, Preparation, View
from timbrel.support.settings import Settings
from timbrel.tasks.settings import ModelSettings, NoiseSettings, TaskParams

System = Literal["adapted-cascade", "gmm-ubm", "gmm-dnn", "gmm-cnn", "gmm", "dnn", "svm", "mlp"]

TARGET = "speaker"
DEFAULT_SYSTEM: System = "adapted-cascade"
BASELINE_SYSTEM: System = "gmm-ubm"
USUAL_FALSE_ACCEPT_RATE = 0.05

COPY_RECIPES: tuple[Chances, ...] = (
    (("room", 1), ("microphone", 0.6), ("noise", 0.3)),
    (("room", 0.3), ("noise", 0.3), ("telephone", 1), ("codec", 0.2)),
    (("room", 0.3), ("microphone", 1), ("codec", 0.3)),
)
"""Copies take these in turn, so that even a speaker with one clip is heard in every way."""


def view_of(system: System, preparation: Preparation = "speech") -> View:
    """The frames that a system reads. The baseline and the paper's systems take the audio as it is."""
    if system == DEFAULT_SYSTEM:
        return View("spectra", preparation)
    return View("mfcc40" if system == BASELINE_SYSTEM else "mfcc")


class SpeakerNoiseSettings(NoiseSettings):
    copies: int = Field(1, ge=0, le=8)
    """More copies of each training clip, which have noise alone."""
    lowest_snr: float = Field(0, ge=-20, le=60)
    """The lowest signal-to-noise ratio of a copy, in decibels."""
    highest_snr: float = Field(20, ge=-20, le=60)
    """The highest signal-to-noise ratio of a copy, in decibels."""


class PaperSettings(Settings):
    """What the paper's systems need and the paper leaves open."""

    mixtures: int = Field(8, ge=1, le=256)
    """Gaussians in each tag, which is fitted to one speaker in one emotion alone."""
    segment_frames: int = Field(32, ge=16, le=1024, multiple_of=16)
    """The 10 ms frames in a segment. Segments overlap by half."""
    channels: int = Field(32, ge=1, le=512)
    """Filters in each convolution layer of `gmm-cnn`."""
    pretraining_epochs: int = Field(3, ge=0, le=1000)
    """Passes that train the convolution layers as an autoencoder."""
    epochs: int = Field(10, ge=1, le=1000)
    """Passes that train the network, or more on a corpus too small to give 500 steps in them."""


class SpeakerSettings(ModelSettings):
    system: System = DEFAULT_SYSTEM
    """The system: Timbrel's own, a GMM-UBM, the paper's two cascades, or its four baselines."""
    mixtures: int = Field(64, ge=1, le=512)
    """Gaussians in a background model of `adapted-cascade` or `gmm-ubm`."""
    relevance: float = Field(4, gt=0, le=1000)
    """The number of frames at which a Gaussian's mean moves halfway from the background to the speaker."""
    depth: int = Field(4, ge=1, le=20)
    """Hidden layers in the network. `adapted-cascade` has one from 20 speakers up."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    learning_rate: float = Field(0.001, gt=0, le=1)
    """Adam's step size for the network."""
    false_accept_rate: float = Field(USUAL_FALSE_ACCEPT_RATE, gt=0, le=1)
    """The share of strangers' clips that may be given an enrolled speaker's name."""
    copies: int = Field(3, ge=0, le=16)
    """Copies of each training and enrolment clip: in turn through a room, a telephone and a microphone. Only
    `adapted-cascade` uses copies and `preparation`."""
    noise: SpeakerNoiseSettings = SpeakerNoiseSettings()
    paper: PaperSettings = PaperSettings()
    encoders: tuple[str, ...] = ()
    """Set it through `tasks.speaker.features`."""

    def views(self) -> list[View]:
        encoders = self.encoders if self.system == DEFAULT_SYSTEM else ()
        return [
            view_of(self.system, self.preparation),
            *(View(SPEAKER_ENCODER + name, self.preparation) for name in encoders),
        ]

    def evaluation_views(self) -> list[View]:
        return [*self.views(), view_of(BASELINE_SYSTEM)]

    def training_conditions(self) -> list[Condition]:
        return super().training_conditions() if self.system == DEFAULT_SYSTEM else []

    def copy_recipe(self, number: int) -> Chances:
        return COPY_RECIPES[number % len(COPY_RECIPES)]


class SpeakerParams(TaskParams[SpeakerSettings]):
    features: list[str] = Field(default_factory=list)
    """Pretrained speaker encoders for `adapted-cascade`: `.onnx` files or Hugging Face names."""

    def start(self) -> SpeakerSettings:
        return self.model.changed({"encoders": self.features})

    @model_validator(mode="after")
    def _encoders_come_from_features(self) -> Self:
        if self.model.encoders or "encoders" in self.search.space:
            raise ValueError("speaker encoders are set by `features`, not by `encoders`")
        if self.features and DEFAULT_SYSTEM not in {variant.system for variant in self.variants()}:
            raise ValueError(f"only {DEFAULT_SYSTEM} reads `features`. Choose that system, or delete them")
        return self
