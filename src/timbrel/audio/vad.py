"""Voice activity, from Silero VAD."""

import importlib.metadata
from functools import cache
from typing import Any

import numpy as np

from timbrel.support.onnx import open_session

VAD_FRAME = 512
CONTEXT = 64
"""The samples before a frame that the network also reads."""
STATE = (1, 1, 128)


def speech_probabilities(samples: np.ndarray) -> np.ndarray:
    """One for each `VAD_FRAME` samples, the last of which are padded."""
    padded = np.pad(samples.astype(np.float32), (CONTEXT, -len(samples) % VAD_FRAME))
    frames = np.lib.stride_tricks.sliding_window_view(padded, CONTEXT + VAD_FRAME)[::VAD_FRAME]
    state = np.zeros(STATE, np.float32)
    inputs = {"input": np.ascontiguousarray(frames), "h": state, "c": state}
    return _session().run(["speech_probs"], inputs)[0].ravel()


@cache
def _session() -> Any:
    # Importing the package would load PyTorch and limit it to one thread, so only its network is used.
    package = importlib.metadata.distribution("silero-vad")
    return open_session(str(package.locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")))
