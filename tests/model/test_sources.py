"""Models as people have them. Each must give the logits of the same plain network."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import InferenceSession
from scipy.special import expit, log_softmax

from edge.core.errors import InputError
from edge.model.check import fused_logits
from edge.model.folder import ModelFolder
from edge.training.export import export
from tests.support.models import Net

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PICTURE = np.random.default_rng(1).integers(0, (80, 160, 256), (8, 8, 3), np.uint8)  # BGR, reddish
RGB = PICTURE[..., ::-1] / 255
FLOAT, HALF, BYTE = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.UINT8


def plain_logits(values=(RGB - MEAN) / STD, classes=4):
    """The plain network's answer for height × width × channels `values`."""
    net = Net((1, values.shape[2], 8, 8))
    model = net.model(net.logits(channels=values.shape[2], classes=classes))
    feed = {"input": values.transpose(2, 0, 1)[None].astype(np.float32)}
    return InferenceSession(model.SerializeToString()).run(None, feed)[0][0]


@pytest.fixture
def exported(tmp_path):
    """Export a model, and return its fused graph."""

    def run(model, **options):
        onnx.save(model, tmp_path / "net.onnx")
        folder = export(tmp_path / "net.onnx", tmp_path / "m", force=True, **options).folder
        fused = onnx.load(folder.graph_path)
        onnx.checker.check_model(fused, full_check=True)
        return fused

    return run


def assert_gives(fused, expected, atol=1e-4):
    np.testing.assert_allclose(fused_logits(fused)(PICTURE), expected, atol=atol)


def operators(fused):
    return [node.op_type for node in fused.graph.node if not node.name.startswith("edge/")]


def plain(shape=(1, 3, 8, 8), **options):
    net = Net(shape)
    return net.model(net.logits(), **options)


# The input


@pytest.mark.parametrize(
    "shape",
    [("N", 3, 8, 8), (None, 3, 8, 8), (-1, 3, 8, 8), (1, 3, "H", "W"), ("N", "C", "H", "W")],
)
def test_symbolic_sizes(exported, shape):
    assert_gives(exported(plain(shape), size=8), plain_logits())


def test_a_fixed_batch_that_is_built_into_a_reshape(exported):
    net = Net((4, 3, 8, 8))
    assert_gives(exported(net.model(net.add("Reshape", net.logits(), [4, 4]))), plain_logits())


def test_channels_last(exported):
    net = Net(("N", 8, 8, 3))
    logits = net.logits(net.add("Transpose", net.input, perm=[0, 3, 1, 2]))
    assert_gives(exported(net.model(logits)), plain_logits())


@pytest.mark.parametrize("shape", [(1, 1, 8, 8), (1, 8, 8, 1)])
def test_one_channel(exported, shape):
    net = Net(shape)
    logits = net.logits(net.add("Reshape", net.input, [1, 1, 8, 8]), channels=1)
    grey = (RGB @ [0.299, 0.587, 0.114] - 0.449) / STD.mean()
    assert_gives(exported(net.model(logits)), plain_logits(grey[..., None]))


def test_caffe_preprocessing(exported):
    fused = exported(plain(), mean=(124, 117, 104), std=(1, 1, 1), bgr=True)
    assert_gives(fused, plain_logits(PICTURE - np.array([104.0, 117, 124])), atol=1e-3)


def test_mean_and_deviation_on_a_scale_to_255(exported):
    assert_gives(exported(plain(), mean=(*255 * MEAN,), std=(*255 * STD,)), plain_logits())


def test_bytes_in_leaves_no_bytes_inside_the_graph(exported):
    net = Net((1, 8, 8, 3), BYTE)
    pixels = net.add("Cast", net.add("Transpose", net.input, perm=[0, 3, 1, 2]), to=FLOAT)
    fused = exported(net.model(net.logits(net.add("Div", pixels, np.float32(255)))))
    assert_gives(fused, plain_logits(RGB))
    assert BYTE not in [a.i for node in fused.graph.node for a in node.attribute if a.name == "to"]


