"""Opening a network in ONNX Runtime."""

from typing import Any


def open_session(model: str | bytes) -> Any:
    """Open a single-threaded session, since clips are spread over the cores. Threads may share it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
