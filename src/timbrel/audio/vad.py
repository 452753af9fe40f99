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


def network() -> Any:
    """Silero's ONNX model, arranged for speed."""
    import onnx

    model = onnx.load(network_path())
    weights = {each.name: each for each in model.graph.initializer}
    nodes = [
        part
        for node in model.graph.node
        for part in (_across_frames(node, weights[node.input[1]]) if node.op_type == "Conv" else [node])
    ]
    model.graph.CopyFrom(
        onnx.helper.make_graph(
            nodes, "detector", model.graph.input, model.graph.output, model.graph.initializer
        )
    )
    return model


def _across_frames(convolution: Any, weight: Any) -> list[Any]:
    """The same convolution, with its batch as the width of one image.

    ONNX Runtime convolves a batch item by item, and each frame is an item of a few values. Taking them all
    at once makes the detector three times as fast.
    """
    from onnx.helper import get_attribute_value, make_node

    given = {each.name: get_attribute_value(each) for each in convolution.attribute}
    (before, after), (stride,) = given["pads"], given["strides"]
    axis, across, image, convolved, plain = (f"{convolution.name}/{step}" for step in range(5))
    weight.dims.append(1)
    return [
        make_node("Constant", [], [axis], value_ints=[0]),
        make_node("Transpose", convolution.input[:1], [across], perm=[1, 2, 0]),
        make_node("Unsqueeze", [across, axis], [image]),
        make_node(
            "Conv",
            [image, *convolution.input[1:]],
            [convolved],
            strides=[stride, 1],
            pads=[before, 0, after, 0],
        ),
        make_node("Squeeze", [convolved, axis], [plain]),
        make_node("Transpose", [plain], convolution.output, perm=[2, 0, 1]),
    ]


@cache
def _session() -> Any:
    return open_session(network().SerializeToString())
