"""A view names a clip's features: their front end, and all that happens to the audio first."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

Preparation = Literal["speech", "calibrated", "none"]
"""`speech` removes the DC offset and pauses and normalises the level. `calibrated` keeps the level."""

Chances = tuple[tuple[str, float], ...]
"""Effects of `audio/conditions.py` in the order in which they act, each with its probability."""


@dataclass(frozen=True)
class Folders:
    """A user's folders of noise and impulse responses, relative to the project."""

    noise: str | None = None
    rooms: str | None = None
    microphones: str | None = None

    def named(self) -> list[str]:
        return [folder for folder in (self.noise, self.rooms, self.microphones) if folder]


@dataclass(frozen=True)
class Condition:
    """A simulated recording condition, used for augmentation or for scoring."""

    purpose: Literal["train", "dev", "test"]
    name: str
    """The name, the purpose and a clip's samples seed the draws, so training and scoring never share one."""
    recipes: tuple[Chances, ...]
    """The chains of effects, one of which is drawn for each clip."""
    most_clips: int
    """The condition is applied to at most this many clips of a set."""
    folders: Folders = Folders()
    snr_range: tuple[float, float] = (10, 10)


@dataclass(frozen=True)
class View:
    front_end: str
    preparation: Preparation = "none"
    speed: float = 1
    condition: Condition | None = None

    def under(self, condition: Condition | None) -> Self:
        return replace(self, condition=condition)

    @property
    def file_name(self) -> str:
        """The last part of the front end's name, in characters that every file system accepts."""
        return re.sub(r"[^\w.-]", "_", self.front_end.rstrip("/").rpartition("/")[2]).lstrip(".")

    def __str__(self) -> str:
        speed = f" at speed {self.speed:g}" * (self.speed != 1)
        return self.front_end + speed + (f" ({self.condition.name})" if self.condition else "")


PROFILE = View("profile")
"""A special view that gives the measures of `audio/profile.py` instead of a front end's features."""
