"""The fused graph on the CPU, through ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from edge.core.errors import InputError, RunError
from edge.core.records import Fusion, Scores
from edge.runtime.tensors import INPUTS, check_names, put

FATAL_ONLY = 4  # ONNX Runtime also logs each error that it raises, and once is enough


def open_session(graph: str | bytes, threads: int | None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads or 0  # 0 is one a physical core
    # x86 processors without VNNI saturate in the fastest INT8 kernels, and lose accuracy.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    try:
        return session.run(None, inputs)
    except Exception as error:
        raise RunError(f"ONNX Runtime failed on a picture: {error}") from error


class OnnxRuntimeBackend:
    """Does all of a picture's work in `launch`, so the frame is free again when it returns."""

    name = "onnxruntime"
    loads_ahead = 0  # a picture would only grow stale

    def __init__(self, graph_path: Path, threads: int | None = None) -> None:
        try:
            self._session = open_session(str(graph_path), threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"Cannot load {graph_path}. Export it again. ({error})") from error
        tensors = self._session.get_inputs() + self._session.get_outputs()
        shapes = {tensor.name: tensor.shape for tensor in tensors}
        check_names(shapes, graph_path)
        self.graph_path = graph_path
        self.picture_shape, self.num_classes = tuple(shapes["frame"][1:]), shapes["logits"][1]
        self._prior = {name: np.zeros(shapes[name], dtype) for name, dtype in INPUTS.items()}
        self._frame = self._prior.pop("frame")
        self._outputs: list[np.ndarray] = []

    def load(self, picture: np.ndarray) -> None:
        put(self._frame, picture)

    def launch(self, fusion: Fusion) -> None:
        self._set_prior(fusion)
        self._outputs = run(self._session, {"frame": self._frame, **self._prior})

    def collect(self) -> Scores:
        return Scores(*(output[0] for output in self._outputs))

    def close(self) -> None:
        """ONNX Runtime holds nothing that must be released in order."""

    def _set_prior(self, fusion: Fusion) -> None:
        put(self._prior["log_prior"], fusion.log_prior)
        self._prior["inverse_temperature"][0] = fusion.inverse_temperature
