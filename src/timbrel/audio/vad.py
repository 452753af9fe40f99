"""Voice activity, from Silero VAD."""

import importlib.metadata
from functools import cache
from typing import Any

import numpy as np

from timbrel.audio.samples import framed
from timbrel.support.onnx import open_session
from timbrel.support.traceable import overridable

VAD_FRAME = 512
CONTEXT = 64
"""The samples before a frame that the network also reads."""
STATE = (1, 1, 128)
INPUTS, OUTPUT = ("input", "h", "c"), "speech_probs"


def speech_probabilities(samples: np.ndarray) -> np.ndarray:
    """One for each `VAD_FRAME` samples, the last of which are padded."""
    padded = np.pad(samples.astype(np.float32), (CONTEXT, -samples.size % VAD_FRAME))
    state = np.zeros(STATE, np.float32)
    return run_network(framed(padded, CONTEXT + VAD_FRAME, VAD_FRAME).copy(), state, state).ravel()


@overridable
def run_network(*inputs: np.ndarray) -> np.ndarray:
    return _session().run([OUTPUT], dict(zip(INPUTS, inputs, strict=True)))[0]


def network_path() -> str:
    # Importing the package would load PyTorch and limit it to one thread, so only its network is used.
    package = importlib.metadata.distribution("silero-vad")
    return str(package.locate_file("silero_vad/data/silero_vad_16k_sequence.onnx"))


@cache
def _session() -> Any:
    return open_session(network_path())
