"""The `acoustic` front end: statistics of a voice's low-level descriptors, computed with NumPy and SciPy."""

from typing import Any

import numpy as np

from timbrel.audio import descriptors, statistics
from timbrel.audio.cepstra import deltas
from timbrel.audio.samples import SAMPLE_RATE, at_least
from timbrel.features.front_end import FrontEnd

FEWEST_SAMPLES = SAMPLE_RATE // 10
LEADING = ("log energy", "pitch", "voicing", "centroid", "cepstrum 1", "cepstrum 2", "cepstrum 3")
"""The features include every descriptor's correlation with each of these, such as loudness with pitch."""


class Acoustic(FrontEnd):
    """Statistics of each descriptor (smoothed over three frames) and of its delta, then correlations."""

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frames = descriptors.descriptors(at_least(samples, FEWEST_SAMPLES))
        smooth, column = (frames[:-2] + frames[1:-1] + frames[2:]) / 3, descriptors.NAMES.index
        contours = np.hstack([smooth, deltas(smooth)]).T.copy()
        # Noise and reverberation disturb loud frames least, so two statistics weigh frames by their RMS.
        summary = statistics.statistics(contours, smooth[:, column("rms")])
        together = statistics.correlations(frames.T, [column(name) for name in LEADING])
        return np.concatenate([summary.ravel(), together.ravel()])[None]

    def describe(self) -> dict[str, Any]:
        return {"descriptors": len(descriptors.NAMES), "statistics": len(statistics.NAMES)}
