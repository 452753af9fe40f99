"""MLflow's logged models: each holds the files, settings and test metrics of one registered version."""

import filecmp
import json
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timbrel.support.files import link_equal
from timbrel.tracking.artifacts import ARTIFACT_ROOT
from timbrel.tracking.store import MAX_TEXT, Store

if TYPE_CHECKING:
    from timbrel.tasks.bundle import Bundle

WEIGHTS = "data/bundle/arrays.npz"


def create(store: Store, bundle: "Bundle[Any]", card: str, run_id: str, metrics: Mapping[str, float]) -> Any:
    """Log `bundle` as an output of its run, and return MLflow's `LoggedModel`."""
    from timbrel.registry.packaging import save_model

    about, client = bundle.about, store.client
    experiment = store.experiment_id(store.project.experiment(about.task))
    params = {key: str(value)[:MAX_TEXT] for key, value in about.settings.items()}
    logged = client.create_logged_model(experiment, about.target, run_id, params=params)
    with tempfile.TemporaryDirectory() as scratch:
        save_model(bundle, card, Path(scratch) / "model")
        client.log_model_artifacts(logged.model_id, str(Path(scratch) / "model"))
    if logged.artifact_location.startswith(ARTIFACT_ROOT):  # only the project's own store is on this disk
        folder = Path(store.repository(logged.artifact_location).artifact_dir)
        share_weights(folder, folder.parents[1].glob(f"*/{folder.name}"))
    client.finalize_logged_model(logged.model_id, "READY")
    store.log_output(run_id, logged.model_id, metrics)
    return logged


def name_version(store: Store, model_id: str, name: str, number: int) -> None:
    """Set the tag without which MLflow's page of a logged model says "Not registered"."""
    versions = json.dumps([{"name": name, "version": number}])
    store.client.set_logged_model_tags(model_id, {"mlflow.modelVersions": versions})


def share_weights(folder: Path, neighbours: Iterable[Path]) -> None:
    """Hard-link the weights in a model's `folder` with the equal ones among `neighbours`, which include it.

    The attribute models of a joint network have equal weights. Each folder stays a complete MLflow model.
    Linking is safe because stored weights are never rewritten: an amendment makes a new version, and
    deleting a version removes only its own link.
    """
    equal = []
    for weights in (neighbour / WEIGHTS for neighbour in neighbours):
        with suppress(OSError):  # a neighbour may have been erased, or belong to another user
            if filecmp.cmp(folder / WEIGHTS, weights, shallow=False):
                equal.append(weights)
    if len(equal) > 1:
        link_equal(equal)
