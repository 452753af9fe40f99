"""What every front end offers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class FrontEnd(ABC):
    """Turns one clip's mono 16 kHz samples into features. It is called from several threads at once."""

    licence = ""
    """A note for model cards, where the front end limits the use of a model."""

    uses_all_cores = False
    """Whether one call already uses every core, so that clips should be processed one at a time."""

    clips_in_flight = 1
    """Where it `uses_all_cores`, how many threads should call it at once, so that it can batch them."""

    def for_speech(self) -> "FrontEnd":
        """The front end to use on prepared speech, which may compute in lower precision.

        Models from the first release read unprepared audio, so their features keep full precision.
        """
        return self

    @abstractmethod
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Floats `[frames, dimensions]`, with one row if the catalogue lists the output as `vector`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The settings and library versions that decide the output, as JSON."""
