from contextlib import closing

import numpy as np
import onnx
import pytest

from edge.classifier import Classifier
from edge.model.folder import ModelFolder
from edge.runtime import open_backend
from edge.runtime.build import build_engine
from edge.runtime.gpu_batched import BATCH_SIZES
from edge.runtime.split import SplitGraph
from edge.training.export import export
from tests.support.gpu import gpu_double
from tests.support.models import Net, colour_model

PICTURES = np.random.default_rng(0).integers(0, 256, (30, 32, 32, 3), np.uint8)


def logits(model, backend, **options):
    classifier = Classifier.open(model)
    with closing(classifier.open_backend(backend, **options)) as engine:
        return np.array([x.logits for _, x in classifier.score(enumerate(PICTURES), engine)])


@pytest.mark.parametrize(
    "options", [{"recorded": True, "several": True}, {"several": True}], ids=["file", "live"]
)
def test_batches_give_what_single_pictures_do_and_are_built_once(tmp_path, options):
    model = colour_model(tmp_path)
    expected = logits(model, "onnxruntime")
    np.testing.assert_allclose(logits(model, "onnxruntime", **options), expected, atol=1e-5)
    with gpu_double() as gpu:
        logits(model, "tensorrt", **options)
        gpu.graph_launches = 0
        np.testing.assert_allclose(logits(model, "tensorrt", **options), expected, atol=1e-5)
        assert (len(gpu.script.builds), gpu.graph_launches) == (2, 4 + len(PICTURES))


def test_a_model_with_a_batch_of_one_built_in_still_runs(tmp_path):
    net = Net((1, 3, 32, 32))
    scores = net.logits(net.add("Reshape", net.input, np.array([1, 3, 32, 32])))
    export(net.save(tmp_path / "fixed.onnx", scores), model := tmp_path / "m")
    expected = logits(model, "onnxruntime")
    np.testing.assert_allclose(logits(model, "onnxruntime", several=True), expected, atol=1e-5)
    with gpu_double():
        np.testing.assert_allclose(logits(model, "tensorrt", several=True), expected, atol=1e-5)


def test_if_batches_fail_it_runs_one_picture_at_a_time(graph, engines, caplog):
    def spoil_batches(tensors):
        if "frame" in tensors:
            tensors["logits"][1:] = 0

    with gpu_double() as gpu:
        gpu.script.spoil = spoil_batches
        with closing(open_backend(graph, engines, "tensorrt", several=True)) as backend:
            assert backend.loads_ahead == 1
    assert "because batches failed" in caplog.text
    assert not list(engines.glob("*.scorer"))


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_real_builder_builds_both_parts(tmp_path, precision):
    rtx = pytest.importorskip("tensorrt_rtx")
    graph = SplitGraph(ModelFolder.open(colour_model(tmp_path, precision=precision)).graph_path)
    shapes = [(size, 32, 32, 3) for size in BATCH_SIZES]
    for part, profiles in ((graph.batch_scorer(), shapes), (graph.ranking, [])):
        onnx.save(part, tmp_path / "part.onnx")
        assert build_engine(rtx, tmp_path / "part.onnx", frame_shapes=profiles)
