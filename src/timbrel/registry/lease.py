"""A short lock on one registered model, held across machines that share a registry."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from timbrel.support.services import shared_uri
from timbrel.tracking.connection import unless_it_exists

LEASE_SECONDS = 30
"""Moving an alias takes a fraction of a second, so a lease that lasts this long has a dead holder."""


@contextmanager
def lease(client: Any, name: str) -> Iterator[None]:
    """MLflow has no compare-and-set, so the lock is a registered model, which only one client can create."""
    if not shared_uri():  # the project's file lock covers a local store
        yield
        return
    from mlflow.exceptions import MlflowException

    token = f"lock.{name}"
    holder, since = None, time.monotonic()
    while True:
        with unless_it_exists():
            client.create_registered_model(token)
            break
        with suppress(MlflowException):  # it may be released at any moment
            if (seen := client.get_registered_model(token).creation_timestamp) != holder:
                holder, since = seen, time.monotonic()
            elif time.monotonic() - since > LEASE_SECONDS:
                client.delete_registered_model(token)
        time.sleep(0.1)
    try:
        yield
    finally:
        client.delete_registered_model(token)
