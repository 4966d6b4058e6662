"""The build function, over the doubles and on the real TensorRT-RTX builder."""

import logging
import os
import signal

import onnx
import pytest
from PIL import Image

from edge.core.errors import InputError, RunError
from edge.runtime import build_progress, prepare_engine
from edge.runtime.build import build_engine
from edge.runtime.build_progress import BuildProgress
from edge.runtime.precision import fp32_layers, network_flags
from edge.runtime.split import SplitGraph
from edge.runtime.trt_log import log_of
from edge.training.export import export
from tests.support.gpu import gpu_double, require_real_gpu
from tests.support.models import COLOURS, Net, resnet18
from tests.support.servers import wait_for

WEAKLY_TYPED, STRONGLY_TYPED = ("8.6", "10.3"), ("10.16", "11.4", "rtx")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for shade in range(0, 256, 16):
        Image.new("RGB", (8, 8), (shade, 128, 0)).save(folder / f"{shade}.png")
    return folder


@pytest.fixture(scope="module")
def int8_graph(photos, tmp_path_factory):
    scratch, net = tmp_path_factory.mktemp("int8"), Net()
    source = net.save(scratch / "net.onnx", net.logits(classes=len(COLOURS)))
    model = export(source, scratch / "model", COLOURS, precision="int8", photos=photos)
    return model.folder.graph_path


@pytest.fixture
def rtx():
    return pytest.importorskip("tensorrt_rtx")


def scorer(graph):
    return SplitGraph(graph).batch_scorer()


def build_on(release, graph, engines):
    with gpu_double(release) as gpu:
        prepare_engine(graph, engines)
    return gpu.script.builds[-1]


def arithmetic_of_ours(graph):
    nodes = scorer(graph).graph.node
    ours = {n.name for n in nodes if n.name.startswith("edge/")}
    return ours - {n.name for n in nodes if n.op_type in ("Cast", "Identity")}


@pytest.mark.parametrize("release", WEAKLY_TYPED)
def test_older_releases_are_told_each_precision(release, graph, fp16_graph, int8_graph, engines):
    full, half, int8 = (build_on(release, g, engines) for g in (graph, fp16_graph, int8_graph))
    assert (full.strongly_typed, full.flags, full.pinned) == (False, set(), set())
    assert half.flags == {"FP16", "OBEY_PRECISION_CONSTRAINTS"}
    assert half.pinned == arithmetic_of_ours(fp16_graph) != set()
    assert int8.flags == {"INT8"}


@pytest.mark.parametrize("release", STRONGLY_TYPED)
def test_newer_releases_go_by_the_graphs_types(release, fp16_graph, int8_graph, engines):
    for graph in (fp16_graph, int8_graph):
        build = build_on(release, graph, engines)
        flags = {"REQUIRE_USER_ALLOCATION"} if release == "rtx" else set()
        assert (build.strongly_typed, build.flags, build.pinned) == (True, flags, set())


@pytest.mark.parametrize(("release", "line"), [("8.6", " s\n"), ("10.3", "Timing kernels 1/3")])
def test_a_long_build_shows_progress(release, line, graph, engines, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edge")
    monkeypatch.setattr(build_progress, "REPORT_EVERY_S", 0.01)
    with gpu_double(release) as gpu:
        gpu.script.during_build = lambda _: wait_for(lambda: line in caplog.text)
        prepare_engine(graph, engines)
    assert "Still building after" in caplog.text


def test_ctrl_c_cancels_a_build(graph, engines, caplog, monkeypatch):
    def interrupt(monitor):
        wait_for(lambda: "Still building" in caplog.text)
        os.kill(os.getpid(), signal.SIGINT)
        wait_for(lambda: not monitor.step_complete("Timing kernels", 0))

    caplog.set_level(logging.INFO, "edge")
    monkeypatch.setattr(build_progress, "REPORT_EVERY_S", 0.01)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with gpu_double() as gpu:
            gpu.script.during_build = interrupt
            with pytest.raises(KeyboardInterrupt):
                prepare_engine(graph, engines)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert not gpu.script.builds
    assert not list(engines.iterdir())


@pytest.mark.gpu
@pytest.mark.timeout(1800)  # a Jetson builds slowly
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_resnet_passes_its_check_on_a_real_gpu(precision, photos, tmp_path):
    require_real_gpu()
    source = resnet18(tmp_path / "resnet.onnx", classes=len(COLOURS))
    options = {"photos": photos} if precision == "int8" else {}
    folder = export(source, tmp_path / "model", COLOURS, precision=precision, **options).folder
    assert list(folder.engines_path.glob("*.engine"))


def test_the_real_builder_reports_its_phases(rtx, graph, monkeypatch):
    phases = []
    monkeypatch.setattr(BuildProgress, "phase_finish", lambda _, name: phases.append(name))
    assert build_engine(rtx, scorer(graph))
    assert "Building engine" in phases


def test_the_real_builder_targets_the_given_gpu(rtx, graph, fp16_graph):
    assert build_engine(rtx, scorer(fp16_graph), compute_capability=(7, 5))
    with pytest.raises(RunError, match="Turing"):  # which it has no FP32 matrix product for
        build_engine(rtx, scorer(graph), compute_capability=(7, 5))


def test_pins_fall_on_our_layers_of_a_really_parsed_network(rtx, fp16_graph):
    logger = log_of(rtx).logger
    builder = rtx.Builder(logger)
    network = builder.create_network(network_flags(rtx))
    parser = rtx.OnnxParser(network, logger)
    graph = scorer(fp16_graph).SerializeToString()
    assert parser.parse(graph)
    pinned = {layer.name for layer in fp32_layers(rtx, network)}
    nodes = {node.name for node in onnx.load(fp16_graph).graph.node}
    assert pinned & nodes == arithmetic_of_ours(fp16_graph)


def test_the_real_parsers_and_builders_reasons_reach_the_user(rtx, graph):
    unknown = scorer(graph)
    unknown.graph.node[1].op_type = "Mystery"
    with pytest.raises(InputError, match="Mystery"):
        build_engine(rtx, unknown)
    with pytest.raises(RunError, match="optimization profile"):
        build_engine(rtx, SplitGraph(graph).ranking)  # Its number of lessons is left open.
