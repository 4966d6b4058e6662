"""What `edge train` makes of a vision transformer, through the real TensorRT-RTX builder.

Each model has its family's real layers and head size, but only one block and two heads.
"""

import onnx
import pytest
from onnx import TensorProto

from edge.core.errors import RunError
from edge.model.folder import ModelFolder
from edge.runtime import open_backend
from edge.runtime.build import build_engine
from edge.runtime.split import SplitGraph
from edge.training.export import export
from tests.support.gpu import gpu_double
from tests.support.models import COLOURS, colour_photos
from tests.support.runs import edge

transformers = pytest.importorskip("transformers")
timm = pytest.importorskip("timm")

pytestmark = pytest.mark.slow

TURING, AMPERE, ADA = (7, 5), (8, 6), (8, 9)
BLOCK = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_dinov2(folder):
    transformers.Dinov2Model(transformers.Dinov2Config(**BLOCK, patch_size=14)).save_pretrained(
        folder
    )
    sizes = {"size": {"shortest_edge": 64}, "crop_size": {"height": 56, "width": 56}}
    transformers.BitImageProcessor(**sizes).save_pretrained(folder)


def save_siglip(folder):
    config = transformers.SiglipVisionConfig(**BLOCK, intermediate_size=128, image_size=64)
    transformers.SiglipVisionModel(config).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    work = tmp_path_factory.mktemp("trained")
    photos = colour_photos(work / "photos", dict.fromkeys(COLOURS, 3))
    save_dinov2(work / "dinov2")
    save_siglip(work / "siglip")

    def train(family, precision):
        if not (path := work / f"{family}-{precision}").exists():
            edge("train", photos, "--backbone", work / family, "--precision", precision, "-o", path)
        return ModelFolder.open(path)

    return train


@pytest.mark.parametrize(
    ("family", "precision", "gpu"),
    [
        *(("dinov2", "fp16", gpu) for gpu in (TURING, AMPERE, ADA)),
        *(("dinov2", "fp32", gpu) for gpu in (AMPERE, ADA)),
        ("siglip", "fp16", TURING),
    ],
)
def test_the_real_builder_builds_both_engines(trained, family, precision, gpu):
    rtx = pytest.importorskip("tensorrt_rtx")
    graph = SplitGraph(trained(family, precision).graph_path)
    assert graph.batch_session(threads=1)
    for part in (graph.batch_scorer(), graph.fixed_ranking()):
        assert build_engine(rtx, part, compute_capability=gpu)


def test_turing_is_told_to_use_fp16(trained):
    rtx = pytest.importorskip("tensorrt_rtx")
    scorer = SplitGraph(trained("dinov2", "fp32").graph_path).scorer
    with pytest.raises(RunError, match=r"FP32 GEMM.*--precision fp16"):
        build_engine(rtx, scorer, compute_capability=TURING)


def test_normalisation_and_softmax_stay_in_fp32_even_on_a_jetsons_tensorrt(trained, tmp_path):
    folder = trained("dinov2", "fp16")
    graph = onnx.shape_inference.infer_shapes(SplitGraph(folder.graph_path).scorer).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    precise = [node for node in graph.node if node.op_type in ("LayerNormalization", "Softmax")]
    products = [node for node in graph.node if node.op_type == "MatMul"]
    assert [types[node.output[0]] for node in precise] == [TensorProto.FLOAT] * 4
    assert {types[node.output[0]] for node in products} == {TensorProto.FLOAT16}
    with gpu_double("10.3") as gpu:
        open_backend(folder.graph_path, tmp_path, "tensorrt").close()
    build = gpu.script.builds[-1]
    assert build.batches == [1, 4, 8]
    assert {node.name for node in precise} <= build.pinned
    assert build.pinned.isdisjoint(node.name for node in products)


def test_a_timm_transformer_is_traced_without_fused_attention(tmp_path, monkeypatch):
    network = timm.create_model("test_vit", num_classes=3)
    timm.models.save_for_hf(network, tmp_path / "saved", safe_serialization=True)
    fused = "torch.nn.functional.scaled_dot_product_attention"
    monkeypatch.setattr(fused, lambda *_, **__: pytest.fail("The attention is fused."))
    folder = export(tmp_path / "saved", tmp_path / "m").folder
    assert SplitGraph(folder.graph_path).batch_session(threads=1)
