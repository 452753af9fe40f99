"""From names, folders or a project's champions to a predictor."""

import os
from pathlib import Path

from timbrel.errors import BundleError
from timbrel.project import Project
from timbrel.serving.predictor import PathLike, Predictor
from timbrel.tasks.bundle import Bundle
from timbrel.tracking.champions import champion_folders
from timbrel.tracking.registry import Registry


def load(*models: PathLike, task: str | None = None) -> Predictor:
    """The named models, or with none the champions of the project in the working directory.

    Each is an exported folder, or a registered name with an optional `@ALIAS` or `@VERSION`.
    """
    bundles, labels = {}, {}
    for label, folder in locate(*models, task=task):
        bundle = Bundle.load(folder)
        target = bundle.about.target
        if target in bundles:
            raise BundleError(f"Two of the named models predict {target}. Name one.")
        if task in (None, bundle.about.task):
            bundles[target], labels[target] = bundle, label + " (synthetic)" * bundle.about.synthetic
    if not bundles:
        raise BundleError(f"None of the named models is for the {task} task.")
    return Predictor(bundles, labels)


def locate(*models: PathLike, task: str | None = None) -> list[tuple[str, Path]]:
    """The label and folder of each model that `load` would open now."""
    return [_locate(model) for model in models] or list(champion_folders(Project.find(), task).items())


def _locate(model: PathLike) -> tuple[str, Path]:
    path, reference = Path(model), os.fspath(model)
    is_model_folder = (path / "MLmodel").exists() or (path / "bundle.json").exists()
    if is_model_folder or not isinstance(model, str) or "/" in reference.removeprefix("models:/"):
        return path.resolve().name, path
    registry = Registry(Project.find())
    version = registry.resolve(reference)
    return str(version), registry.folder(version)
