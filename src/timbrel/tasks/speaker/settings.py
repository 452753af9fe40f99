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
"""Augmented copies take these recipes in turn, so that even a speaker with one clip gets every kind."""


def view_of(system: System, preparation: Preparation = "speech") -> View:
    """The frames that a system reads. The baseline and the paper's systems take the audio as it is."""
    if system == DEFAULT_SYSTEM:
        return View("spectra", preparation)
    return View("mfcc40" if system == BASELINE_SYSTEM else "mfcc")


class SpeakerNoiseSettings(NoiseSettings):
    copies: int = Field(1, ge=0, le=8)
    """How many further augmented copies of each training clip are made with added noise only."""
    lowest_snr: float = Field(0, ge=-20, le=60)
    """The lowest signal-to-noise ratio of an augmented copy, in decibels."""
    highest_snr: float = Field(20, ge=-20, le=60)
    """The highest signal-to-noise ratio of an augmented copy, in decibels."""


class PaperSettings(Settings):
    """Settings of the speaker paper's systems, whose values the paper does not give."""

    mixtures: int = Field(8, ge=1, le=256)
    """The number of Gaussians in each tag. A tag is the paper's GMM of one speaker in one emotion."""
    segment_frames: int = Field(32, ge=16, le=1024, multiple_of=16)
    """The number of 10 ms frames in a segment. Segments overlap by half."""
    channels: int = Field(32, ge=1, le=512)
    """The number of filters in each convolution layer of `gmm-cnn`."""
    pretraining_epochs: int = Field(3, ge=0, le=1000)
    """The number of epochs for which the convolution layers are pretrained as an autoencoder."""
    epochs: int = Field(10, ge=1, le=1000)
    """The number of epochs for which the network is trained. A small corpus gets more, so that training takes
    at least 500 steps."""


class SpeakerSettings(ModelSettings):
    system: System = DEFAULT_SYSTEM
    """The identification system. `adapted-cascade` is Timbrel's own and `gmm-ubm` is its baseline. `gmm-dnn`
    and `gmm-cnn` are the paper's cascades, and the other four are the paper's baselines."""
    mixtures: int = Field(64, ge=1, le=512)
    """The number of Gaussians in a universal background model of `adapted-cascade` or `gmm-ubm`."""
    relevance: float = Field(4, gt=0, le=1000)
    """The relevance factor of MAP adaptation: the number of frames at which a Gaussian's mean moves halfway
    from the background model to the speaker."""
    depth: int = Field(4, ge=1, le=20)
    """The number of hidden layers in the network. `adapted-cascade` trains a network only when there are 20
    speakers or more."""
    width: int = Field(128, ge=1, le=4096)
    """The number of units in each hidden layer."""
    learning_rate: float = Field(0.001, gt=0, le=1)
    """Adam's learning rate for the network."""
    false_accept_rate: float = Field(USUAL_FALSE_ACCEPT_RATE, gt=0, le=1)
    """The target false-accept rate, which sets the threshold: the share of unknown speakers' clips that may
    be given a known speaker's name."""
    copies: int = Field(3, ge=0, le=16)
    """How many augmented copies of each training and enrolment clip are made. They simulate a room, a
    telephone and a microphone in turn. Only `adapted-cascade` uses augmented copies and `preparation`."""
    noise: SpeakerNoiseSettings = SpeakerNoiseSettings()
    paper: PaperSettings = PaperSettings()
    encoders: tuple[str, ...] = ()
    """The pretrained speaker encoders. Set them through `tasks.speaker.features`."""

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
            raise ValueError(
                f"only {DEFAULT_SYSTEM} reads `features`. Choose that system, or delete `features`"
            )
        return self
