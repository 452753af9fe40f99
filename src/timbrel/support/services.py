"""Shared services: whether there is one, and naming it in a message without its credentials."""

import os
import re

from timbrel.support.errors import ServiceError

TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"


def shared_uri() -> str | None:
    """The address of the MLflow store that a team shares, if there is one."""
    return os.environ.get(TRACKING_VARIABLE) or None


def unavailable(service: str, variable: str, address: str, problem: str = "does not answer") -> ServiceError:
    # Only an address that is plainly scheme://[user:password@]host[:port][/path] shows its host.
    plain = re.fullmatch(r"[\w+]+://(?:[^@/?]*@)?([\w.-]+(?::\d+)?)(?:/[^@]*)?", address)
    where = f" at {plain[1]}" if plain else ""
    return ServiceError(
        f"{service}{where} ({variable}) {problem}. Finished work is kept; run the command again."
    )
