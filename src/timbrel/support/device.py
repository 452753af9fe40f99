"""Where PyTorch computes: the `device` setting, and whether this machine's GPU works."""

import os
import shutil
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING, Literal, get_args

from timbrel.support.errors import SettingsError, Wording

if TYPE_CHECKING:
    import torch

Choice = Literal["auto", "cpu", "cuda"]
VARIABLE = "TIMBREL_DEVICE"
"""This variable overrides `params.yaml`, because that file is shared by all of a team's machines."""


def choose(choice: Choice | None, overrides: bool = False) -> None:
    """Set the device for this process and its children. With `overrides`, it replaces `TIMBREL_DEVICE`."""
    if choice and (overrides or (choice != "auto" and not os.environ.get(VARIABLE))):
        os.environ[VARIABLE] = choice


def device() -> "torch.device":
    return _device(os.environ.get(VARIABLE) or "auto")


def device_name() -> str:
    import torch

    if device().type == "cuda":
        return torch.cuda.get_device_name()
    processor = torch.cpu.get_capabilities()
    return f"CPU ({processor['cpu_name']}, {processor['architecture']})"


@cache
def _device(choice: str) -> "torch.device":
    import torch

    if choice not in get_args(Choice):
        raise SettingsError(
            f"{VARIABLE} is {choice!r}. Use auto, cpu or cuda; CUDA_VISIBLE_DEVICES chooses among GPUs."
        )
    if choice == "cpu" or (choice == "auto" and not _has_gpu()):
        return torch.device("cpu")
    if not (obstacle := _obstacle()):
        return torch.device("cuda")
    if choice == "cuda":
        raise SettingsError(f"The device is set to cuda, but {obstacle}, or set the device to auto.")
    # This does not use `note`, which needs tqdm, so that it works on a machine with only PyTorch.
    print(f"Using the CPU although there is a GPU: {obstacle}, or set the device to cpu.", file=sys.stderr)
    return torch.device("cpu")


def _has_gpu() -> bool:
    """Whether there is a GPU that the user has not hidden, even if this build of PyTorch cannot use it."""
    import torch

    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(shutil.which("nvidia-smi")) or torch.cuda.is_available()


def _obstacle() -> str:
    """Why PyTorch cannot compute on a GPU, with the remedy; empty if it can."""
    import torch

    remedy: Wording = "Install the build that pytorch.org gives for this GPU and its driver"
    if not torch.backends.cuda.is_built():
        return f"this PyTorch is built without CUDA. {remedy}"
    try:
        # On a card that is older than the build, `is_available` is true and every kernel fails.
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"PyTorch cannot run on it ({cause}). {'Free it' if 'memory' in cause else remedy}"
    return ""
