"""What training does differently on each kind of hardware. None of it changes an algorithm."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from timbrel.support.device import device

# Compiling takes up to 20 s, and saves a GPU at most a few milliseconds in each step.
STEPS_THAT_REPAY_COMPILING = 5000
# Below this many first-layer weights in a network, the casts cost a CPU more than bfloat16 saves.
WEIGHTS_THAT_REPAY_CASTS = 2**17
VALUES_THAT_REPAY_THREADS = 2**17
STEPS_BEFORE_CAPTURE = 3
# A CPU trains a larger stack no faster, and its memory must also hold the features.
CPU_STACK_BYTES = 2**31


def stack_memory() -> int:
    """The bytes that one stack may take. Free memory is ignored, so that every run splits stacks alike."""
    return (
        torch.cuda.get_device_properties().total_memory // 2 if device().type == "cuda" else CPU_STACK_BYTES
    )


def resident(inputs: Tensor) -> Tensor:
    """The inputs on the device, unless they would leave too little of its memory for the computation."""
    return inputs.to(device()) if inputs.nbytes < stack_memory() // 2 else inputs


def has_fast_bfloat16() -> bool:
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return _cpu_has_bfloat16()


def approximate_type(values: Tensor) -> torch.dtype:
    """The type for products with `values` that need only two or three digits. A GPU keeps float32."""
    return torch.bfloat16 if values.is_cpu and _cpu_has_bfloat16() else values.dtype


def _cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def product_type(precision: str, first_layer_weights: int) -> torch.dtype:
    gains = has_fast_bfloat16() and first_layer_weights >= WEIGHTS_THAT_REPAY_CASTS
    return torch.bfloat16 if precision == "bfloat16" or (precision == "auto" and gains) else torch.float32


@contextmanager
def threads_for(values: Tensor) -> Iterator[None]:
    """One thread for many small operations on `values`, in which several would mostly wait for each other."""
    threads = torch.get_num_threads()
    if threads == 1 or not values.is_cpu or values.numel() > VALUES_THAT_REPAY_THREADS:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def repays_compiling(steps: int) -> bool:
    """Whether compiling saves time. It needs a long run on a GPU, with Triton and a C compiler installed."""
    if device().type != "cuda" or steps < STEPS_THAT_REPAY_COMPILING:
        return False
    compilers = os.environ.get("CC"), "gcc", "clang"
    has_compiler = any(name and shutil.which(name) for name in compilers)
    return has_compiler and importlib.util.find_spec("triton") is not None


def compiled(function: Callable[..., Any], steps: int) -> Callable[..., Any]:
    if not repays_compiling(steps):
        return function
    # A study compiles one function for dozens of designs, and a failure only costs speed.
    tolerant = torch._dynamo.config.patch(recompile_limit=256, suppress_errors=True)
    return tolerant(torch.compile(function, dynamic=False))


def replayed(step: Callable[[], None], generators: Sequence[torch.Generator]) -> Callable[[], None]:
    """On a GPU, wrap `step` in a CUDA graph, because its small kernels take longer to launch than to run."""
    if device().type != "cuda":
        return step
    graph, stream, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0
    for generator in generators:
        graph.register_generator_state(generator)

    def run() -> None:
        nonlocal calls
        calls += 1
        if calls <= STEPS_BEFORE_CAPTURE:
            # The first calls are real steps. They warm up the stream that will capture, and do any compiling.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                step()
            torch.cuda.current_stream().wait_stream(stream)
            return
        if calls == STEPS_BEFORE_CAPTURE + 1:
            with torch.cuda.graph(graph, stream=stream):
                step()
        graph.replay()

    return run
