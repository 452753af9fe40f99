"""Pretrained speech encoders: the mean and deviation over time of every layer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from timbrel.audio.samples import SAMPLE_RATE, at_least
from timbrel.features import carried
from timbrel.features.front_end import FrontEnd
from timbrel.support.errors import MissingExtraError, SettingsError, Wording
from timbrel.support.files import hash_bytes, hash_json
from timbrel.support.fingerprint import library_version
from timbrel.support.traceable import overridable

WAVEFORM_FAMILIES = ("wav2vec2", "wavlm", "hubert")
# Whisper has no positions beyond this, and attention's memory grows with the square of the length.
WINDOW_SAMPLES = 30 * SAMPLE_RATE
FEWEST_SAMPLES = SAMPLE_RATE // 10
VARIANCE_FLOOR = 1e-7
# Only pretraining reads this weight. Many checkpoints lack it, and it is then random at every load.
UNUSED_WEIGHT = "masked_spec_embed"


class Encoder(FrontEnd):
    """Takes each clip alone and unpadded, so its features cannot depend on any other clip."""

    uses_all_cores = True

    def __init__(self, model: str) -> None:
        self.licence: Wording = f"Uses the pretrained encoder {model}, under that model's own licence."
        self._name = Path(model).name
        self._extractor, network = _load(carried.location(model))
        self._is_whisper = network.config.model_type == "whisper"
        network = network.encoder if self._is_whisper else network
        # The weights, not the name, decide the output: a folder or a hub repository can change.
        used = (weight for name, weight in network.state_dict().items() if name != UNUSED_WEIGHT)
        weights = [hash_bytes(weight.numpy().tobytes()) for weight in used]
        self._description = {
            "weights": hash_json(weights),
            "preprocessing": hash_bytes(self._extractor.to_json_string().encode()),
            "transformers": library_version("transformers"),
        }
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.eval().to(self._device)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        windows = encoder_windows(at_least(samples.astype(np.float32), FEWEST_SAMPLES))
        if not self._is_whisper and self._extractor.do_normalize:
            windows = [(each - each.mean()) / np.sqrt(each.var() + VARIANCE_FLOOR) for each in windows]
        return self.encode(*windows)

    @overridable
    @torch.inference_mode()
    def encode(self, *windows: np.ndarray) -> np.ndarray:
        return self.statistics(*map(torch.from_numpy, windows)).cpu().numpy()

    def statistics(self, *windows: torch.Tensor) -> torch.Tensor:
        """`[1, layers x 2 x width]`, in PyTorch alone, so that its exporter can follow it."""
        layers_of = self._whisper_layers if self._is_whisper else self._waveform_layers
        moments, frames = torch.zeros((), dtype=torch.float64), 0
        for window in windows:
            states = torch.cat(list(layers_of(window[None]))).double()  # [layers, frames, width]
            moments = moments + torch.stack([states.sum(1), states.square().sum(1)], 1)
            frames += states.shape[1]
        mean, mean_square = (moments / frames).unbind(1)
        deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
        return torch.stack([mean, deviation], 1).float().reshape(1, -1)

    def describe(self) -> dict[str, Any]:
        return self._description

    def carry(self, root: Path) -> str:
        """Whisper goes without its decoder, which is most of its size."""
        from safetensors.torch import save_file

        name, prefix = carried.name_for(self._name, self.describe()), "encoder." * self._is_whisper
        self.network.config.save_pretrained(root / name)
        self._extractor.save_pretrained(root / name)
        weights = {prefix + key: value.cpu().contiguous() for key, value in self.network.state_dict().items()}
        save_file(weights, root / name / "model.safetensors", {"format": "pt"})
        return name

    def _waveform_layers(self, samples: torch.Tensor) -> Iterator[torch.Tensor]:
        yield from self.network(samples.to(self._device), output_hidden_states=True).hidden_states

    def _log_mel(self, samples: torch.Tensor) -> torch.Tensor:
        """As Whisper's preprocessor gives it. That goes through NumPy, where no exporter can follow."""
        size, hop = self._extractor.n_fft, self._extractor.hop_length
        spectrum = torch.stft(samples, size, hop, window=torch.hann_window(size), return_complex=True)
        filters = torch.tensor(self._extractor.mel_filters, dtype=torch.float32)
        logs = (filters.T @ (spectrum[..., :-1].abs() ** 2).contiguous()).clamp(min=1e-10).log10()
        return ((torch.maximum(logs, logs.max() - 8) + 4) / 4).to(self._device)

    def _whisper_layers(self, samples: torch.Tensor) -> Iterator[torch.Tensor]:
        # Whisper's own forward pass insists on 30 s of padding, ten times the work for a short clip.
        encoder = self.network
        hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(self._log_mel(samples))))).mT
        # The statistics of the position embedding would only say how long the clip is.
        yield hidden
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        for layer in encoder.layers:
            hidden = layer(hidden, None)
            yield hidden


@overridable
def encoder_windows(samples: np.ndarray) -> list[np.ndarray]:
    return np.array_split(samples, -(-len(samples) // WINDOW_SAMPLES))


def _load(model: str) -> tuple[Any, Any]:
    """An encoder's preprocessor and network, from the Hugging Face hub or a folder."""
    if "/" not in model and not Path(model).is_dir():
        raise SettingsError(
            f'There is no front end "{model}". Name a built-in one such as is13, '
            "a Hugging Face model such as openai/whisper-base, or a model's folder."
        )
    try:
        import transformers
    except ImportError as error:
        raise MissingExtraError(f"The front end {model}", "encoders") from error
    transformers.logging.set_verbosity_error()  # it reports the unused decoder or head
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
        if config.model_type not in ("whisper", *WAVEFORM_FAMILIES):
            raise SettingsError(
                f"{model} is a {config.model_type} model. Name a Whisper, wav2vec 2.0, WavLM or HuBERT one."
            )
        extractor = transformers.AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False)
        return extractor, transformers.AutoModel.from_pretrained(model, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"The encoder {model} could not be loaded. Check its name and the network, or name a folder "
            f"that holds it. ({str(error).splitlines()[0]})"
        ) from error