def test_bytes_into_a_quantised_model(exported, caplog):
    caplog.set_level("INFO")
    net = Net((1, 3, 8, 8), BYTE)
    logits = net.logits(net.add("DequantizeLinear", net.input, np.float32(1 / 255)))
    assert_gives(exported(net.model(logits)), plain_logits(RGB))
    assert "already INT8" in caplog.text


def test_what_only_the_cpu_can_run_is_pointed_out(exported, caplog):
    exported(plain())
    assert "TensorRT is unlikely" not in caplog.text
    net = Net()
    rounding = np.float32(0.02), np.uint8(128)
    x = net.add("DequantizeLinear", net.add("QuantizeLinear", net.input, *rounding), *rounding)
    exported(net.model(net.logits(x)))
    assert "uses uint8, which TensorRT is unlikely to take" in caplog.text
    net = Net()
    model = net.model(net.logits(net.add("Relu", net.input)))
    model.graph.node[0].op_type, model.graph.node[0].domain = "QuickGelu", "com.microsoft"
    model.opset_import.add(domain="com.microsoft", version=1)
    exported(model)
    assert "uses QuickGelu" in caplog.text


def test_an_ultralytics_classifier_takes_pixels_from_0_to_1(exported):
    model = plain()
    helper.set_model_props(model, {"author": "Ultralytics", "task": "classify"})
    assert_gives(exported(model), plain_logits(RGB))
    assert_gives(exported(model, mean=(*MEAN,), std=(*STD,)), plain_logits())


def test_a_half_precision_model_stays_so(exported, tmp_path):
    net = Net((1, 3, 8, 8), HALF)
    output = net.add("Softmax", net.logits())
    net.weights = [
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(w).astype(np.float16), w.name)
        for w in net.weights
    ]
    assert_gives(exported(net.model(output)), plain_logits(), atol=0.02)
    assert '"precision": "fp16"' in (tmp_path / "m" / "manifest.json").read_text()
    with pytest.raises(InputError, match="already FP16"):
        exported(net.model(output), precision="int8", photos=tmp_path)


def test_a_model_that_overflows_half_precision_is_sent_back_to_fp32(exported):
    net = Net()
    large = net.add("Mul", net.input, np.float32(60_000))
    with pytest.raises(InputError, match="Try --precision fp32"):
        exported(net.model(net.logits(net.add("Mul", large, large))), precision="fp16")


# The output

TAILS = {
    "Softmax": lambda net, x: net.add("Softmax", x),
    "LogSoftmax": lambda net, x: net.add("LogSoftmax", x),
    "Softmax, Log": lambda net, x: net.add("Log", net.add("Softmax", x)),
    "Softmax, Identity": lambda net, x: net.add("Identity", net.add("Softmax", x)),
    "Softmax, Cast": lambda net, x: net.add("Cast", net.add("Softmax", x), to=HALF),
    "Softmax twice": lambda net, x: net.add("Softmax", net.add("LogSoftmax", x)),
    "[K]": lambda net, x: net.add("Reshape", x, [-1]),
    "[1,K,1,1]": lambda net, x: net.add("Reshape", x, [1, 4, 1, 1]),
    "[1,K,1,1], Softmax, Flatten": lambda net, x: net.add(
        "Flatten", net.add("Softmax", net.add("Reshape", x, [1, 4, 1, 1]), axis=1)
    ),
}


@pytest.mark.parametrize("tail", TAILS)
def test_the_logits_are_taken_before_a_tail(exported, tail):
    net = Net()
    fused = exported(net.model(TAILS[tail](net, net.logits())))
    expected = log_softmax(plain_logits()) if tail == "Softmax twice" else plain_logits()
    assert_gives(fused, expected)
    assert "Softmax" not in operators(fused)


def test_probabilities_with_no_softmax_to_see(exported):
    net = Net()
    powers = net.add("Exp", net.logits())
    output = net.add("Div", powers, net.add("ReduceSum", powers, [1]))
    assert_gives(exported(net.model(output)), log_softmax(plain_logits()))


