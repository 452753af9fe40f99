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
from timbrel.corpus.columns import CORPUS
from timbrel.corpus.labels import map_distinct
from timbrel.corpus.manifest import CorpusInfo, is_labelled
from timbrel.corpus.names import person
from timbrel.features.extraction import clip_hashes
from timbrel.features.pinning import require_as_trained
from timbrel.support.errors import BundleError
from timbrel.support.files import hash_bytes, hash_json, read_json, write_json
from timbrel.support.schema import Record, plain
from timbrel.tasks.amendments import AMENDED_WITH
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.contract import Model, Target, Task, TaskModel
from timbrel.tasks.labels import labels_of, names_now

FORMAT_VERSION = 2
MLFLOW_DATA = Path("data", "bundle")
"""Where an MLflow model's folder keeps its bundles."""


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
    """The profile of the training audio. Format 1 has none."""
    corpora: dict[str, str] = field(default_factory=dict)
    """The name and citation of each training corpus, starting with the main one, if there were several."""
    merged: dict[str, str] = field(default_factory=dict)
    """Each emotion that was merged into another, with the emotion that it became."""
    emotions: list[str] = field(default_factory=list)
    """The emotions that `data.emotions` selected, or none if it made no selection."""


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
    """The `clip` and `sound` hashes of its training audio, and what amendments note. It holds no labels."""
    labels: pd.DataFrame | None = field(default=None, compare=False)
    """The labels of its corpus at the time of training, if the project still has them. They are not saved."""

    @classmethod
    def load(cls, folder: Path) -> "Bundle[Any]":
        """Opens a bundle's folder, or an MLflow model's folder that holds one."""
        folder = data_folder(folder)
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
        about = STORED_ABOUT.read(description["about"])
        arrays = np.load(io.BytesIO(packed), allow_pickle=False)
        for name, trained_with in about.front_ends.items():
            require_as_trained(name, trained_with, about.target)
        model = get_task(about.task).restore(description["model"], _under("model/", arrays))
        record = _under("trained_on/", arrays)
        # Format 1 kept each clip's speaker and rating in an attribute model.
        columns = {"speaker": "speaker", "rating": about.target}
        kept = {column: record.pop(name) for name, column in columns.items() if name in record}
        if not kept:
            return cls(model, about, record)
        labels = {CORPUS: about.corpus, "clip": record["clip"], "sound": record["sound"]} | kept
        return cls(model, about, record, pd.DataFrame(labels))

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
        """The prefix of this corpus's speaker names in the model, or None if it was not trained on it."""
        learnt = self.about.corpora or {self.about.corpus: self.about.citation}
        for index, (name, citation) in enumerate(learnt.items()):
            # A published corpus is recognised by its citation, whatever its folder is called.
            if citation == corpus.citation and (citation or name == corpus.name):
                return f"{name}/" if index else ""
        return None

    def is_of(self, corpus: CorpusInfo) -> bool:
        """Whether this is the model's main corpus, whose rating scale it uses."""
        return self.prefix_of(corpus) == ""

    @property
    def training_labels(self) -> pd.DataFrame | None:
        """The rows of `labels` that the model was trained on."""
        return None if self.labels is None else self.labels[self.labels["clip"].isin(self.trained_on["clip"])]

    def has_seen(self, clips: pd.DataFrame, corpus: pd.DataFrame | None = None) -> np.ndarray:
        """A mask of the `clips` on which this model cannot be tested fairly.

        They are the clips that it was trained on and, if the task holds out speakers, all clips of its
        training speakers. `corpus` is the labels of the corpus that `clips` come from. A speaker is
        recognised there by their training audio, and by name only if that audio is no longer there.
        """
        record, own = self.trained_on, labels_of(clips, "")

        def learnt(table: pd.DataFrame) -> pd.Series:
            return table["sound"].isin(record["sound"]) | table["clip"].isin(record["clip"])

        seen = learnt(own) | clips["content"].isin(record.get(AMENDED_WITH, ()))
        if self.task.requirements.holds_out == "speakers":
            corpus = own if corpus is None else corpus
            if (taught := self.training_labels) is None:
                names = set(corpus.loc[learnt(corpus), "speaker"])
            else:
                renamed = names_now(taught, corpus)
                names = {renamed.get(name, name) for name in taught["speaker"].unique()}
            seen |= map_distinct(clips["speaker"], person).isin({person(name) for name in names if name})
        return seen.to_numpy()

    @cached_property
    def _stored(self) -> tuple[dict[str, Any], bytes]:
        config, weights = self.model.state()
        arrays = {f"model/{name}": array for name, array in weights.items()}
        # Sorted, since the order of a manifest would tell which clips share a speaker or an emotion.
        arrays |= {f"trained_on/{name}": np.sort(array) for name, array in self.trained_on.items()}
        description = {"format": FORMAT_VERSION, "about": STORED_ABOUT.write(self.about), "model": config}
        return description, _pack(arrays)


def data_folder(folder: Path) -> Path:
    """The folder that holds a model's bundle, or a subfolder for each of several, and any encoders.

    It is `folder` itself unless that is an MLflow model.
    """
    return folder / MLFLOW_DATA if (folder / "MLmodel").is_file() else folder


def stored_hash(folder: Path) -> str:
    """A saved bundle's hash, without loading its model."""
    return read_json(folder / "bundle.json")["hash"]


def model_hash(model: Model) -> str:
    config, weights = model.state()
    return _hash(config, _pack(weights))


def training_record(task: Task[Any, Any], clips: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
    columns = filter(None, (task.targets[target].label, task.requirements.also_teach))
    clips = clips[np.any([is_labelled(clips, column) for column in columns], axis=0)]
    return {"clip": clip_hashes(clips).to_numpy(str), "sound": clips["sound"].to_numpy(str)}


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
