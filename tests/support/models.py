"""Generated ONNX classifiers, and a tiny exported one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from edge.training.export import export

COLOURS = ("red", "green", "blue")
COLOUR_GAIN = 6.0  # a pure colour leads by 6 in logits, and 10 grey levels are worth 0.24


class Net:
    """Builds an ONNX model a node at a time."""

    def __init__(self, shape=(1, 3, 8, 8), element_type=TensorProto.FLOAT, name="input"):
        self.input = name
        self.inputs = [helper.make_tensor_value_info(name, element_type, shape)]
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(0)

    def add(self, operator, *inputs, out=None, **attributes):
        """Add a node and return its result's name. An array among `inputs` becomes a weight."""
        names = [x if isinstance(x, str) else self.weight(x) for x in inputs]
        out = out or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def weight(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape):
        """Random weights that keep the size of their input."""
        scale = np.sqrt(1 / np.prod(shape[1:]))
        return self.random.standard_normal(shape, np.float32) * np.float32(scale)

    def conv(self, x, channels_in, channels_out, size=3, stride=1):
        weights = self.normal(channels_out, channels_in, size, size)
        bias = self.normal(1, channels_out)[0]
        shape = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self.add("Conv", x, weights, bias, **shape)

    def linear(self, x, channels, classes, out=None):
        """Average pooling and a fully connected layer."""
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        weights, bias = 4 * self.normal(classes, channels), self.normal(1, classes)[0]
        return self.add("Gemm", x, weights, bias, transB=1, out=out)

    def logits(self, x=None, channels=3, classes=4, out=None):
        """A small classifier of NCHW pictures."""
        features = self.add("Relu", self.conv(x or self.input, channels, 8))
        return self.linear(features, 8, classes, out)

    def model(self, *outputs, opset=17):
        values = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, values, self.weights)
        opsets = [helper.make_opsetid("", opset)]
        ir_version = max(4, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        return onnx.shape_inference.infer_shapes(model)

    def save(self, path, *outputs, opset=17):
        onnx.save(self.model(*outputs, opset=opset), path)
        return Path(path)


def colour_onnx(path, size=32):
    """A model whose logits are the picture's mean red, green and blue. Mean 0, deviation 1."""
    net = Net(("batch", 3, size, size))
    means = net.add("Flatten", net.add("GlobalAveragePool", net.input))
    return net.save(path, net.add("Gemm", means, COLOUR_GAIN * np.eye(3, dtype=np.float32)))


def colour_model(folder, size=32, labels=COLOURS, force=True, **options):
    """Export `colour_onnx` to `folder`, and return that path."""
    with TemporaryDirectory() as scratch:
        source = colour_onnx(Path(scratch) / "colours.onnx", size)
        export(source, folder, labels, mean=(0, 0, 0), std=(1, 1, 1), force=force, **options)
    return Path(folder)


def resnet18(path, size=64, classes=10):
    """Write a ResNet-18 with random weights and its batch norms folded, and return the path."""
    net = Net(("batch", 3, size, size))
    x = net.add("Relu", net.conv(net.input, 3, 64, size=7, stride=2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // channels
        y = net.conv(net.add("Relu", net.conv(x, channels, width, stride=stride)), width, width)
        shortcut = x if stride == 1 else net.conv(x, channels, width, size=1, stride=stride)
        x, channels = net.add("Relu", net.add("Add", y, shortcut)), width
    return net.save(path, net.linear(x, channels, classes, out="logits"))


def colour_photos(folder, counts, spread=40, seed=0):
    """Write flat photos in which a class's colour leads by 60, give or take `spread` a channel.

    `counts` maps each folder's name, a colour in any letter case, to its number of photos.
    """
    random = np.random.default_rng(seed)
    for name, count in counts.items():
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        centre = 100 + 60 * np.eye(3)[COLOURS.index(name.lower())]
        for number in range(count):
            rgb = random.normal(centre, spread) + random.normal(0, 5, (16, 16, 3))
            picture = Image.fromarray(rgb.clip(0, 255).astype(np.uint8))
            picture.save(Path(folder) / name / f"{number:03}.png")
    return Path(folder)
