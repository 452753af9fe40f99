"""A view names a clip's features: their front end, and all that happens to the audio first."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

Preparation = Literal["speech", "calibrated", "none"]
"""`speech` removes the offset and pauses and brings the rest to one level. `calibrated` keeps the level."""

Chances = tuple[tuple[str, float], ...]
"""Effects of `audio/conditions.py` in the order in which they act, each with its probability."""


@dataclass(frozen=True)
class Folders:
    """A user's recordings to draw from, relative to the project."""

    noise: str | None = None
    rooms: str | None = None
    microphones: str | None = None

    def named(self) -> list[str]:
        return [folder for folder in (self.noise, self.rooms, self.microphones) if folder]


@dataclass(frozen=True)
class Condition:
    """Another way in which clips might have been recorded."""

    purpose: Literal["train", "dev", "test"]
    name: str
    """With the purpose and a clip's samples it seeds the draws, so training and scoring never share one."""
    recipes: tuple[Chances, ...]
    """Each clip gets one of these."""
    most_clips: int
    """Of a larger set, only this many get it."""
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
        """The end of the front end's name, as any file system takes it."""
        return re.sub(r"[^\w.-]", "_", self.front_end.rstrip("/").rpartition("/")[2]).lstrip(".")

    def __str__(self) -> str:
        speed = f" at speed {self.speed:g}" * (self.speed != 1)
        return self.front_end + speed + (f" ({self.condition.name})" if self.condition else "")


PROFILE = View("profile")
"""Not a front end's features, but what `audio/profile.py` measures of the audio itself."""
