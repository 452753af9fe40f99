"""A model on disk: `bundle.json` describes it and `arrays.npz` holds its numbers. Nothing is pickled."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic

import numpy as np
import pandas as pd

from timbrel.audio.profile import Profile
from timbrel.corpus.manifest import CorpusInfo, is_labelled
from timbrel.features.extraction import clip_hashes
from timbrel.features.pinning import require_as_trained
from timbrel.support.errors import BundleError
from timbrel.support.files import hash_bytes, hash_json, read_json, write_json
from timbrel.support.schema import Record, plain
from timbrel.tasks.amendments import AMENDED_WITH
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Model, Target, Task, TaskModel

FORMAT_VERSION = 2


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
    """The hash of the model as trained, which amendments leave alone."""
    profile: Profile | None = None
    """Of the training audio. Format 1 has none."""
    corpora: dict[str, str] = field(default_factory=dict)
    """If there were several, each one's name and citation, the first one first."""
    merged: dict[str, str] = field(default_factory=dict)
    """The emotions that counted as another."""
    emotions: list[str] = field(default_factory=list)
    """Those that its user chose, if they chose."""


STORED_PROFILE = Record(
    Profile,
    plain("least_speech_seconds lowest_band_hertz most_clipped_share least_contrast_db level_range_db"),
)
STORED_ABOUT = Record(
    About,
    plain("task target corpus synthetic scale data_hash settings front_ends licences citation origin")
    | plain("corpora merged emotions")
    | {"profile": STORED_PROFILE},
)


@dataclass(frozen=True)
class Bundle(Generic[TaskModel]):
    model: TaskModel
    about: About
    trained_on: Mapping[str, np.ndarray]
    """By clip, its `clip` and `sound` hashes, its `speaker` if speakers are held out, and the task's own."""

    @classmethod
    def load(cls, folder: Path) -> "Bundle[Any]":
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
        about, arrays = (
            STORED_ABOUT.read(description["about"]),
            np.load(io.BytesIO(packed), allow_pickle=False),
        )
        for name, trained_with in about.front_ends.items():
            require_as_trained(name, trained_with, about.target)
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
    def task(self) -> Task[Any, TaskModel]:
        return get_task(self.about.task)

    @property
    def target(self) -> Target:
        return self.task.target_of(self.about.target, self.model)

    def prefix_of(self, corpus: CorpusInfo) -> str | None:
        """What it puts before the names of a corpus's speakers; None unless it learnt from that corpus."""
        learnt = self.about.corpora or {self.about.corpus: self.about.citation}
        for index, (name, citation) in enumerate(learnt.items()):
            # A published corpus is known by its citation, wherever it lies.
            if citation == corpus.citation and (citation or name == corpus.name):
                return f"{name}/" if index else ""
        return None

    def is_of(self, corpus: CorpusInfo) -> bool:
        """Whether this is its first corpus, whose rating scale it has."""
        return self.prefix_of(corpus) == ""

    def has_heard(self, clips: pd.DataFrame) -> np.ndarray:
        """Which of `clips` would flatter this model: audio that it learnt from, and held-out speakers."""
        record = self.trained_on
        heard = clips["sound"].isin(record["sound"]) | clip_hashes(clips).isin(record["clip"])
        heard |= clips["content"].isin(record.get(AMENDED_WITH, ()))
        heard |= clips["speaker"].isin(record.get("speaker", ())) & (clips["speaker"] != "")
        return heard.to_numpy()

    @cached_property
    def _stored(self) -> tuple[dict[str, Any], bytes]:
        config, weights = self.model.state()
        arrays = {f"model/{name}": array for name, array in weights.items()}
        arrays |= {f"trained_on/{name}": array for name, array in self.trained_on.items()}
        return {"format": FORMAT_VERSION, "about": STORED_ABOUT.write(self.about), "model": config}, _pack(
            arrays
        )


def stored_hash(folder: Path) -> str:
    """A saved bundle's hash, without loading its model."""
    return read_json(folder / "bundle.json")["hash"]


def model_hash(model: Model) -> str:
    config, weights = model.state()
    return _hash(config, _pack(weights))


def training_record(task: Task[Any, Any], clips: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
    teaches = filter(None, (task.targets[target].label, task.requirements.also_teach))
    clips = clips[np.any([is_labelled(clips, column) for column in teaches], axis=0)]
    columns = {"clip": clip_hashes(clips), "sound": clips["sound"]}
    if task.requirements.holds_out == "speakers":
        columns["speaker"] = clips["speaker"]
    record = {name: column.to_numpy(str) for name, column in columns.items()}
    return record | task.training_record(clips, target)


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
