import os
from pathlib import Path

import pytest

import timbrel  # noqa: F401  (switches telemetry off before any test imports MLflow or DVC)


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `emodb/wav` and `noise`."""
    folder = os.environ.get("TIMBREL_TEST_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TIMBREL_TEST_CORPORA to a folder that holds emodb/wav and noise")
    return Path(folder).resolve()
