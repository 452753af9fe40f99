"""Pretrained speech encoders: the mean and deviation over time of every layer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.features.front_end import FrontEnd
from timbrel.support.errors import MissingExtraError, SettingsError, Wording
from timbrel.support.files import hash_bytes, hash_json
from timbrel.support.fingerprint import library_version

WAVEFORM_FAMILIES = ("wav2vec2", "wavlm", "hubert")
# Whisper has no positions beyond this, and attention's memory grows with the square of the length.
WINDOW_SAMPLES = 30 * SAMPLE_RATE
FEWEST_SAMPLES = SAMPLE_RATE // 10
# Only pretraining reads this weight. Many checkpoints lack it, and it is then random at every load.
UNUSED_WEIGHT = "masked_spec_embed"


class Encoder(FrontEnd):
    """Takes each clip alone and unpadded, so its features cannot depend on any other clip."""

    uses_all_cores = True

    def __init__(self, model: str) -> None:
        self.licence: Wording = f"Uses the pretrained encoder {model}, under that model's own licence."
        self._extractor, network = _load(model)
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
        self._network = network.eval().to(self._device)

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        samples = np.pad(samples, (0, max(0, FEWEST_SAMPLES - len(samples))))
        layers_of = self._whisper_layers if self._is_whisper else self._waveform_layers
        moments, frames = torch.zeros((), dtype=torch.float64), 0
        for window in np.array_split(samples, -(-len(samples) // WINDOW_SAMPLES)):
            states = torch.cat(list(layers_of(window))).double()  # [layers, frames, width]
            moments = moments + torch.stack([states.sum(1), states.square().sum(1)], 1)
            frames += states.shape[1]
        mean, mean_square = (moments / frames).unbind(1)
        deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
        return torch.stack([mean, deviation], 1).float().cpu().numpy().reshape(1, -1)

    def describe(self) -> dict[str, Any]:
        return self._description

    def _inputs(self, samples: np.ndarray) -> torch.Tensor:
        batch = self._extractor(samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt")
        return batch[self._extractor.model_input_names[0]].to(self._device)

    def _waveform_layers(self, samples: np.ndarray) -> Iterator[torch.Tensor]:
        yield from self._network(self._inputs(samples), output_hidden_states=True).hidden_states

    def _whisper_layers(self, samples: np.ndarray) -> Iterator[torch.Tensor]:
        # Whisper's own forward pass insists on 30 s of padding, ten times the work for a short clip.
        encoder = self._network
        hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(self._inputs(samples))))).mT
        # The statistics of the position embedding would only say how long the clip is.
        yield hidden
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        for layer in encoder.layers:
            hidden = layer(hidden, None)
            yield hidden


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