def test_sigmoids_that_are_out_of_sight_are_pointed_out(exported, caplog):
    exported(plain())
    assert "multi-label" not in caplog.text
    net = Net()
    heads = [net.add("Sigmoid", net.logits(classes=1)) for _ in range(3)]
    exported(net.model(net.add("Concat", *heads, axis=1)))
    assert "multi-label" in caplog.text


@pytest.mark.parametrize("sigmoid", [True, False])
def test_one_output_becomes_two_classes(exported, sigmoid):
    net = Net()
    logit = net.logits(classes=1)
    fused = exported(
        net.model(net.add("Sigmoid", logit) if sigmoid else logit), labels=["ok", "bad"]
    )
    second = expit(plain_logits(classes=1)[0])
    found = np.exp(log_softmax(fused_logits(fused)(PICTURE)))
    np.testing.assert_allclose(found, [1 - second, second], atol=1e-5)


@pytest.mark.parametrize(("tail", "classes"), [("Sigmoid", 1), ("Softmax", 4)])
@pytest.mark.parametrize("gain", [-40, 40])
def test_a_model_so_sure_that_its_probabilities_round_to_0_and_1(exported, tail, classes, gain):
    net = Net()
    fused = exported(
        net.model(net.add(tail, net.add("Mul", net.logits(classes=classes), np.float32(gain))))
    )
    logits = fused_logits(fused)(PICTURE)[-classes:]
    np.testing.assert_allclose(logits, gain * plain_logits(classes=classes), rtol=1e-4)


def test_scores_are_picked_out_from_features_repeats_and_an_argmax(exported):
    net = Net()
    logits = net.logits()
    feature_map, features = net.nodes[1].output[0], net.nodes[3].output[0]
    outputs = net.add("ArgMax", logits, axis=1), feature_map, features, net.add("Softmax", logits)
    assert_gives(exported(net.model(*outputs, logits)), plain_logits())


def test_two_heads_are_told_apart_by_name_or_by_the_labels(exported):
    net = Net()
    kind, colour = net.logits(out="kind"), net.logits(classes=6, out="colour")
    model = net.model(colour, kind)
    with pytest.raises(InputError, match=r"'colour' \[1, 6\], 'kind' \[1, 4\].*--output-name"):
        exported(model)
    assert_gives(exported(model, output_name="kind"), plain_logits())
    fused = exported(model, labels=list("abcd"))
    assert_gives(fused, plain_logits())
    assert operators(fused).count("Conv") == 1


# The file


@pytest.mark.parametrize(("opset", "becomes"), [(7, 13), (9, 13), (11, 13), (15, 15), (18, 17)])
def test_opsets(exported, opset, becomes):
    net = Net()
    fused = exported(net.model(net.add("Softmax", net.logits()), opset=opset))
    assert_gives(fused, plain_logits())
    assert fused.opset_import[0].version == becomes


def test_torchs_newer_exporter_is_brought_down_to_opset_17(exported):
    net = Net()
    x = net.add("Unsqueeze", net.logits(), [2, 3])
    x = net.add("ReduceMean", x, [-1, -2], keepdims=1, noop_with_empty_axes=0)
    fused = exported(net.model(net.add("Reshape", x, [1, 4], allowzero=1), opset=20))
    assert_gives(fused, plain_logits())
    assert fused.opset_import[0].version == 17


def test_an_operator_past_opset_17_is_kept_with_a_warning(exported, caplog):
    net = Net()
    fused = exported(net.model(net.logits(net.add("Gelu", net.input)), opset=20))
    assert fused.opset_import[0].version == 20
    assert "TensorRT 8.6" in caplog.text


def test_a_file_stamped_with_newer_versions_than_onnx_runtime_knows(exported):
    model = plain(opset=onnx.defs.onnx_opset_version())
    model.ir_version = onnx.IR_VERSION
    assert_gives(exported(model), plain_logits())


def test_weights_listed_as_inputs(exported):
    model = plain(opset=8)
    model.ir_version = 3
    weights = model.graph.initializer
    model.graph.input.extend(helper.make_tensor_value_info(w.name, FLOAT, w.dims) for w in weights)
    assert_gives(exported(model), plain_logits())


