"""A model on disk: `bundle.json` describes it and `arrays.npz` holds its numbers. Nothing is pickled."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import ATTRIBUTES
from timbrel.errors import BundleError
from timbrel.features.catalogue import front_end
from timbrel.features.extraction import clip_hashes
from timbrel.files import hash_bytes, hash_json, read_json, write_json
from timbrel.progress import note
from timbrel.tasks.interface import Model, get_task

FORMAT_VERSION = 1


@dataclass(frozen=True)
class About:
    task: str
    target: str
    corpus: str
    synthetic: bool
    scale: list[float] | None
    """The rating scale, where the corpus declares one."""
    data_hash: str
    settings: dict[str, Any]
    front_ends: dict[str, dict[str, Any]]
    licences: list[str]
    citation: str
    origin: str
    """The hash of the model as trained, which enrolling and forgetting leave alone."""


@dataclass(frozen=True)
class Bundle:
    model: Model
    about: About
    trained_on: Mapping[str, np.ndarray]
    """By clip, `clip` and `sound` hashes, and for an attribute its `speaker` and `rating`.

    A speaker model also has the names `enrolled`, and the hashes of their `enrolment` files.
    """

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Opens a bundle's folder, or an MLflow model's folder that holds one."""
        folder = folder / "data" / "bundle" if (folder / "MLmodel").is_file() else folder
        try:
            description = read_json(folder / "bundle.json")
            if description["format"] > FORMAT_VERSION:
                raise BundleError(
                    f"{folder} has bundle format {description['format']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade Timbrel."
                )
            packed = (folder / "arrays.npz").read_bytes()
            if description.pop("hash") != _hash(description, packed):
                raise ValueError("its contents do not match their hash")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BundleError(f"{folder} is not a whole model bundle ({error}). Export it again.") from None
        about, arrays = About(**description["about"]), np.load(io.BytesIO(packed), allow_pickle=False)
        for name, trained_with in about.front_ends.items():
            if (installed := describe(name)) != trained_with:
                note(f"The {about.target} model was trained on {trained_with}; here {name} is {installed}.")
        model = get_task(about.task).restore(description["model"], _under("model/", arrays))
        return cls(model, about, _under("trained_on/", arrays))

    def save(self, folder: Path) -> None:
        description, packed = self._stored
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "arrays.npz").write_bytes(packed)
        write_json(folder / "bundle.json", description | {"hash": self.hash})

    @cached_property
    def hash(self) -> str:
        return _hash(*self._stored)

    @property
    def roster(self) -> set[str]:
        """The speakers that it can name; none for an attribute."""
        return set(getattr(self.model, "roster", ()))

    @property
    def corpus_speakers(self) -> set[str]:
        return self.roster - set(self.trained_on.get("enrolled", ()))

    def has_heard(self, clips: pd.DataFrame) -> np.ndarray:
        """Which of `clips` would flatter this model: its training clips and, for attributes, speakers."""
        heard = clips["sound"].isin(self.trained_on["sound"]) | clip_hashes(clips).isin(
            self.trained_on["clip"]
        )
        heard |= clips["content"].isin(self.trained_on.get("enrolment", ()))
        if "speaker" in self.trained_on:
            heard |= clips["speaker"].isin(self.trained_on["speaker"]) & (clips["speaker"] != "")
        return heard.to_numpy()

    @cached_property
    def _stored(self) -> tuple[dict[str, Any], bytes]:
        config, weights = self.model.state()
        arrays = {f"model/{name}": array for name, array in weights.items()}
        arrays |= {f"trained_on/{name}": array for name, array in self.trained_on.items()}
        return {"format": FORMAT_VERSION, "about": asdict(self.about), "model": config}, _pack(arrays)


def stored_hash(folder: Path) -> str:
    """A saved bundle's hash, without loading its model."""
    return read_json(folder / "bundle.json")["hash"]


def model_hash(model: Model) -> str:
    config, weights = model.state()
    return _hash(config, _pack(weights))


def describe(view: str) -> dict[str, Any]:
    return json.loads(json.dumps(front_end(view).describe()))


def training_record(clips: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
    columns = {"clip": clip_hashes(clips), "sound": clips["sound"]}
    record = {name: column.to_numpy(str) for name, column in columns.items()}
    if target in ATTRIBUTES:
        record |= {"speaker": clips["speaker"].to_numpy(str), "rating": clips[target].to_numpy(np.float32)}
    return record


def _pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    packed = io.BytesIO()
    np.savez(
        packed, allow_pickle=False, **{name: np.array(arrays[name], order="C") for name in sorted(arrays)}
    )
    return packed.getvalue()


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _hash(description: Mapping[str, Any], packed: bytes) -> str:
    return hash_json([description, hash_bytes(packed)])
