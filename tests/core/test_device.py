"""Choosing a device, on a machine whose GPU is pretended."""

import os
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from timbrel.cli.main import app
from timbrel.models import hardware
from timbrel.models.whitening import Whitening
from timbrel.support import device as devices
from timbrel.support.device import VARIABLE, device
from timbrel.support.errors import SettingsError
from timbrel.support.records import RunRecord, measured


@pytest.fixture(autouse=True)
def undecided(monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "_device", cache(devices._device.__wrapped__))


@pytest.fixture
def gpu(monkeypatch):
    gpu = SimpleNamespace(present=True, built=True, failure=None, kernels=0)

    def ones(size, device):
        gpu.kernels += 1
        if gpu.failure:
            raise RuntimeError(gpu.failure)
        return torch.zeros(size)

    monkeypatch.setattr("shutil.which", lambda name: gpu.present)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu.present and gpu.built)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: gpu.built)
    monkeypatch.setattr(torch, "ones", ones)
    return gpu


def test_auto_takes_a_gpu_after_one_kernel(gpu):
    assert (device().type, device().type, gpu.kernels) == ("cuda", "cuda", 1)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"built": False}, "built without CUDA. Install the build"),
        (
            {"failure": "CUDA error: no kernel image is available\nMore"},
            "no kernel image is available). Install",
        ),
        ({"failure": "CUDA error: out of memory"}, "out of memory). Free it"),
    ],
)
def test_auto_says_once_why_it_passes_over_a_gpu_and_cuda_refuses(gpu, fault, reason, capsys, monkeypatch):
    vars(gpu).update(fault)
    assert device().type == device().type == "cpu"
    assert capsys.readouterr().err.count(reason) == 1
    monkeypatch.setenv(VARIABLE, "cuda")
    with pytest.raises(SettingsError) as raised:
        device()
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    ("present", "environment"), [(False, {}), (True, {VARIABLE: "cpu"}), (True, {"CUDA_VISIBLE_DEVICES": ""})]
)
def test_a_gpu_that_is_absent_or_unwanted_is_neither_tried_nor_mentioned(
    gpu, present, environment, capsys, monkeypatch
):
    gpu.present = present
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert (device().type, gpu.kernels, capsys.readouterr().err) == ("cpu", 0, "")


def test_the_option_outranks_the_variable_which_outranks_the_parameter(untrained, gpu, monkeypatch):
    untrained.set({"device": "cpu"})
    assert untrained.project.params.device == device().type == "cpu"
    monkeypatch.setenv(VARIABLE, "cuda")
    assert untrained.project.params.device != device().type
    CliRunner().invoke(app, ["predict", "--device", "cpu", "--model", str(untrained.root), "clip.wav"])
    assert os.environ[VARIABLE] == "cpu"


def test_a_misspelt_device_is_named(monkeypatch):
    monkeypatch.setenv(VARIABLE, "cuda:1")
    with pytest.raises(SettingsError, match=r"TIMBREL_DEVICE is 'cuda:1'.*CUDA_VISIBLE_DEVICES"):
        device()


def test_a_run_names_the_cpus_model(monkeypatch):
    monkeypatch.setenv(VARIABLE, "cpu")
    with measured(RunRecord("key", "experiment", "run")) as record:
        pass
    assert (name := torch.cpu.get_capabilities()["cpu_name"]) and name in record.tags["device"]


def test_whitening_that_would_not_fit_the_gpu_stays_on_the_cpu(monkeypatch):
    vectors, speakers = torch.randn(600, 520), torch.arange(600) % 10
    monkeypatch.setenv(VARIABLE, "cpu")
    expected = Whitening.fit(vectors, speakers, 0).directions
    # Nothing can be read back from the meta device, so any use of it fails.
    monkeypatch.setattr(devices, "_device", lambda choice: torch.device("meta"))
    monkeypatch.setattr(hardware, "stack_memory", lambda: vectors.nbytes)
    np.testing.assert_array_equal(Whitening.fit(vectors, speakers, 0).directions, expected)
