"""Front ends by name."""

import importlib
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from timbrel.features import own_code
from timbrel.features.front_end import FrontEnd

Output = Literal["frames", "vector"]


@dataclass(frozen=True)
class Entry:
    module: str
    """The module is imported only when it is used, because each front end needs its own libraries."""
    factory: str
    arguments: dict[str, Any]
    output: Output
    """Whether a clip gives a row for each frame, or one vector that summarises it."""


SMILE, MFCC, ENCODER, OWN = (f"timbrel.features.{name}" for name in ("smile", "mfcc", "encoder", "own"))
SPEAKER_ENCODER = "onnx:"
"""The prefix of a speaker encoder's name. A Hugging Face name alone does not tell the kind of model."""
FRONT_ENDS = {
    "acoustic": Entry("timbrel.features.acoustic", "Acoustic", {}, "vector"),
    "is13": Entry(SMILE, "Smile", {"feature_set": "IS13"}, "vector"),
    "compare2016": Entry(SMILE, "Smile", {"feature_set": "ComParE_2016"}, "vector"),
    "egemaps": Entry(SMILE, "Smile", {"feature_set": "eGeMAPSv02"}, "vector"),
    "mfcc-stats": Entry(MFCC, "MfccStatistics", {}, "vector"),
    "mfcc": Entry(MFCC, "Mfcc", {"bands": 26, "cepstra": 13, "orders": 2}, "frames"),
    "mfcc40": Entry(MFCC, "Mfcc", {"bands": 64, "cepstra": 40, "orders": 1}, "frames"),
    "spectra": Entry(MFCC, "Spectra", {}, "frames"),
}


def entry(name: str) -> Entry:
    """Look up a front end. An unlisted name is a pretrained encoder or, as `module:Class`, a user's own."""
    if name.startswith(SPEAKER_ENCODER):
        arguments = {"model": name.removeprefix(SPEAKER_ENCODER)}
        return Entry("timbrel.features.speaker_encoder", "SpeakerEncoder", arguments, "vector")
    if own_code.NAME.fullmatch(name):
        return Entry(OWN, "Own", {"name": name}, "vector")
    return FRONT_ENDS.get(name, Entry(ENCODER, "Encoder", {"model": name}, "vector"))


def pretrained(name: str) -> str | None:
    """The file, folder or Hugging Face name that holds a front end's weights, if it has any."""
    return entry(name).arguments.get("model", "").partition("#")[0] or None


def require_output(name: str, output: Output) -> None:
    """Raise `ValueError`, as a setting's validator must, unless the front end gives this kind of output."""
    if (found := entry(name).output) != output:
        words = {"frames": "a row for each frame", "vector": "one vector for each clip"}
        suitable = ", ".join(other for other, each in FRONT_ENDS.items() if each.output == output)
        raise ValueError(
            f"{name} gives {words[found]}, but this task needs {words[output]}. Use one such as {suitable}"
        )


@cache
def front_end(name: str) -> FrontEnd:
    found = entry(name)
    return getattr(importlib.import_module(found.module), found.factory)(**found.arguments)
