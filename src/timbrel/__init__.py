"""Timbrel: speech emotion and speaker models, from a corpus to registered champions."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from timbrel.support.cores import spin_briefly
from timbrel.support.errors import TimbrelError

if TYPE_CHECKING:
    from timbrel.serving.loading import load
    from timbrel.serving.predictor import Predictor

__all__ = ["Predictor", "TimbrelError", "load"]

# Turn off the libraries' telemetry and progress output. They read these variables when they are imported.
for _name, _value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # the default waits four minutes for a server that is down
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)

spin_briefly()


def __getattr__(name: str) -> Any:
    # These names need the heavy libraries, so they are imported on first use.
    if name in ("load", "Predictor"):
        return getattr(importlib.import_module("timbrel.serving.loading"), name)
    raise AttributeError(f"module 'timbrel' has no attribute {name!r}")
