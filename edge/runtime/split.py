"""The fused graph in two parts, so that the first can take a batch.

The logits and the embedding do not depend on what has been learnt. Only the last few nodes do, and
they run for one picture at a time. So each has its own camera's prior, as of that moment.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from edge.core.errors import InputError
from edge.core.samples import sample_pictures
from edge.runtime.cpu import open_session, run
from edge.runtime.tensors import check_names

BATCH_TOLERANCE = 1e-4  # of the outputs' range: only the order of additions may differ


class SplitGraph:
    def __init__(self, graph_path: Path) -> None:
        try:
            model = onnx.load(graph_path)
        except Exception as error:  # from the file system or from protobuf
            raise InputError(f"Cannot load {graph_path}. Export it again. ({error})") from error
        self.shapes = {x.name: _shape(x) for x in (*model.graph.input, *model.graph.output)}
        check_names(self.shapes, graph_path)
        middle = [name for name in ("logits", "embedding") if name in self.shapes]
        learnt = [x.name for x in model.graph.input if x.name != "frame"]
        extractor = onnx.utils.Extractor(model)
        self.ranking = extractor.extract_model(
            middle + learnt, ["top_indices", "top_probabilities"]
        )
        self.scorer = extractor.extract_model(["frame"], middle)

    def batch_scorer(self) -> onnx.ModelProto:
        """The scorer with its batch size left open."""
        scorer = onnx.ModelProto()
        scorer.CopyFrom(self.scorer)
        del scorer.graph.value_info[:]
        for value in (*scorer.graph.input, *scorer.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = "batch"
        return scorer

    def batch_session(self, threads: int | None) -> onnxruntime.InferenceSession | None:
        """None if the model has a batch of 1 built in, which is found out by trying."""
        with suppress(Exception):
            session = open_session(self.batch_scorer().SerializeToString(), threads)
            if _batches_alike(session, np.stack(sample_pictures(*self.shapes["frame"][1:3]))):
                return session
        return None


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)


def _batches_alike(session: onnxruntime.InferenceSession, frames: np.ndarray) -> bool:
    alone = [run(session, {"frame": frame[None]}) for frame in frames]
    for name, together in run(session, {"frame": frames}).items():
        apart = np.concatenate([outputs[name] for outputs in alone])
        if together.shape != apart.shape:
            return False
        if not np.abs(together - apart).max() <= BATCH_TOLERANCE * np.ptp(apart):
            return False
    return True
