"""The hidden states of every layer of a speech encoder, for one window or for a padded batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from timbrel.audio.samples import SAMPLE_RATE

FRAME_SAMPLES = SAMPLE_RATE // 50
USUAL_FRAMES = 128
"""The number of frames for which oneDNN optimises the packed weights. Any other number works too."""

Product = Callable[[nn.Linear, Tensor], Tensor]
Batch = tuple[Iterator[Tensor], Tensor]
"""Each layer's `[windows, frames, width]`, and which of `[windows, frames]` are not padding."""


class WhisperLayers:
    """Whisper's encoder without the padding to 30 s, which is ten times the work for a short clip."""

    can_batch = True

    def __init__(self, network: Any, preprocessor: Any, product: Product = nn.Linear.forward) -> None:
        self._network, self._preprocessor, self._product = network, preprocessor, product

    def alone(self, window: Tensor) -> Iterator[Tensor]:
        return self._layers(self._embedded(window)[None], None)

    def padded(self, windows: Sequence[Tensor], samples: int) -> Batch:
        frames, embedded = samples // FRAME_SAMPLES, [self._embedded(window) for window in windows]
        hidden = torch.stack([functional.pad(each, (0, 0, 0, frames - len(each))) for each in embedded])
        real = _within([len(each) for each in embedded], frames, hidden.device)
        return self._layers(hidden, real[:, None, None]), real

    def _embedded(self, window: Tensor) -> Tensor:
        first, second = self._network.conv1, self._network.conv2
        log_mel = self._log_mel(window[None]).to(first.weight.device)
        return functional.gelu(second(functional.gelu(first(log_mel))))[0].T

    def _log_mel(self, samples: Tensor) -> Tensor:
        """The same log-mel spectrogram as Whisper's preprocessor gives, whose NumPy code cannot be traced."""
        size, hop = self._preprocessor.n_fft, self._preprocessor.hop_length
        spectrum = torch.stft(samples, size, hop, window=torch.hann_window(size), return_complex=True)
        filters = torch.tensor(self._preprocessor.mel_filters, dtype=torch.float32)
        logs = (filters.T @ (spectrum[..., :-1].abs() ** 2).contiguous()).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.max() - 8) + 4) / 4

    def _layers(self, hidden: Tensor, attended: Tensor | None) -> Iterator[Tensor]:
        # The statistics of the position embedding would only say how long the clip is.
        yield hidden
        positions, product = self._network.embed_positions.weight, self._product
        if attended is not None:  # padding may reach beyond the last position
            positions = functional.pad(positions, (0, 0, 0, max(0, hidden.shape[1] - len(positions))))
        hidden = (hidden + positions[: hidden.shape[1]]).contiguous()
        for layer in self._network.layers:
            attention, normalised = layer.self_attn, layer.self_attn_layer_norm(hidden)
            query, key, value = (
                product(linear, normalised).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
                for linear in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            mixed = functional.scaled_dot_product_attention(query, key, value, attended)
            hidden = hidden + product(attention.out_proj, mixed.transpose(1, 2).flatten(2))
            widened = layer.activation_fn(product(layer.fc1, layer.final_layer_norm(hidden)))
            hidden = hidden + product(layer.fc2, widened)
            yield hidden


class WaveformLayers:
    """wav2vec 2.0, WavLM and HuBERT."""

    def __init__(self, network: Any) -> None:
        self._network = network
        # A batch norm before the positional convolution would make the padding non-zero and change the
        # output.
        self.can_batch = not getattr(network.config, "conv_pos_batch_norm", False)

    def alone(self, window: Tensor) -> Iterator[Tensor]:
        return self._layers(window[None].to(self._network.device), None)

    def padded(self, windows: Sequence[Tensor], samples: int) -> Batch:
        config, place = self._network.config, self._network.device
        inputs = torch.stack([functional.pad(each, (0, samples - len(each))) for each in windows]).to(place)
        lengths = [torch.tensor([len(window) for window in windows])]
        for kernel, stride in zip(config.conv_kernel, config.conv_stride, strict=True):
            lengths.append((lengths[-1] - kernel) // stride + 1)
        with ExitStack() as hooks:
            # Base models normalise their first convolution over time, and ignore the attention mask there.
            if config.feat_extract_norm == "group":
                norm = self._network.feature_extractor.conv_layers[0].layer_norm
                hooks.enter_context(norm.register_forward_hook(partial(_norm_without_padding, lengths[1])))
            layers = list(self._layers(inputs, _within(lengths[0], samples, place).long()))
        return iter(layers), _within(lengths[-1], layers[0].shape[1], place)

    def _layers(self, inputs: Tensor, attended: Tensor | None) -> Iterator[Tensor]:
        return iter(self._network(inputs, attended, output_hidden_states=True).hidden_states)


class Bfloat16Products:
    """Linear layers in bfloat16 on a CPU, with their weights packed once and not at every call."""

    def __init__(self, network: nn.Module) -> None:
        self._packed = {
            layer: (
                torch.ops.mkldnn._reorder_linear_weight(layer.weight.bfloat16(), USUAL_FRAMES),
                None if layer.bias is None else layer.bias.bfloat16(),
            )
            for layer in network.modules()
            if isinstance(layer, nn.Linear)
        }

    def __call__(self, layer: nn.Linear, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(values.bfloat16(), *self._packed[layer], "none", [], "")


def _within(lengths: Sequence[int] | Tensor, size: int, place: torch.device) -> Tensor:
    return (torch.arange(size) < torch.as_tensor(lengths)[:, None]).to(place)


def _norm_without_padding(lengths: Tensor, norm: Any, inputs: tuple[Tensor], _: Tensor) -> Tensor:
    """A forward hook for a group norm with one channel in each group, on `[windows, channels, time]`."""
    (values,) = inputs
    shares = _within(lengths, values.shape[2], values.device)[:, None] / lengths.to(values)[:, None, None]
    centred = values - (values * shares).sum(2, keepdim=True)
    variance = (centred.square() * shares).sum(2, keepdim=True)
    return centred * (variance + norm.eps).rsqrt() * norm.weight[:, None] + norm.bias[:, None]
