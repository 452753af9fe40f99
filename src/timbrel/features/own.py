"""A user's own front end: any class whose instances turn samples into one vector."""

from typing import Any

import numpy as np

from timbrel.features.front_end import FrontEnd
from timbrel.features.own_code import code_hash, imported
from timbrel.support.errors import SettingsError


class Own(FrontEnd):
    def __init__(self, name: str) -> None:
        self._name, self._code = name, code_hash(name)
        kind = imported(name)
        try:
            self._extract = kind()
        except Exception as error:  # a user's code can raise anything
            raise SettingsError(
                f"The front end {name} must be a class that takes no arguments: {error!r}"
            ) from error
        self._size: int | None = None
        self.licence = getattr(self._extract, "licence", "")
        self.uses_all_cores = getattr(self._extract, "uses_all_cores", False)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        try:
            # A copy, since other front ends read the same samples.
            vector = np.atleast_2d(np.asarray(self._extract(samples.copy()), np.float32))
        except Exception as error:
            raise SettingsError(
                f"The front end {self._name} failed on {len(samples)} samples: {error!r}"
            ) from error
        self._size = self._size or vector.size
        if vector.shape != (1, self._size) or not np.isfinite(vector).all():
            raise SettingsError(
                f"The front end {self._name} gave an array of shape {vector.shape}, with "
                f"{(~np.isfinite(vector)).sum()} values that are not finite. It must give one vector of "
                "finite numbers, of the same length for every clip."
            )
        return vector

    def describe(self) -> dict[str, Any]:
        return {"code": self._code} | getattr(self._extract, "describe", dict)()
