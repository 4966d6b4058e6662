import logging
from contextlib import closing

import numpy as np
import pytest

from edge.core.records import Fusion
from edge.model.folder import ModelFolder
from edge.runtime import cpu, open_backend
from edge.runtime.build import build_engine
from edge.runtime.driver import score_all
from edge.runtime.split import SplitGraph
from edge.training.export import export
from tests.support.gpu import gpu_double
from tests.support.models import Net, colour_model

PICTURES = np.random.default_rng(0).integers(0, 256, (30, 32, 32, 3), np.uint8)


def logits(model, name, **options):
    folder = ModelFolder.open(model)
    flat = Fusion(np.zeros(len(folder.labels), np.float32))
    with closing(open_backend(folder.graph_path, folder.engines_path, name, **options)) as backend:
        return np.array([x.logits for _, x in score_all(backend, enumerate(PICTURES), flat)])


@pytest.fixture(autouse=True)
def _lanes(monkeypatch):
    monkeypatch.setattr(cpu, "WORTH_A_LANE_S", -1)


@pytest.mark.parametrize("recorded", [True, False])
def test_batches_give_what_single_pictures_do_and_are_built_once(tmp_path, recorded, monkeypatch):
    model, options = colour_model(tmp_path), {"recorded": recorded, "threads": 2}
    with monkeypatch.context() as patch:
        patch.setattr(cpu, "BATCH_PIXELS", 0)
        expected = logits(model, "onnxruntime")
    for at_once in (1, 3, 8):
        monkeypatch.setattr(cpu, "BATCH_PIXELS", at_once * 32 * 32)
        np.testing.assert_allclose(logits(model, "onnxruntime", **options), expected, atol=1e-5)
    with gpu_double() as gpu:
        logits(model, "tensorrt", **options)
        gpu.graph_launches = 0
        np.testing.assert_allclose(logits(model, "tensorrt", **options), expected, atol=1e-5)
    assert [build.batches for build in gpu.script.builds] == [[], [1, 4, 8]]
    assert gpu.graph_launches == 4 + len(PICTURES)


def test_a_model_with_a_batch_of_one_built_in_still_runs_and_the_log_says_why(tmp_path, caplog):
    caplog.set_level(logging.INFO, "edge")
    net = Net((1, 3, 32, 32))
    scores = net.logits(net.add("Reshape", net.input, np.array([1, 3, 32, 32])))
    export(net.save(tmp_path / "fixed.onnx", scores), model := tmp_path / "m")
    expected = logits(model, "onnxruntime")
    np.testing.assert_allclose(logits(model, "onnxruntime", recorded=True), expected, atol=1e-5)
    with gpu_double():
        np.testing.assert_allclose(logits(model, "tensorrt"), expected, atol=1e-5)
    assert "one picture at a time" in caplog.text
    assert "Reshape" in caplog.text


def test_if_batches_fail_it_runs_one_picture_at_a_time_and_does_not_try_again(
    graph, engines, caplog
):
    def spoil_batches(tensors):
        if "frame" in tensors:
            tensors["logits"][1:] = 0

    with gpu_double() as gpu:
        gpu.script.spoil = spoil_batches
        for _ in range(2):
            with closing(open_backend(graph, engines, "tensorrt")) as backend:
                assert backend.batch == 1
    assert "because batches failed" in caplog.text
    assert [build.batches for build in gpu.script.builds] == [[], [1, 4, 8], []]


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_real_builder_builds_both_parts(tmp_path, precision):
    rtx = pytest.importorskip("tensorrt_rtx")
    graph = SplitGraph(ModelFolder.open(colour_model(tmp_path, precision=precision)).graph_path)
    for part in (graph.batch_scorer(), graph.fixed_ranking()):
        assert build_engine(rtx, part)
