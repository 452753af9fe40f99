"""openSMILE's functionals: one vector of statistics for each clip."""

import os
from typing import Any

import numpy as np
import opensmile

from timbrel.audio.samples import FULL_SCALE, SAMPLE_RATE, at_least
from timbrel.features.front_end import FrontEnd
from timbrel.support.errors import Wording
from timbrel.support.fingerprint import library_version

# openSMILE returns NaN for less than 60 ms of audio, so shorter clips are padded.
FEWEST_SAMPLES = SAMPLE_RATE // 10

# The wrapper hands the paths of its own files to the C library as `bytes(path, "ascii")`, which fails
# where it is installed under a folder such as /home/josé. The library itself opens any path.
opensmile.core.lib.bytes = lambda text, encoding: os.fsencode(text)


class Smile(FrontEnd):
    licence: Wording = (
        "Uses openSMILE, whose licence allows research only. "
        "A product that uses this model or its features needs audEERING's commercial licence."
    )

    def __init__(self, feature_set: str) -> None:
        self.feature_set = feature_set
        self._smile = opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        samples = at_least(samples, FEWEST_SAMPLES)
        values = self._smile(np.clip(samples, -1, FULL_SCALE), SAMPLE_RATE)
        return np.asarray(values, np.float32).reshape(1, -1)

    def describe(self) -> dict[str, Any]:
        return {"feature_set": self.feature_set, "opensmile": library_version("opensmile")}
