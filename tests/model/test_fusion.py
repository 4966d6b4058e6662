"""The fused graph's arithmetic, run by ONNX Runtime, against NumPy's."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from edge.training.export import export
from tests.support.models import Net

CLASSES = 7


@pytest.fixture(scope="module", params=["fp32", "fp16"])
def folder(request, tmp_path_factory):
    place = tmp_path_factory.mktemp("fusion")
    net = Net(("batch", 3, 6, 8))
    source = net.save(place / "net.onnx", net.logits(classes=CLASSES))
    return export(source, place / "model", precision=request.param).folder


@pytest.fixture(scope="module")
def session(folder):
    return onnxruntime.InferenceSession(str(folder.graph_path))


@given(
    frame=arrays(np.uint8, (1, 6, 8, 3)),
    weights=arrays(np.float64, (1, CLASSES), elements=st.floats(1e-300, 1)),
    inverse_temperature=st.floats(0.01, 100),
)
def test_the_graph_ranks_as_numpy_does_under_any_prior(
    session, frame, weights, inverse_temperature
):
    log_prior = np.log(weights / weights.sum()).astype(np.float32)
    scale = np.full((1, 1), inverse_temperature, np.float32)
    feed = {"frame": frame, "log_prior": log_prior, "inverse_temperature": scale}
    logits, indices, probabilities = (output[0] for output in session.run(None, feed)[:3])

    fused = logits * scale[0] + log_prior[0]
    assert indices[0] == fused.argmax()
    np.testing.assert_array_equal(fused[indices], np.sort(fused)[::-1][:5])
    np.testing.assert_allclose(probabilities, softmax(fused)[indices], rtol=1e-4, atol=1e-9)

    unadapted = feed | {"log_prior": 0 * log_prior, "inverse_temperature": scale / scale}
    np.testing.assert_array_equal(session.run(["logits"], unadapted)[0][0], logits)


def test_the_graph_has_the_tensors_that_backends_expect(session):
    found = {t.name: (t.type, t.shape) for t in session.get_inputs() + session.get_outputs()}
    assert found == {
        "frame": ("tensor(uint8)", [1, 6, 8, 3]),
        "log_prior": ("tensor(float)", [1, CLASSES]),
        "inverse_temperature": ("tensor(float)", [1, 1]),
        "logits": ("tensor(float)", [1, CLASSES]),
        "top_indices": ("tensor(int32)", [1, 5]),
        "top_probabilities": ("tensor(float)", [1, 5]),
        "embedding": ("tensor(float)", [1, 8]),
    }


def test_the_graph_is_valid_and_within_what_tensorrt_8_6_parses(folder):
    model = onnx.load(folder.graph_path)
    onnx.checker.check_model(model, full_check=True)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 17)]
    assert model.ir_version <= 8
    assert [node.op_type for node in model.graph.node if "frame" in node.input] == ["Cast"]
