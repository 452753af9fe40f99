"""Keeping a model with the pretrained encoder that it was trained on: the same revision and weights."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from timbrel.features.catalogue import front_end, pretrained
from timbrel.support.errors import BundleError, SettingsError
from timbrel.support.progress import note

Loaded = TypeVar("Loaded")

MAY_DIFFER = ("revision", "precision")
"""The parts of a description that may differ between training and prediction, if the weights are the same."""

_trained_revisions: dict[str, str] = {}
"""The revision to load for each Hugging Face name. It is set by the first model that the process opens."""


def describe(name: str) -> dict[str, Any]:
    """A front end's description, as a bundle stores it."""
    return json.loads(json.dumps(front_end(name).describe()))


def require_as_trained(name: str, trained_with: Mapping[str, Any], target: str) -> None:
    """Load the front end that the model of `target` was trained on, and refuse it if its weights differ."""
    weights, revision = pretrained(name), trained_with.get("revision")
    if weights and revision:
        _trained_revisions.setdefault(weights, revision)
    installed = describe(name)
    if weights and installed["weights"] != trained_with["weights"]:
        remedy = "Put the earlier weights back, and give the new ones another name in `features`."
        if revision and (loaded := installed.get("revision")):
            remedy = (
                f"It needs revision {revision}, and {loaded} was loaded. To train a new model on the loaded "
                f"revision, write {weights}@{loaded} in `features`. To predict with this model, load it in a "
                "new process that can download its revision."
            )
        raise BundleError(
            f"The {target} model was trained on other weights of {weights}: their hash was "
            f"{trained_with['weights']}, and here it is {installed['weights']}. {remedy}"
        )
    if _essentials(installed) != _essentials(trained_with):
        note(
            f"The front end {name} has changed since the {target} model was trained, so predictions may "
            f"differ. It was {trained_with}, and here it is {installed}."
        )


def at_its_revision(name: str, load: Callable[[str, str | None], Loaded]) -> Loaded:
    """Call `load(repository, revision)` for a Hugging Face name, which may end in `@revision`.

    If it does not, the revision that a loaded model was trained on is tried first.
    """
    repository, _, written = name.partition("@")
    if not written and (trained := _trained_revisions.get(name)):
        try:
            return load(repository, trained)
        except SettingsError:
            pass  # Another revision may hold the same weights, which `require_as_trained` then checks.
    return load(repository, written or None)


def revision_of(file: Path) -> str:
    """The commit of a file in Hugging Face's cache, which keeps it under `snapshots/<commit>/`."""
    return next(folder.name for folder in file.parents if folder.parent.name == "snapshots")


def _essentials(description: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in description.items() if key not in MAY_DIFFER}
