"""The speaker model's settings: `tasks.speaker.model`."""

from typing import Literal

from pydantic import Field

from timbrel.settings import Settings
from timbrel.tasks.settings import ModelSettings


class NoiseSettings(Settings):
    folder: str | None = None
    """A folder of noise recordings to mix in, beside the babble and shaped noise that training makes."""


class SpeakerSettings(ModelSettings):
    system: Literal["adapted-cascade"] = "adapted-cascade"
    """Which identification system to train."""
    mixtures: int = Field(64, ge=1, le=1024)
    """Gaussians in each mixture model."""
    relevance: float = Field(4, gt=0, le=1000)
    """The number of frames at which a Gaussian's mean moves halfway from the background to the speaker."""
    depth: int = Field(4, ge=1, le=20)
    """Hidden layers in the network."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    false_accept_rate: float = Field(0.05, gt=0, le=1)
    """The share of strangers' clips that may be given an enrolled speaker's name."""
    noise: NoiseSettings = NoiseSettings()

    def views(self) -> list[str]:
        return ["filterbank"]

    def noise_folders(self) -> list[str]:
        return [self.noise.folder] if self.noise.folder else []
