"""The fused graph on the CPU, through ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from edge.core.errors import InputError, RunError
from edge.core.records import Fusion, Scores
from edge.runtime.tensors import FusionInputs, check_names, put, scores_of

FATAL_ONLY = 4  # ONNX Runtime also logs each error that it raises, and once is enough


def open_session(graph: str | bytes, threads: int | None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads or 0  # 0 is one a physical core
    # x86 processors without VNNI saturate in the fastest INT8 kernels, and lose accuracy.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run(
    session: onnxruntime.InferenceSession, inputs: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    names = [output.name for output in session.get_outputs()]
    try:
        return dict(zip(names, session.run(names, inputs), strict=True))
    except Exception as error:
        raise RunError(f"ONNX Runtime failed on a picture: {error}") from error


class OnnxRuntimeBackend:
    """Does all of a picture's work in `launch`, so the frame is free again when it returns."""

    name = "onnxruntime"
    loads_ahead = 0  # a picture would only grow stale

    def __init__(self, graph_path: Path, threads: int | None = None) -> None:
        try:
            self._session = session = open_session(str(graph_path), threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"Cannot load {graph_path}. Export it again. ({error})") from error
        tensors = session.get_inputs() + session.get_overridable_initializers()
        shapes = {x.name: tuple(x.shape) for x in tensors + session.get_outputs()}
        check_names(shapes, graph_path)
        self.graph_path, self.picture_shape = graph_path, shapes["frame"][1:]
        self._fusion = FusionInputs(shapes)
        self.num_classes, self.features = self._fusion.num_classes, self._fusion.features
        self._inputs = {"frame": np.zeros(shapes["frame"], np.uint8)}
        self._outputs: dict[str, np.ndarray] = {}

    def load(self, picture: np.ndarray) -> None:
        put(self._inputs["frame"], picture)

    def launch(self, fusion: Fusion) -> None:
        self._inputs |= self._fusion.changes(fusion)
        self._outputs = run(self._session, self._inputs)

    def collect(self) -> Scores:
        return scores_of(self._outputs)

    def close(self) -> None:
        """ONNX Runtime holds nothing that must be released in order."""
