"""Pretrained speech encoders: the mean and deviation over time of every layer."""

import copy
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from timbrel.audio.samples import SAMPLE_RATE, at_least
from timbrel.features import carried
from timbrel.features.encoder_layers import FRAME_SAMPLES, Bfloat16Products, WaveformLayers, WhisperLayers
from timbrel.features.encoder_loading import UNUSED_WEIGHT, WHISPER_PREFIX, load_checkpoint
from timbrel.features.front_end import FrontEnd
from timbrel.features.gathering import Gatherer
from timbrel.models.hardware import product_type
from timbrel.support.device import device
from timbrel.support.errors import Wording
from timbrel.support.files import hash_bytes, hash_json
from timbrel.support.fingerprint import library_version
from timbrel.support.traceable import overridable

# Whisper has no positions beyond this, and attention's memory grows with the square of the length.
WINDOW_SAMPLES = 30 * SAMPLE_RATE
FEWEST_SAMPLES = SAMPLE_RATE // 10
VARIANCE_FLOOR = 1e-7
BATCH_SECONDS = 32
GPU_CLIPS_IN_FLIGHT = 64
"""This many clips fill a batch of each length while the next clips are being prepared."""

Moments = tuple[Tensor, int]
"""A window's `[layers, 2, width]` sums of states and of their squares, and its number of frames."""


class Encoder(FrontEnd):
    """A pretrained speech encoder. A clip's features never depend on which other clips are encoded.

    A CPU encodes each clip alone. A GPU encodes it in a batch whose shape depends only on the clip's length.
    """

    uses_all_cores = True

    def __init__(self, model: str) -> None:
        self.licence: Wording = f"Uses the pretrained encoder {model}, under that model's own licence."
        self._name = Path(model).name
        checkpoint = load_checkpoint(carried.location(model))
        self._extractor, network = checkpoint.preprocessor, checkpoint.network.eval().requires_grad_(False)
        self._is_whisper = network.config.model_type == "whisper"
        self._uses_bfloat16 = self._is_whisper and _gains_from_bfloat16(network.config.d_model)
        # The weights, not the name, decide the output: a folder or a hub repository can change.
        used = (weight for name, weight in network.state_dict().items() if name != UNUSED_WEIGHT)
        self._description = {
            "weights": hash_json([hash_bytes(weight.contiguous().numpy().data) for weight in used]),
            "preprocessing": hash_bytes(self._extractor.to_json_string().encode()),
            "transformers": library_version("transformers"),
            "precision": "bfloat16" if self._uses_bfloat16 else "float32",  # for prepared speech
        } | ({"revision": checkpoint.revision} if checkpoint.revision else {})
        self.network = network.to(device())
        self._float32_layers = (
            WhisperLayers(network, self._extractor) if self._is_whisper else WaveformLayers(network)
        )
        self._layers, self._gathered = self._float32_layers, Gatherer(self._moments_in_batches)
        if device().type == "cuda" and self._float32_layers.can_batch:
            self.clips_in_flight = GPU_CLIPS_IN_FLIGHT

    def for_speech(self) -> FrontEnd:
        return self._in_bfloat16 if self._uses_bfloat16 else self

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        windows = encoder_windows(at_least(samples.astype(np.float32), FEWEST_SAMPLES))
        if not self._is_whisper and self._extractor.do_normalize:
            windows = [(each - each.mean()) / np.sqrt(each.var() + VARIANCE_FLOOR) for each in windows]
        return self.encode(*windows)

    @overridable
    @torch.inference_mode()
    def encode(self, *windows: np.ndarray) -> np.ndarray:
        tensors = map(torch.from_numpy, windows)
        if self.clips_in_flight > 1:
            return _summary(map(self._gathered, tensors)).numpy()
        return _summary(_moments(self._layers.alone(window)) for window in tensors).cpu().numpy()

    def statistics(self, window: Tensor) -> Tensor:
        """One window's `[1, layers x 2 x width]` features, in float32 PyTorch that the exporter can trace."""
        return _summary([_moments(self._float32_layers.alone(window))])

    def describe(self) -> dict[str, Any]:
        return self._description

    def carry(self, root: Path) -> str:
        """Save the encoder under `root`. Whisper is saved without its decoder, which is most of its size."""
        from safetensors.torch import save_file

        name, prefix = carried.name_for(self._name, self.describe()), WHISPER_PREFIX * self._is_whisper
        self.network.config.save_pretrained(root / name)
        self._extractor.save_pretrained(root / name)
        weights = {prefix + key: value.cpu().contiguous() for key, value in self.network.state_dict().items()}
        save_file(weights, root / name / "model.safetensors", {"format": "pt"})
        return name

    @cached_property
    def _in_bfloat16(self) -> "Encoder":
        encoder = copy.copy(self)
        encoder._layers = WhisperLayers(self.network, self._extractor, Bfloat16Products(self.network))
        return encoder

    def _moments_in_batches(self, windows: Sequence[Tensor]) -> list[Moments]:
        """Encode the windows in batches of similar lengths.

        A kernel's rounding depends on the shape of its input. So each batch is padded to a shape that depends
        only on the windows' length in whole seconds, and not on how many windows there are.
        """
        by_seconds, found = defaultdict(list), dict[int, Moments]()
        for place, window in enumerate(windows):
            # Every window gets some padding, because a batch without any may use another attention kernel.
            by_seconds[(len(window) + 2 * FRAME_SAMPLES) // SAMPLE_RATE + 1].append(place)
        for seconds, places in by_seconds.items():
            rows = max(1, BATCH_SECONDS // seconds)
            for batch in (places[first : first + rows] for first in range(0, len(places), rows)):
                filled = [windows[place] for place in batch]
                filled += [torch.zeros(FEWEST_SAMPLES)] * (rows - len(batch))
                with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
                    layers, real = self._float32_layers.padded(filled, seconds * SAMPLE_RATE)
                    sums = torch.stack([_sums(each.where(real[..., None], 0)) for each in layers], 1).cpu()
                found |= dict(zip(batch, zip(sums, real.sum(1).tolist(), strict=True), strict=False))
        return [found[place] for place in range(len(windows))]


@overridable
def encoder_windows(samples: np.ndarray) -> list[np.ndarray]:
    return np.array_split(samples, -(-len(samples) // WINDOW_SAMPLES))


def _sums(states: Tensor) -> Tensor:
    """From one layer's `[windows, frames, width]` to `[windows, 2, width]`."""
    states = states.double()
    return torch.stack([states.sum(1), states.square().sum(1)], 1)


def _moments(layers: Iterable[Tensor]) -> Moments:
    states = list(layers)
    return torch.cat([_sums(each) for each in states]), states[0].shape[1]


def _summary(windows: Iterable[Moments]) -> Tensor:
    sums, frames = zip(*windows, strict=True)
    mean, mean_square = (torch.stack(sums).sum(0) / sum(frames)).unbind(1)
    deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
    return torch.stack([mean, deviation], 1).float().reshape(1, -1)


def _gains_from_bfloat16(width: int) -> bool:
    """Whether to use bfloat16. A cluster never does: its nodes may differ, yet share one cache key."""
    if os.environ.get("RAY_ADDRESS") or ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
        return False
    on_onednn = device().type == "cpu" and torch.backends.mkldnn.is_available()
    return on_onednn and product_type("auto", width * width) == torch.bfloat16
