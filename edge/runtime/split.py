"""The fused graph in two parts: the scorer, which can take a batch, and the ranking."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edge.core.errors import InputError, RunError
from edge.core.limits import MAX_LESSON_CLASSES
from edge.core.samples import sample_pictures
from edge.core.sessions import open_session
from edge.runtime.tensors import SCORED, Tensors, check_names

log = logging.getLogger(__name__)

BATCH_TOLERANCE = 1e-4  # This share of the outputs' range allows another order of additions.


class Session:
    """A graph in ONNX Runtime."""

    def __init__(self, model: onnx.ModelProto, threads: int | None = None) -> None:
        self._outputs = [output.name for output in model.graph.output]
        try:
            self._session = open_session(model, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f"Cannot load the model. Export it again. ({error})") from error

    def run(self, inputs: Tensors) -> Tensors:
        try:
            return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))
        except Exception as error:
            raise RunError(f"ONNX Runtime failed on a picture: {error}") from error


class SplitGraph:
    def __init__(self, graph_path: Path) -> None:
        try:
            model = onnx.load(graph_path)
        except Exception as error:  # It may come from the file system or from protobuf.
            raise InputError(f"Cannot load {graph_path}. Export it again. ({error})") from error
        self.shapes = {x.name: shape_of(x) for x in (*model.graph.input, *model.graph.output)}
        check_names(self.shapes, graph_path)
        scored = [name for name in SCORED if name in self.shapes]
        learnt = [x.name for x in model.graph.input if x.name != "frame"]
        ranked = ["top_indices", "top_probabilities"]
        self.ranking = onnx.utils.Extractor(model).extract_model(scored + learnt, ranked)
        _remove(self.ranking.graph.initializer, learnt)  # TensorRT takes a default for a constant.
        # The scorer is what is left. Extracting it too would copy the weights twice.
        self.scorer, graph = model, model.graph
        _remove(graph.node, [node.name for node in self.ranking.graph.node])
        _remove(graph.initializer, learnt + [x.name for x in self.ranking.graph.initializer])
        _remove(graph.input, learnt)
        _remove(graph.output, ranked)

    def fixed_ranking(self) -> onnx.ModelProto:
        """The ranking with room for every lesson, since a GPU's buffers have one size."""
        ranking = _copy(self.ranking)
        for value in ranking.graph.input:
            if value.name == "correction":
                value.type.tensor_type.shape.dim[0].dim_value = MAX_LESSON_CLASSES + 1
        return ranking

    def batch_scorer(self) -> onnx.ModelProto:
        """The scorer with its batch size left open."""
        scorer = _copy(self.scorer)
        for value in (*scorer.graph.input, *scorer.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = "batch"
        return scorer

    def batch_session(self, threads: int | None = None) -> Session | None:
        """None if the model has a batch of 1 built in, which is found out by trying."""
        frames = np.stack(sample_pictures(*self.shapes["frame"][1:3]))
        try:
            session = Session(self.batch_scorer(), threads)
            alone = [session.run({"frame": frame[None]}) for frame in frames]
            for name, together in session.run({"frame": frames}).items():
                apart = np.concatenate([outputs[name] for outputs in alone])
                tolerance = BATCH_TOLERANCE * np.ptp(apart)
                if together.shape != apart.shape or not np.allclose(together, apart, 0, tolerance):
                    raise RunError(f"A picture's {name} would depend on the rest of its batch.")
        except (InputError, RunError) as error:
            reason = " ".join(str(error.__cause__ or error).split())
            log.info("The model takes one picture at a time, since a batch fails. (%.300s)", reason)
            return None
        return session


def shape_of(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """The sizes of a value's axes, with 0 for one that is left open."""
    return tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)


def _remove(field: Any, names: list[str]) -> None:
    for index in reversed(range(len(field))):
        if field[index].name in names:
            del field[index]


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy without the inferred shapes, which a change to its inputs would contradict."""
    twin = onnx.ModelProto()
    twin.CopyFrom(model)
    del twin.graph.value_info[:]
    return twin
