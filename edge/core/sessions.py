"""Every ONNX Runtime session is opened here, so that all have the same settings."""

import os

import onnx
import onnxruntime

FATAL_ONLY = 4  # ONNX Runtime also logs each error that it raises, and once is enough.


def open_session(
    model: onnx.ModelProto | bytes, threads: int | None = None
) -> onnxruntime.InferenceSession:
    """With no number of `threads`, it has one for each physical core."""
    # Importing `edge` sets this, but a program may have loaded ONNX Runtime before it.
    if os.environ.get("ORT_DISABLE_TELEMETRY") != "0":
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads or 0
    # Between two pictures, a spinning thread would take a core from the decoder.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # x86 processors without VNNI saturate in the fastest INT8 kernels, and lose accuracy.
    options.add_session_config_entry("session.x64quantprecision", "1")
    content = model if isinstance(model, bytes) else model.SerializeToString()
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    session.disable_fallback()
    session._model_bytes = None  # Only a change of provider needs this second copy of the weights.
    return session
