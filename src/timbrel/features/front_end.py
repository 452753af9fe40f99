"""What every front end offers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class FrontEnd(ABC):
    """Turns one clip's mono 16 kHz samples into features. It is called from several threads at once."""

    licence = ""
    """A note for model cards, where the front end limits the use of a model."""

    uses_all_cores = False
    """Whether one call already fills the machine, so that clips are best taken one at a time."""

    clips_in_flight = 1
    """Where it `uses_all_cores`, how many threads should call it at once, so that it can batch them."""

    def for_speech(self) -> "FrontEnd":
        """Itself for prepared speech, where it may round more. Released models read unprepared audio."""
        return self

    @abstractmethod
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Floats, `[frames, dimensions]`; one row if its entry in the catalogue says `vector`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The settings and library versions that decide the output, as JSON."""
