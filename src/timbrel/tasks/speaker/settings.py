"""The speaker model's settings: `tasks.speaker.model`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from timbrel.support.settings import Settings
from timbrel.tasks.settings import ModelSettings, TaskParams

System = Literal["adapted-cascade", "gmm-ubm", "gmm-dnn", "gmm-cnn", "gmm", "dnn", "svm", "mlp"]

TARGET = "speaker"
DEFAULT_SYSTEM: System = "adapted-cascade"
BASELINE_SYSTEM: System = "gmm-ubm"


def view_of(system: System) -> str:
    """The front end that a system reads. The paper's systems share its MFCC recipe."""
    return {DEFAULT_SYSTEM: "spectra", BASELINE_SYSTEM: "mfcc40"}.get(system, "mfcc")


class NoiseSettings(Settings):
    """How `adapted-cascade` learns to cope with noise. The other systems train on clean speech."""

    folder: str | None = None
    """A folder of noise recordings to mix in, beside the babble and shaped noise that training makes."""
    copies: int = Field(2, ge=0, le=8)
    """Noisy copies of each training clip."""
    lowest_snr: float = Field(0, ge=-20, le=60)
    """The lowest signal-to-noise ratio of a copy, in decibels."""
    highest_snr: float = Field(15, ge=-20, le=60)
    """The highest signal-to-noise ratio of a copy, in decibels."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lowest_snr > self.highest_snr:
            raise ValueError(f"lowest_snr ({self.lowest_snr:g}) is above highest_snr ({self.highest_snr:g})")
        return self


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
    """Hidden layers in the network."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    learning_rate: float = Field(0.001, gt=0, le=1)
    """Adam's step size for the network."""
    false_accept_rate: float = Field(0.05, gt=0, le=1)
    """The share of strangers' clips that may be given an enrolled speaker's name."""
    noise: NoiseSettings = NoiseSettings()
    paper: PaperSettings = PaperSettings()

    def views(self) -> list[str]:
        return sorted({view_of(self.system), view_of(BASELINE_SYSTEM)})

    def noise_folders(self) -> list[str]:
        return [self.noise.folder] if self.noise.folder else []

    def without_folders(self) -> Self:
        return self.changed({"noise.folder": None})


class SpeakerParams(TaskParams[SpeakerSettings]):
    """`tasks.speaker`. Each system has its own front end."""
