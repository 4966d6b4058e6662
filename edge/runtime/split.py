"""The fused graph in two parts: the scorer, which can take a batch, and the ranking."""

import copy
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

RANKED = ["top_indices", "top_probabilities"]
BATCH_TOLERANCE = 1e-4  # This share of the outputs' range allows another order of additions.


class Session:
    """A graph in ONNX Runtime."""

    def __init__(self, model: onnx.ModelProto | bytes, threads: int | None = None) -> None:
        try:
            self._session = open_session(model, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f"Cannot load the model. Export it again. ({error})") from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        try:
            return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))
        except Exception as error:
            raise RunError(f"ONNX Runtime failed on a picture: {error}") from error


class SplitGraph:
    """The scorer is read from the disk for each use, so that its weights are not held twice."""

    def __init__(self, graph_path: Path) -> None:
        self._path = graph_path
        model = self._load()
        self.shapes = {x.name: shape_of(x) for x in (*model.graph.input, *model.graph.output)}
        check_names(self.shapes, graph_path)
        scored = [name for name in SCORED if name in self.shapes]
        self._learnt = [x.name for x in model.graph.input if x.name != "frame"]
        self.ranking = onnx.utils.Extractor(model).extract_model(scored + self._learnt, RANKED)
        del self.ranking.graph.value_info[:]
        # TensorRT would take an input that has a default for a constant.
        _remove(self.ranking.graph.initializer, self._learnt)

    @property
    def scorer(self) -> onnx.ModelProto:
        model, ranking = self._load(), self.ranking.graph
        _remove(model.graph.node, [node.name for node in ranking.node])
        _remove(model.graph.initializer, self._learnt + [x.name for x in ranking.initializer])
        _remove(model.graph.input, self._learnt)
        _remove(model.graph.output, RANKED)
        del model.graph.value_info[:]  # They hold a batch size of 1.
        return model

    def batch_scorer(self) -> onnx.ModelProto:
        """The scorer with its batch size left open."""
        scorer = self.scorer
        for value in (*scorer.graph.input, *scorer.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = "batch"
        return scorer

    def fixed_ranking(self) -> onnx.ModelProto:
        """The ranking with room for every lesson, since a GPU's buffers have one size."""
        ranking = copy.deepcopy(self.ranking)
        for value in ranking.graph.input:
            if value.name == "correction":
                value.type.tensor_type.shape.dim[0].dim_value = MAX_LESSON_CLASSES + 1
        return ranking

    def batch_session(self, threads: int | None = None) -> Session | None:
        """None if the model has a batch of 1 built in, which is found out by trying."""
        frames = np.stack(sample_pictures(*self.shapes["frame"][1:3]))
        try:
            session = Session(self.batch_scorer().SerializeToString(), threads)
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

    def _load(self) -> onnx.ModelProto:
        try:
            return onnx.load(self._path)
        except Exception as error:  # It may come from the file system or from protobuf.
            raise InputError(f"Cannot load {self._path}. Export it again. ({error})") from error


def shape_of(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """The sizes of a value's axes, with 0 for one that is left open."""
    return tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)


def _remove(field: Any, names: list[str]) -> None:
    for index in reversed(range(len(field))):
        if field[index].name in names:
            del field[index]
