"""Voice activity, from Silero VAD."""

import importlib.metadata
import runpy
from functools import cache
from pathlib import Path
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
    """The probability of speech in each frame of `VAD_FRAME` samples. The last frame is zero-padded."""
    padded = np.pad(samples.astype(np.float32), (CONTEXT, -samples.size % VAD_FRAME))
    state = np.zeros(STATE, np.float32)
    return run_network(framed(padded, CONTEXT + VAD_FRAME, VAD_FRAME).copy(), state, state).ravel()


@overridable
def run_network(*inputs: np.ndarray) -> np.ndarray:
    return _session().run([OUTPUT], dict(zip(INPUTS, inputs, strict=True)))[0]


def network_path() -> Path:
    # Importing the package would load PyTorch and limit it to one thread, so only its network is used.
    return _installed("silero-vad", "silero_vad/data/silero_vad_16k_sequence.onnx")


def network() -> bytes:
    """Silero's ONNX model, with its convolutions rearranged for speed."""
    # Importing `onnx` takes half a second in every process, and only its message types are needed here.
    model = runpy.run_path(str(_installed("onnx", "onnx/onnx_ml_pb2.py")))["ModelProto"]()
    model.ParseFromString(network_path().read_bytes())
    nodes, weights = list(model.graph.node), {each.name: each for each in model.graph.initializer}
    del model.graph.node[:]
    for node in nodes:
        if node.op_type == "Conv":
            _convolve_across_frames(model.graph, node, weights[node.input[1]])
        else:
            model.graph.node.append(node)
    return model.SerializeToString()


def _convolve_across_frames(graph: Any, convolution: Any, weight: Any) -> None:
    """Add the same convolution to `graph`, with its batch laid out as the width of one image.

    ONNX Runtime convolves a batch item by item, and each frame is an item of a few values. Taking them all
    at once makes the detector three times as fast.
    """

    def add(kind: str, inputs: list[str], output: str, **attributes: list[int]) -> None:
        node = graph.node.add(op_type=kind, input=inputs, output=[output])
        for name, values in attributes.items():
            node.attribute.add(name=name, type="INTS", ints=values)

    given = {each.name: each.ints for each in convolution.attribute}
    (before, after), (stride,), (frames, *parameters) = given["pads"], given["strides"], convolution.input
    axis, across, image, convolved, plain = (f"{convolution.name}/{step}" for step in range(5))
    weight.dims.append(1)
    add("Constant", [], axis, value_ints=[0])
    add("Transpose", [frames], across, perm=[1, 2, 0])
    add("Unsqueeze", [across, axis], image)
    add("Conv", [image, *parameters], convolved, strides=[stride, 1], pads=[before, 0, after, 0])
    add("Squeeze", [convolved, axis], plain)
    add("Transpose", [plain], convolution.output[0], perm=[2, 0, 1])


def _installed(package: str, file: str) -> Path:
    return Path(str(importlib.metadata.distribution(package).locate_file(file)))


@cache
def _session() -> Any:
    return open_session(network())
