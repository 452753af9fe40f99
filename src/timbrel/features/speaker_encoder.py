"""Pretrained speaker encoders in ONNX that read Kaldi filter banks, as WeSpeaker's and 3D-Speaker's do."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import kaldi_native_fbank
import numpy as np

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.features import carried
from timbrel.features.catalogue import SPEAKER_ENCODER
from timbrel.features.front_end import FrontEnd
from timbrel.features.pinning import at_its_revision, revision_of
from timbrel.support.errors import MissingExtraError, SettingsError, Wording
from timbrel.support.files import hash_file
from timbrel.support.fingerprint import library_version
from timbrel.support.onnx import open_session

INTEGER_SCALE = 2**15
"""Kaldi's samples are 16-bit integers. With the mean removed, the scale only moves the log's floor."""
FEWEST_SAMPLES = SAMPLE_RATE // 2
FLOOR = 10 ** (-45 / 10)
"""The floor that is added to each band, as a share of the mean energy.

An empty band, such as one above the telephone band, holds only resampling and rounding artefacts. Without the
floor, the network would treat them as part of the voice.
"""
WINDOWS = ("povey", "hamming")
WESPEAKER_FILES = ("voxceleb_", "cnceleb_")
"""How the names of WeSpeaker's published ONNX files start. Its export writes no metadata to go by."""


class SpeakerEncoder(FrontEnd):
    """`model` is a file or a Hugging Face `name[@revision]`, optionally ending in `#povey` or `#hamming`."""

    def __init__(self, model: str) -> None:
        name, _, window = model.partition("#")
        self.licence: Wording = f"Uses the pretrained speaker encoder {name}, under that model's own licence."
        if window not in ("", *WINDOWS):
            raise SettingsError(
                f"The speaker encoder {model} has the unknown window {window!r}. Use #povey or #hamming."
            )
        is_file = name.lower().endswith(".onnx")
        self._path = path = _local(carried.location(name)) if is_file else at_its_revision(name, _from_hub)
        self._pin = {} if is_file else {"revision": revision_of(path)}
        try:
            self._session = open_session(str(path))
        except Exception as error:  # ONNX Runtime's errors have no common root
            raise SettingsError(f"{path} cannot be opened as an ONNX model. Download it again.") from error
        shapes = [each.shape for each in self._session.get_inputs()]
        if len(shapes) != 1 or len(shapes[0]) != 3 or not isinstance(shapes[0][2], int):
            raise SettingsError(
                f"{name} takes inputs of shapes {shapes}. Name a speaker encoder whose only input is filter "
                "banks, of shape [batch, frames, bands]."
            )
        self._options = kaldi_native_fbank.FbankOptions()
        self._options.frame_opts.dither = 0
        self._options.frame_opts.window_type = window or _training_window(name, self._session)
        self._options.mel_opts.num_bins = shapes[0][2]
        self._weights = hash_file(path)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        bank = kaldi_native_fbank.OnlineFbank(self._options)
        # A very short clip is repeated, since the network's pooling needs some frames.
        bank.accept_waveform(
            SAMPLE_RATE, np.resize(samples, max(len(samples), FEWEST_SAMPLES)) * INTEGER_SCALE
        )
        bank.input_finished()
        frames = np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)], np.float32)
        frames = np.logaddexp(frames, np.log(FLOOR * np.exp(frames).mean()))
        inputs = {self._session.get_inputs()[0].name: (frames - frames.mean(0))[None]}
        embedding = self._session.run(None, inputs)[-1].reshape(1, -1)
        return embedding / np.linalg.norm(embedding).clip(min=1e-12)

    def describe(self) -> dict[str, Any]:
        return self._pin | {
            "weights": self._weights,
            "window": self._options.frame_opts.window_type,
            "kaldi-native-fbank": library_version("kaldi-native-fbank"),
        }

    def carry(self, root: Path) -> str:
        name = carried.name_for(self._path.stem, self.describe()) + ".onnx"
        shutil.copyfile(self._path, root / name)
        return f"{SPEAKER_ENCODER}{name}#{self._options.frame_opts.window_type}"


def _training_window(name: str, session: Any) -> str:
    """WeSpeaker trains with a Hamming window. Other toolkits, such as 3D-Speaker, keep Kaldi's default."""
    framework = session.get_modelmeta().custom_metadata_map.get("framework", "")
    is_wespeaker = "wespeaker" in (framework + name).lower() or Path(name).name.startswith(WESPEAKER_FILES)
    return "hamming" if is_wespeaker else "povey"


def _local(name: str) -> Path:
    """Find the file from the working directory upwards, since a command may run in a project's subfolder."""
    candidates = (folder / name for folder in (Path.cwd(), *Path.cwd().parents))
    if found := next((path for path in candidates if path.is_file()), None):
        return found
    raise SettingsError(f"The speaker encoder {name} is not in {Path.cwd()} or above it. Put it there.")


def _from_hub(name: str, revision: str | None) -> Path:
    if name.count("/") != 1:
        raise SettingsError(
            f'There is no speaker encoder "{name}". Name an .onnx file, or a Hugging Face model such as '
            "Wespeaker/wespeaker-voxceleb-resnet34-LM."
        )
    try:
        import huggingface_hub
    except ImportError as error:
        raise MissingExtraError(f"The speaker encoder {name}", "encoders") from error

    def networks(offline: bool) -> list[Path]:
        folder = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns="*.onnx", local_files_only=offline
        )
        return sorted(Path(folder).rglob("*.onnx"))

    # A revision that is already downloaded is preferred, so that all stages of a run use the same one.
    files = []
    with suppress(OSError, ValueError):
        files = networks(offline=True)
    try:
        files = files or networks(offline=False)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"The speaker encoder {name} could not be downloaded. Check its name and the network, or "
            f"name its .onnx file. ({str(error).splitlines()[0]})"
        ) from error
    if len(files) != 1:
        raise SettingsError(
            f"{name} holds {len(files)} ONNX files, not one. Download the encoder's .onnx file, and give its "
            "path instead."
        )
    return files[0]
