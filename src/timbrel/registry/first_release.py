"""Adding to the registry what release 0.1.0 did not record. Nothing that it stored is changed."""

import pandas as pd

from timbrel.registry import logged_models
from timbrel.registry.lease import lease
from timbrel.registry.versions import LABELS, OWNER, Registry, Version
from timbrel.tasks.catalogue import get_task
from timbrel.tracking.connection import lock, unless_it_is_gone


def link_versions(registry: Registry, task: str) -> None:
    """Make MLflow's pages show each old model's registered version, run, settings and test metrics."""
    with lock(registry.project, "champions"):
        for name in registry.own_names(task):
            if OWNER in registry.model_tags(name):
                continue
            for version in registry.versions(name):
                if version.hash:  # a version that Timbrel did not register has none
                    with lease(registry.client, name), unless_it_is_gone():
                        _link(registry, version, task)
            # The tag comes last, so that the next run completes an interrupted one.
            registry.tag_model(name, OWNER, registry.project.params.project)


def supply_labels(registry: Registry, task: str, data_hash: str, labels: pd.DataFrame) -> None:
    """Store `labels` with the run of each champion that was trained on this same data and has none."""
    for target in get_task(task).targets:
        champion = registry.champion(registry.project.model_name(task, target))
        if not champion or champion.tags.get("data_hash") != data_hash:
            continue
        if not registry.store.has(champion.run_id, LABELS):
            with unless_it_is_gone():
                registry.keep_labels(champion.run_id, labels)


def _link(registry: Registry, version: Version, task: str) -> None:
    logged = registry.client.get_logged_model(registry.model_id(version))
    logged_models.name_version(registry.store, logged.model_id, version.name, version.number)

    # One run trained all of a task's targets, and a key names its target where they differ.
    run, target = registry.client.get_run(version.run_id).data, logged.name
    others = set(get_task(task).targets) - {target}
    if not logged.params:
        params = {
            key.removesuffix(f".{target}"): value
            for key, value in run.params.items()
            if key.rpartition(".")[2] not in others
        }
        registry.client.log_model_params(logged.model_id, params)
    if not logged.metrics:
        metrics = {
            key: value
            for key, value in run.metrics.items()
            if key.startswith("test_") and (target in key.split("_") or not others)
        }
        registry.store.log_output(version.run_id, logged.model_id, metrics)
