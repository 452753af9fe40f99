"""An MLflow plugin for artifacts beside a SQLite store, so that a project can be moved or copied.

MLflow would record absolute paths. `timbrel:/mlruns/...` is resolved against the database's folder instead.
"""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

ARTIFACT_ROOT = "timbrel:/mlruns"


def repository(artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    # These imports wait until now, because MLflow loads its plugins in the middle of its own import.
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
    from mlflow.utils.uri import validate_path_is_safe

    database = Path(unquote((tracking_uri or mlflow.get_tracking_uri()).removeprefix("sqlite:///")))
    inside = validate_path_is_safe(urlparse(artifact_uri).path.removeprefix("/mlruns/"))
    folder = database.absolute().parent / "mlruns" / inside
    return LocalArtifactRepository(folder.as_uri(), tracking_uri, registry_uri)