def test_names_that_are_also_ours(exported):
    net = Net(name="frame")
    x = net.add("Identity", net.logits(out="logits"), out="log_prior")
    for name in ("scores", "row", "edge/fused", "model/logits", "top_indices"):
        x = net.add("Mul", x, np.float32(1), out=name)
    net.nodes[0].name = "edge/pixels"
    fused = exported(net.model(x))
    assert_gives(fused, plain_logits())
    assert "Conv" in operators(fused)


def test_a_branch_that_reads_from_outside_itself(exported):
    net = Net()
    logits = net.logits()

    def branch(operator):
        result = helper.make_tensor_value_info(operator, FLOAT, [1, 4])
        return helper.make_graph(
            [helper.make_node(operator, [logits], [operator])], "b", [], [result]
        )

    chosen = net.add("If", np.array(True), then_branch=branch("Neg"), else_branch=branch("Abs"))
    assert_gives(exported(net.model(chosen)), -plain_logits())


def test_external_weights_are_taken_in_and_a_missing_file_is_named(tmp_path):
    path = tmp_path / "nét 1.onnx"
    onnx.save(plain(), path, save_as_external_data=True, location="w.data", size_threshold=0)
    graph_path = export(path, tmp_path / "m").folder.graph_path
    (tmp_path / "w.data").write_bytes(b"short")
    with pytest.raises(InputError, match="external weights"):
        export(path, tmp_path / "m")
    (tmp_path / "w.data").unlink()
    with pytest.raises(InputError, match=r"w\.data, which is missing"):
        export(path, tmp_path / "m")
    assert_gives(onnx.load(graph_path), plain_logits())


# Refusals


def zeros(net, *shape, out=None):
    """An output of any shape that still depends on the picture."""
    mean = net.add("ReduceMean", net.input, keepdims=0)
    return net.add("Mul", mean, np.zeros(shape, np.float32), out=out)


NOT_CLASSIFIERS = [
    ("object detector", lambda net: [zeros(net, 1, 84, 20)]),
    ("object detector", lambda net: [zeros(net, 1, 100), zeros(net, 1, 100, 4)]),
    ("object detector", lambda net: [zeros(net, 1, 9, 8, 8), zeros(net, 1, 9, 4, 4)]),
    ("object detector", lambda net: [net.logits(), zeros(net, 1, 4, out="bbox")]),
    ("NonMaxSupp", lambda n: [n.add("NonMaxSuppression", zeros(n, 1, 5, 4), zeros(n, 1, 2, 5))]),
    ("segmentation", lambda net: [net.conv(net.input, 3, 21)]),
    ("multi-label", lambda net: [net.add("Sigmoid", net.logits())]),
    ("multi-label", lambda net: [net.add("Flatten", net.add("Sigmoid", net.logits()))]),
    ("regression", lambda net: [net.logits(classes=1)]),
    ("cannot be found", lambda net: [net.add("Cast", net.logits(), to=TensorProto.INT32)]),
    ("segmentation", lambda net: [net.add("ArgMax", net.conv(net.input, 3, 21), axis=1)]),
    ("100,001 classes, over the limit", lambda net: [zeros(net, 1, 100_001)]),
    ("not finite", lambda net: [net.add("Mul", net.logits(), np.float32("nan"))]),
    ("not finite", lambda net: [net.add("Mul", net.logits(), np.float32("inf"))]),
    ("disagrees with the source", lambda net: [net.add("Softmax", net.logits(), axis=0)]),
    ("cannot run the model", lambda net: [net.add("Reshape", net.logits(), [5, 5])]),
]


