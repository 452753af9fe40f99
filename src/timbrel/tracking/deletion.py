"""Find runs and delete them for good. MLflow's own `delete_run` only hides a run."""

from collections.abc import Iterable, Iterator
from typing import Any

from timbrel.support.services import shared_uri
from timbrel.tracking.connection import explained
from timbrel.tracking.store import Store

MOST_RUNS = 50_000


def runs_of_kind(store: Store, experiments: Iterable[str], kind: str) -> Iterator[Any]:
    """The runs with this tag `kind`. Deleted runs are included, since MLflow keeps their data."""
    from mlflow.entities import ViewType

    for experiment in filter(None, map(store.client.get_experiment_by_name, experiments)):
        yield from store.client.search_runs(
            [experiment.experiment_id], f"tags.kind = '{kind}'", ViewType.ALL, MOST_RUNS
        )


def can_purge() -> bool:
    """MLflow's HTTP interface has no request that removes a run from the database."""
    return not (shared_uri() or "").startswith("http")


def purge(store: Store, run: Any) -> None:
    """Delete a run's files, and its metrics, parameters and tags. On a server these are only hidden."""
    from mlflow.tracking import _get_store

    with explained():
        files = store.files(run.info.run_id)
        if can_purge():
            # `mlflow gc` makes this call. The command itself would also purge other deleted experiments.
            _get_store(store.client.tracking_uri)._hard_delete_run(run.info.run_id)
        elif run.info.lifecycle_stage == "active":
            store.client.delete_run(run.info.run_id)
        for entry in files.list_artifacts():
            files.delete_artifacts(entry.path)
