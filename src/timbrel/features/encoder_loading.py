"""A speech encoder's preprocessor and network, from a folder or the Hugging Face hub."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from timbrel.features.pinning import at_its_revision, revision_of
from timbrel.support.errors import MissingExtraError, SettingsError

FAMILIES = ("whisper", "wav2vec2", "wavlm", "hubert")
UNUSED_WEIGHT = "masked_spec_embed"
"""This weight is used only in pretraining. Many checkpoints lack it, and it is then random at every load."""
WHISPER_PREFIX = "encoder."


@dataclass(frozen=True)
class Checkpoint:
    preprocessor: Any
    network: Any
    """For Whisper, this is the encoder without the decoder."""
    revision: str | None
    """The commit on Hugging Face, or None for a local folder."""


def load_checkpoint(model: str) -> Checkpoint:
    if Path(model).is_dir():
        return _load(model, None)
    if "/" not in model:
        raise SettingsError(
            f'There is no front end "{model}". Name a built-in one such as is13, '
            "a Hugging Face model such as openai/whisper-base, or a model's folder."
        )
    return at_its_revision(model, _load)


def _load(model: str, revision: str | None) -> Checkpoint:
    try:
        import transformers
    except ImportError as error:
        raise MissingExtraError(f"The front end {model}", "encoders") from error
    transformers.logging.set_verbosity_error()  # it reports the unused decoder or head
    transformers.logging.disable_progress_bar()
    # WavLM in transformers gives this warning for every padded batch.
    warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
    try:
        commit = None if Path(model).is_dir() else _commit(model, revision)
        options: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(model, **options)
        if config.model_type not in FAMILIES:
            raise SettingsError(
                f"{model} is a {config.model_type} model. Name a Whisper, wav2vec 2.0, WavLM or HuBERT one."
            )
        preprocessor = transformers.AutoFeatureExtractor.from_pretrained(model, **options)
        network, report = transformers.AutoModel.from_pretrained(
            model, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"The encoder {model} could not be loaded. Check its name and the network, or name a folder "
            f"that holds it. ({str(error).splitlines()[0]})"
        ) from error
    is_whisper = config.model_type == "whisper"
    _require_every_weight(model, report, WHISPER_PREFIX * is_whisper)
    return Checkpoint(preprocessor, network.encoder if is_whisper else network, commit)


def _commit(name: str, revision: str | None) -> str:
    """The commit to load. A downloaded one is preferred, so that all stages of a run use the same one."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, "config.json", revision=revision)
    file = cached if isinstance(cached, str) else hf_hub_download(name, "config.json", revision=revision)
    return revision_of(Path(file))


def _require_every_weight(model: str, report: dict[str, Any], prefix: str) -> None:
    """Refuse an incomplete checkpoint. transformers would fill it with random weights, and only log that."""
    unread = [*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]
    if unread := sorted(name for name in unread if name.startswith(prefix) and name != UNUSED_WEIGHT):
        instead = f" It has {min(report['unexpected_keys'])}." if report["unexpected_keys"] else ""
        raise SettingsError(
            f"The encoder {model} lacks {len(unread)} of the weights that its config.json calls for, such as "
            f"{unread[0]}, so they would be random.{instead} Save the encoder itself with `save_pretrained`, "
            "outside any wrapper."
        )