@pytest.mark.parametrize(("message", "outputs"), NOT_CLASSIFIERS)
def test_other_kinds_of_model_are_refused_by_their_look(exported, tmp_path, message, outputs):
    net = Net()
    with pytest.raises(InputError, match=message):
        exported(net.model(*outputs(net)))
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 3, "H", "W"), {}, "any size. Give --size"),
        ((1, 3, 8, 8), {"size": 16}, "only 8×8"),
        ((1, 3, "H", "W"), {"size": 5000}, "from 1 to 2048"),
        ((1, 3, 5000, 5000), {}, "limit a side is 2048"),
        ((10**6, 3, 8, 8), {}, "batch of 1"),
        ((1, 4, 8, 8), {}, "one or three channels"),
        ((1, 784), {}, "batch, channels, height, width"),
        ((1, 3, 8, 8), {"crop": 87.5}, "--crop"),
        ((1, 3, 8, 8), {"crop": float("nan")}, "--crop"),
        ((1, 3, 8, 8), {"std": (0, 1, 1)}, "--std"),
        ((1, 3, 8, 8), {"mean": (float("nan"), 0, 0)}, "--mean"),
        ((1, 3, 8, 8), {"mean": (124, 117, 104)}, "different scales"),
        ((1, 3, 8, 8), {"std": (58, 57, 57)}, "different scales"),
        ((1, 3, 8, 8), {"output_name": "x"}, "no output 'x'"),
        ((1, 3, 8, 8), {"precision": "int8"}, "needs --photos"),
        ((1, 3, 8, 8), {"precision": "half"}, "fp32, fp16 or int8"),
        ((1, 3, 8, 8), {"photos": "absent"}, "no folder absent"),
    ],
)
def test_unusable_inputs_and_options(exported, shape, options, message):
    with pytest.raises(InputError, match=message):
        exported(plain(shape), **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.onnx", b"", "not a whole ONNX model"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "not a whole ONNX model"),
        ("m.onnx", plain().SerializeToString()[:-300], "not a whole ONNX model"),
        ("m.onnx", plain().SerializeToString().replace(b"Relu", b"\xf2elu"), "name in it is"),
        ("m.PTH", b"PK", "PyTorch checkpoint"),
        ("m.engine", b"ftrt", "TensorRT engine"),
    ],
    ids=["empty", "text", "cut short", "flipped bit", "torch", "engine"],
)
def test_files_that_are_no_onnx_model(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        export(tmp_path / name, tmp_path / "m")


# Other endings, and ONNX's image metadata


def test_a_model_that_gives_only_its_decision(exported):
    net = Net()
    index = net.add("ArgMax", net.add("Softmax", net.logits()), axis=1)
    assert_gives(exported(net.model(net.add("Cast", index, to=TensorProto.INT32))), plain_logits())


def test_quantised_probabilities(exported):
    net = Net()
    scores = net.add(
        "QuantizeLinear", net.add("Softmax", net.logits()), np.float32(1 / 256), np.uint8(0)
    )
    assert_gives(exported(net.model(scores)), plain_logits())


def test_a_zipmap_brings_its_labels(exported, tmp_path):
    net, names = Net(), ["a", "b", "c", "é"]
    shares = net.add("Softmax", net.logits())
    model = net.model(shares)
    table = helper.make_node(
        "ZipMap", [shares], ["loss"], domain="ai.onnx.ml", classlabels_strings=names
    )
    kind = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(FLOAT, []))
    model.graph.node.append(table)
    model.graph.output[0].CopyFrom(
        helper.make_value_info("loss", helper.make_sequence_type_proto(kind))
    )
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    assert_gives(exported(model), plain_logits())
    assert ModelFolder.open(tmp_path / "m").labels == tuple(names)


@pytest.mark.parametrize(
    ("order", "pixel_range", "values"),
    [
        ("Bgr8", "NominalRange_0_255", PICTURE * 1.0),
        ("rgb8", "Normalized_0_1", RGB),
        ("Rgb8", "Normalized_1_1", 2 * RGB - 1),
    ],
)
def test_the_standard_image_metadata_is_followed(exported, order, pixel_range, values):
    model = plain()
    keys = {"Image.BitmapPixelFormat": order, "Image.NominalPixelRange": pixel_range}
    helper.set_model_props(model, keys)
    assert_gives(exported(model), plain_logits(values), atol=1e-2)
