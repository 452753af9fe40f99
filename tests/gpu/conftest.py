"""CUDA against the CPU, run by `make test-gpu`. With `TIMBREL_DEVICE=cpu` the tests only rehearse."""

import os

import pytest

from timbrel.support.device import VARIABLE, device


@pytest.fixture
def on_both(monkeypatch):
    """Gives what a function returns on the CPU, and then on the device under test."""
    if not (tested := os.environ.get(VARIABLE)):
        pytest.skip("run `make test-gpu` on a machine with a GPU")

    def run(work):
        results = []
        for name in ("cpu", tested):
            monkeypatch.setenv(VARIABLE, name)
            assert device().type == name
            results.append(work())
        return results

    return run
