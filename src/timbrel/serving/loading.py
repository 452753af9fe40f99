"""From names, folders or a project's champions to a predictor."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from timbrel.project.layout import Project
from timbrel.registry.champions import champion_folders
from timbrel.registry.versions import Registry
from timbrel.serving.predictor import PathLike, Predictor
from timbrel.support.errors import BundleError
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import get_task

Located = list[tuple[str, Path]]
"""Each model's label and folder."""


def load(*models: PathLike, task: str | None = None) -> Predictor:
    """The named models, or with none the champions of the project in the working directory.

    Each is an exported folder, or a registered name with an optional `@ALIAS` or `@VERSION`.
    """
    return open_models(locator(*models, task=task)(), task)


def open_models(located: Located, task: str | None = None) -> Predictor:
    bundles: dict[str, Bundle[Any]] = {}
    labels = {}
    for label, folder in located:
        bundle = Bundle.load(folder)
        target = bundle.about.target
        if target in bundles:
            raise BundleError(f"Two of the named models predict {target}. Name one.")
        if task in (None, bundle.about.task):
            bundles[target], labels[target] = bundle, label + " (synthetic)" * bundle.about.synthetic
    if not bundles:
        raise BundleError(f"None of the named models is for the {task} task.")
    return Predictor(bundles, labels)


def locator(*models: PathLike, task: str | None = None) -> Callable[[], Located]:
    """A function that says where these models are now. It keeps the parameters as it first read them."""
    if task:
        get_task(task)  # refuses an unknown name before anything is opened
    project = cache(Project.find)
    return lambda: (
        [_locate(model, project) for model in models] or list(champion_folders(project(), task).items())
    )


def _locate(model: PathLike, project: Callable[[], Project]) -> tuple[str, Path]:
    path, reference = Path(model), os.fspath(model)
    is_model_folder = (path / "MLmodel").exists() or (path / "bundle.json").exists()
    if is_model_folder or not isinstance(model, str) or "/" in reference.removeprefix("models:/"):
        return path.resolve().name, path
    registry = Registry(project())
    version = registry.resolve(reference)
    return str(version), registry.folder(version)
