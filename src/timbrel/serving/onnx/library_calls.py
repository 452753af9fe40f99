"""ONNX translations of the calls that the training code makes to SciPy, soxr, Silero and PyTorch."""

import logging
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import onnx
import scipy.fft
import torch

from timbrel.audio import cepstra, samples, speech, statistics, vad
from timbrel.features.encoder import FEWEST_SAMPLES, WINDOW_SAMPLES, Encoder, encoder_windows
from timbrel.models.dense import Networks
from timbrel.serving.onnx.graph import OPSET
from timbrel.serving.onnx.tracing import REPLACEMENTS, Traced, named, node, translates
from timbrel.support.traceable import arange

MOST_FRAMES = 4096
"""A graph takes a long recording in windows, none of which has this many."""
RESAMPLER_REACH = 100
"""How far the resampler's impulse response reaches on either side, in periods of the resampling ratio."""


@translates(samples.framed)
def _framed(values: Any, length: int, hop: int) -> Any:
    starts = arange((values.size - length) // hop + 1) * hop
    return values[starts[:, None] + np.arange(length)]


@translates(speech.moving_average)
def _moving_average(values: Any, length: int) -> Any:
    """A running sum in SciPy's order, since rounding errors in digital silence count as zero crossings."""
    places = (arange(values.size + length - 1) - length // 2) % (2 * values.size)
    mirrored = values.astype(float)[np.minimum(places, 2 * values.size - 1 - places)]
    changes = np.concatenate([mirrored[:length], mirrored[length:] - mirrored[:-length]])
    return changes.cumsum()[length - 1 :] / length


@translates(speech.widened)
def _widened(mask: Any, reach: int) -> Any:
    return speech.moving_average(mask, 2 * reach + 1) > 0


@translates(speech.slowed_down)
def _slowed_down(values: Any, factor: float) -> Any:
    """The resampler is a linear filter, so its impulse response at each phase describes it completely."""
    up, down = Fraction(factor).limit_denominator().as_integer_ratio()
    impulses = np.eye(down, 2 * RESAMPLER_REACH * down, RESAMPLER_REACH * down, np.float32)
    responses = np.stack([speech.slowed_down(impulse, factor) for impulse in impulses])[:, None]
    phases = np.pad(values, (0, -values.size % down)).reshape(-1, down).T[None]
    spread: Any = Traced(values.graph, node("ConvTranspose", phases, responses, strides=[up]), responses)
    return spread.ravel()[RESAMPLER_REACH * up :][: values.size * up // down]


@translates(cepstra.power_spectrum)
def _power_spectrum(frames: Any, size: Any) -> Any:
    """The DFT as matrix products, since ONNX Runtime's own DFT is slow and imprecise at most sizes."""
    turns = arange(frames.shape[-1])[:, None] * arange(size // 2 + 1) % size / size
    angles = (2 * np.pi * turns).astype(np.float32)
    if isinstance(size, int):  # then the frames have a fixed length too
        angles = angles.example
    return np.square(frames @ np.cos(angles)) + np.square(frames @ np.sin(angles))


@translates(cepstra.inverse_spectrum)
def _inverse_spectrum(spectrum: Any) -> Any:
    return spectrum @ scipy.fft.irfft(np.eye(spectrum.example.shape[-1])).astype(np.float32)


@translates(statistics.fast_size)
def _fast_size(least: Traced) -> str:
    return node("Gather", [statistics.fast_size(size) for size in range(MOST_FRAMES)], least)


@translates(vad.run_network)
def _detector(frames: Traced, *state: np.ndarray) -> str:
    inputs = {
        name: named(frames.graph, each) for name, each in zip(vad.INPUTS, (frames, *state), strict=True)
    }
    return frames.graph.include(onnx.load_from_string(vad.network()), inputs, vad.OUTPUT)


@translates(speech.find_speech, table=REPLACEMENTS)
def _speech_found_once(values: Traced) -> Any:
    if "speech" not in vars(values):
        vars(values)["speech"] = speech.find_speech.__wrapped__(values)  # type: ignore[attr-defined]
    return vars(values)["speech"]


@translates(encoder_windows, table=REPLACEMENTS)
def _one_window(values: Traced) -> list[Traced]:
    """A graph's own windows are already shorter than an encoder's."""
    return [values]


@translates(Encoder.encode)
def _encoder(encoder: Encoder, window: Traced) -> str:
    return _from_torch(encoder.statistics, window, encoder.network, (FEWEST_SAMPLES, WINDOW_SAMPLES))


@translates(Networks.predict)
def _networks(networks: Networks, rows: Traced) -> str:
    return _from_torch(networks.forward, rows.astype(np.float32))


class _Calling(torch.nn.Module):
    def __init__(
        self, function: Callable[[torch.Tensor], torch.Tensor], weights: torch.nn.Module | None
    ) -> None:
        super().__init__()
        self.function, self.weights = function, weights

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.function(values)


def _from_torch(
    function: Callable[[torch.Tensor], torch.Tensor],
    values: Traced,
    weights: torch.nn.Module | None = None,
    lengths: tuple[int, int] | None = None,
) -> str:
    """Add `function` through PyTorch's exporter. `lengths` gives the range of a variable first axis."""
    for talkative in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            _Calling(function, weights).eval(),
            (torch.tensor(values.example),),
            input_names=["given"],
            output_names=["result"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC(min=lengths[0], max=lengths[1])},)
            if lengths
            else None,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    return values.graph.include(program.model_proto, {"given": values.name}, "result")
