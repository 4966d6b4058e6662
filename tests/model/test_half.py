"""FP16, run by ONNX's reference evaluator, which really computes in the types that are stated."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from edge.model.half import to_fp16
from tests.support.models import Net

VALUES = np.random.default_rng(0).normal(0, 1, (1, 4, 16)).astype(np.float32)


def spelled_out(net, x, square):
    centred = net.add("Sub", x, net.add("ReduceMean", x, axes=[-1]))
    variance = net.add("ReduceMean", square(centred), axes=[-1])
    return net.add("Div", centred, net.add("Sqrt", net.add("Add", variance, np.float32(1e-12))))


NORMALISATIONS = {
    "LayerNormalization": lambda n, x: n.add("LayerNormalization", x, np.ones(16, np.float32)),
    "Pow": lambda n, x: spelled_out(n, x, lambda c: n.add("Pow", c, np.float32(2))),
    "Mul": lambda n, x: spelled_out(n, x, lambda c: n.add("Mul", c, c)),
}


def run(model):
    onnx.checker.check_model(model, full_check=True)
    return ReferenceEvaluator(model).run(None, {"input": VALUES})[0]


def types(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    found = {x.name: x.type.tensor_type.elem_type for x in (*graph.value_info, *graph.output)}
    return {node.op_type: found[node.output[0]] for node in graph.node}


@pytest.mark.parametrize("form", NORMALISATIONS)
def test_activations_whose_squares_overflow_are_still_normalised(form):
    net = Net(VALUES.shape)
    large = net.add("MatMul", net.input, 2000 * net.normal(16, 16))
    model = net.model(net.add("Softmax", NORMALISATIONS[form](net, large)))
    half = to_fp16(model)
    assert 0 < np.abs(run(half) - run(model)).max() < 2e-3
    assert (types(half)["MatMul"], types(half)["Softmax"]) == (
        TensorProto.FLOAT16,
        TensorProto.FLOAT,
    )


def test_a_mask_stays_finite_and_operators_that_need_fp32_keep_it():
    net = Net(VALUES.shape)
    mask = np.where(np.arange(16) % 2, np.finfo(np.float32).min, 0).astype(np.float32)
    x = net.add("Mul", net.add("Softmax", net.add("Add", net.input, mask)), np.float32(3))
    x = net.add("Resize", x, "", np.float32([1, 1, 2]))
    model = net.model(net.add("Relu", net.add("Cast", x, to=TensorProto.FLOAT)))
    np.testing.assert_allclose(run(to_fp16(model)), run(model), atol=5e-3)


def test_converting_twice_changes_nothing_more():
    net = Net(VALUES.shape)
    half = to_fp16(net.model(net.add("Softmax", net.add("MatMul", net.input, net.normal(16, 16)))))
    assert to_fp16(half) == half
