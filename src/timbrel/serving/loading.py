"""From names, folders or a project's champions to a predictor."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timbrel.features import carried
from timbrel.serving.inputs import PathLike
from timbrel.serving.predictor import Predictor
from timbrel.support.errors import BundleError
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import get_task

if TYPE_CHECKING:
    from timbrel.project.layout import Project

Located = list[tuple[str, Path]]
"""Each model's label and folder."""

DATA = Path("data", "bundle")
"""Within an MLflow model's folder."""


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

    # An exported folder opens without the code of projects and registries, whose libraries it may lack.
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
    carried.look_in(_data(path), path.parent)
    if several := sorted(file.parent for file in _data(path).glob("*/bundle.json")):
        return [(f"{name}/{folder.name}", folder) for folder in several]
    is_model_folder = (path / "MLmodel").exists() or (path / "bundle.json").exists()
    if is_model_folder or not isinstance(model, str) or "/" in reference.removeprefix("models:/"):
        return [(name, path)]
    from timbrel.registry.versions import Registry

    registry = Registry(project())
    version = registry.resolve(reference)
    return [(str(version), registry.folder(version))]


def _data(folder: Path) -> Path:
    """Holds one bundle or a folder for each of several, and the encoders that they carry."""
    return folder / DATA if (folder / "MLmodel").is_file() else folder
