"""Loading a predictor from registered names, exported folders or a project's champions."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timbrel.features import carried
from timbrel.serving.inputs import PathLike
from timbrel.serving.predictor import Predictor
from timbrel.support.errors import BundleError
from timbrel.tasks.bundle import Bundle, data_folder
from timbrel.tasks.catalogue import get_task

if TYPE_CHECKING:
    from timbrel.project.layout import Project

Located = list[tuple[str, Path]]
"""Each model's label and folder."""


def load(*models: PathLike, task: str | None = None) -> Predictor:
    """Load the named models or, if none is named, the champions of the project in the working directory.

    Each model is an exported folder, or a registered name with an optional `@ALIAS` or `@VERSION`.
    """
    return open_models(locator(*models, task=task)(), task)


def open_models(located: Located, task: str | None = None) -> Predictor:
    bundles: dict[str, Bundle[Any]] = {}
    labels: dict[str, str] = {}
    for label, folder in located:
        bundle = Bundle.load(folder)
        target = bundle.about.target
        if target in bundles:
            raise BundleError(f"Both {labels[target]} and {label} predict {target}. Name only one of them.")
        if task in (None, bundle.about.task):
            bundles[target], labels[target] = bundle, label + " (synthetic)" * bundle.about.synthetic
    if not bundles:
        raise BundleError(f"None of the named models is for the {task} task.")
    return Predictor(bundles, labels)


def locator(*models: PathLike, task: str | None = None) -> Callable[[], Located]:
    """Return a function that looks up these models' current folders. It reads `params.yaml` only once."""
    if task:
        get_task(task)  # refuses an unknown name before anything is opened

    # Project and registry code is imported on use, because an installed export may lack its libraries.
    @cache
    def project() -> "Project":
        from timbrel.project.layout import Project

        return Project.find()

    def champions() -> Located:
        from timbrel.registry.champions import champion_folders

        return list(champion_folders(project(), task).items())

    return lambda: [found for model in models for found in _locate(model, project)] or champions()


def _locate(model: PathLike, project: Callable[[], "Project"]) -> Located:
    path, reference = Path(model), os.fspath(model)
    name = path.resolve().name
    carried.look_in(data_folder(path), path.parent)
    if several := sorted(file.parent for file in data_folder(path).glob("*/bundle.json")):
        return [(f"{name}/{folder.name}", folder) for folder in several]
    is_model_folder = (path / "MLmodel").exists() or (path / "bundle.json").exists()
    if is_model_folder or not isinstance(model, str) or "/" in reference.removeprefix("models:/"):
        return [(name, path)]
    from timbrel.registry.versions import Registry

    registry = Registry(project())
    version = registry.resolve(reference)
    return [(str(version), registry.folder(version))]
