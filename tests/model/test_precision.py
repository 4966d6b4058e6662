"""A ResNet-18's fused graph in each precision, and through the real TensorRT-RTX builder."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from edge.core.samples import sample_pictures
from edge.model.check import fused_logits
from edge.runtime.build import build_engine
from edge.runtime.split import SplitGraph
from edge.training.export import export
from tests.support.models import colour_photos, resnet18

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    place = tmp_path_factory.mktemp("precision")
    source = resnet18(place / "resnet18.onnx", size=32)
    photos = colour_photos(place / "photos", {"red": 6, "green": 6, "blue": 6}, spread=80)
    options = {"fp32": {}, "fp16": {}, "int8": {"photos": photos}}
    return {
        precision: export(source, place / precision, precision=precision, **more).folder
        for precision, more in options.items()
    }


def weights_of(graph):
    return {weight.name: weight for weight in graph.initializer}


def test_tensorrt_builds_each_precision_with_weights_of_that_size(folders):
    trt = pytest.importorskip("tensorrt_rtx")
    scorers = {name: SplitGraph(folder.graph_path).scorer for name, folder in folders.items()}
    size = {name: len(build_engine(trt, scorer)) for name, scorer in scorers.items()}
    assert size["fp32"] > 4 * 11e6  # ResNet-18 has 11 million weights
    assert size["fp16"] < 0.6 * size["fp32"]
    assert size["int8"] < 0.4 * size["fp32"]


def test_fp16_has_half_precision_backbone_weights(folders):
    graph = onnx.load(folders["fp16"].graph_path).graph
    layers = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    weights = weights_of(graph)
    assert len(layers) == 21
    assert {weights[name].data_type for n in layers for name in n.input[1:]} == {
        TensorProto.FLOAT16
    }


def test_int8_is_in_the_form_that_tensorrt_takes(folders):
    graph = onnx.load(folders["int8"].graph_path).graph
    weights, made_by = weights_of(graph), {node.output[0]: node for node in graph.node}
    _, *inner = [node for node in graph.node if node.op_type == "Conv"]
    assert len(inner) == 19
    for layer in inner:
        activation, kernel = (made_by[name] for name in layer.input[:2])
        assert activation.op_type == kernel.op_type == "DequantizeLinear"
        rounding = made_by[kernel.input[0]]  # TensorRT 8 wants to round the weights itself
        floats = weights[rounding.input[0]]
        assert (rounding.op_type, floats.data_type) == ("QuantizeLinear", TensorProto.FLOAT)
        assert weights[kernel.input[1]].dims == floats.dims[:1]  # per channel
        assert weights[layer.input[2]].data_type == TensorProto.FLOAT
        for node in (activation, kernel):
            zero_point = numpy_helper.to_array(weights[node.input[2]])
            assert zero_point.dtype == np.int8
            assert not zero_point.any()


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_normalisation_and_fusion_stay_in_fp32(folders, precision):
    def ours(folder):
        model = onnx.load(folder.graph_path)
        onnx.checker.check_model(model, full_check=True)
        graph = onnx.shape_inference.infer_shapes(model).graph
        types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
        return {n.name: types[n.output[0]] for n in graph.node if n.name.startswith("edge/")}

    types = ours(folders[precision])
    assert types == ours(folders["fp32"])
    assert {types[f"edge/{name}"] for name in ("centred", "logits", "fused")} == {TensorProto.FLOAT}


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 0.005), ("int8", 0.05)])
def test_the_scores_stay_close(folders, precision, tolerance):
    picture = sample_pictures(32, 32)[0]
    full, small = (
        fused_logits(onnx.load(folders[p].graph_path))(picture) for p in ("fp32", precision)
    )
    assert 0 < np.abs(small - full).max() < tolerance * np.ptp(full)
