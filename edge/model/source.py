"""Loading an ONNX file, and bringing it to a form that every supported TensorRT parses."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import ModelProto, TensorProto, inliner, version_converter
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from edge.core.errors import InputError, suggest
from edge.core.records import Fit
from edge.model.endings import expose_scores, table_labels
from edge.model.graph import graphs, lowest_ir_version, refusing, replace
from edge.model.labels import checked, metadata_labels
from edge.model.picture import InputOptions
from edge.model.processor import Processor

log = logging.getLogger(__name__)

OLDEST_OPSET = 13  # the first with per-channel Q/DQ and a Softmax over one axis
NEWEST_OPSET = 17  # the last that TensorRT 8.6 parses
NEWEST_RUNNABLE_OPSET = 21  # by ONNX Runtime 1.18; up to here, the source is checked unconverted
MAX_MODEL_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the fusion
ULTRALYTICS = InputOptions(mean=(0, 0, 0), std=(1, 1, 1), bgr=False)  # as it trains them
PIXEL_RANGES = {  # each as the mean and deviation that make it from values of 0 to 1
    "nominalrange_0_255": (0.0, 1 / 255),
    "normalized_0_1": (0.0, 1.0),
    "normalized_1_1": (0.5, 0.5),
}
OTHER_FORMATS = {
    (".pt", ".pth", ".ckpt", ".bin", ".pkl", ".safetensors"): (
        "a PyTorch checkpoint. If a config.json lies beside it, export their folder. If "
        "Ultralytics made it, run `yolo export model={0} format=onnx`. "
        "Otherwise load it in the code that trained it, and call `torch.onnx.export(model.eval(), "
        "(torch.zeros(1, 3, 224, 224),), 'model.onnx', opset_version=17)` with its picture size"
    ),
    (".tflite",): (
        "a TensorFlow Lite model. Run `pip install tensorflow tf2onnx`, and then "
        "`python -m tf2onnx.convert --tflite {0} --opset 17 --output model.onnx`"
    ),
    (".h5", ".keras"): (
        "a Keras model. Run `pip install tensorflow tf2onnx`, and then "
        "`python -m tf2onnx.convert --keras {0} --opset 17 --output model.onnx`"
    ),
    (".pb",): (
        "a TensorFlow model. Run `pip install tensorflow tf2onnx`, and then `python -m "
        "tf2onnx.convert --saved-model ITS_FOLDER --opset 17 --output model.onnx`"
    ),
    (".engine", ".plan", ".trt"): "a TensorRT engine. Find the ONNX file that it was built from",
}


@dataclass(frozen=True)
class Original:
    """A user's model, with what it says of its own labels and preprocessing."""

    name: str
    model: ModelProto
    labels: tuple[str, ...]
    options: InputOptions
    is_backbone: bool = False  # it is known to have no classifier
    processor: Processor | None = None  # The preprocessing is to be matched to this.

    @property
    def embedding(self) -> str | None:
        return self.model.graph.output[0].name if self.is_backbone else None


def load(path: Path) -> Original:
    """The model in an ONNX file, with any external weights read in."""
    if path.is_dir():
        raise InputError(f"{path} is a folder with no config.json. Name the .onnx file itself.")
    if not path.is_file():
        nearest = suggest(path.name, (other.name for other in path.parent.glob("*.onnx")))
        hub = "" if path.suffix == ".onnx" else " A hub model is written OWNER/NAME."
        raise InputError(f"There is no file {path}.{nearest or hub}")
    for suffixes, advice in OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            how = advice.format(shlex.quote(str(path)))
            raise InputError(f"{path} looks like {how}. Then export that ONNX file.")
    _check_size(path, path.stat().st_size)
    with refusing(f"{path} is not a whole ONNX model"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if not model.graph.node or not model.graph.output or not opset(model):
            raise ValueError("it holds no graph to run")
        if any(isinstance(name, bytes) for name in _names(model)):  # protobuf's way with bad UTF-8
            raise ValueError("a name in it is damaged")
        _load_external_weights(model, path)
    weights = {weight.name for weight in model.graph.initializer}
    # Older exporters list every weight as an input too.
    replace(model.graph.input, (value for value in model.graph.input if value.name not in weights))
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    labels: tuple[str, ...] = metadata_labels(metadata)
    if not labels and (names := table_labels(model)):
        labels = checked(names, "The model's ZipMap")
    expose_scores(model)
    # onnx stamps its newest versions by default, which ONNX Runtime may not know yet.
    if opset(model) > NEWEST_RUNNABLE_OPSET:
        model = portable(model)
    model.ir_version = lowest_ir_version(model.opset_import)
    return Original(path.name, model, labels, _stated_options(model, metadata))


def _stated_options(model: ModelProto, metadata: dict[str, str]) -> InputOptions:
    """What ONNX's standard image metadata says, or what the exporter is known to do."""
    if metadata.get("author") == "Ultralytics":
        return ULTRALYTICS
    said = {key.casefold(): value.strip().casefold() for key, value in metadata.items()}
    bgr = {"bgr8": True, "rgb8": False}.get(said.get("image.bitmappixelformat", ""))
    fit: Fit | None = None
    if said.get("customvision.preprocess.resizemethod") == "stretch":
        fit = "stretch"
    pixel_range = said.get("image.nominalpixelrange")
    takes_bytes = any(x.type.tensor_type.elem_type == TensorProto.UINT8 for x in model.graph.input)
    if not pixel_range or takes_bytes:
        return InputOptions(bgr=bgr, fit=fit)
    if pixel_range not in PIXEL_RANGES:
        log.warning("The model's pixel range %r is not known. Give --mean and --std.", pixel_range)
        return InputOptions(bgr=bgr, fit=fit)
    mean, std = PIXEL_RANGES[pixel_range]
    return InputOptions(mean=(mean, mean, mean), std=(std, std, std), bgr=bgr, fit=fit)


def _names(model: ModelProto) -> Iterator[str]:
    for graph in graphs(model.graph):
        for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
            yield value.name
        for node in graph.node:
            yield from (node.name, node.domain, node.op_type, *node.input, *node.output)


def _load_external_weights(model: ModelProto, path: Path) -> None:
    weights = (weight for graph in graphs(model.graph) for weight in graph.initializer)
    files = {path.parent / ExternalDataInfo(w).location for w in weights if uses_external_data(w)}
    for file in sorted(files):
        if not file.is_file():
            raise InputError(f"{path} keeps its weights in {file}, which is missing.")
    _check_size(path, sum(file.stat().st_size for file in (path, *files)))
    with refusing(f"The external weights of {path} cannot be read"):
        onnx.load_external_data_for_model(model, str(path.parent))


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_MODEL_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB for a model and its weights.")


def opset(model: ModelProto) -> int:
    standard = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return max(standard, default=0)


def portable(model: ModelProto) -> ModelProto:
    """`model` with no local functions, at an opset that TensorRT 8.6 parses if it has one."""
    if model.functions:
        model = inliner.inline_local_functions(model)
    version = opset(model)
    if version < OLDEST_OPSET:
        with refusing(f"The model's opset {version} cannot be raised to {OLDEST_OPSET}"):
            return version_converter.convert_version(model, OLDEST_OPSET)
    if version > NEWEST_OPSET:
        with suppress(RuntimeError, onnx.checker.ValidationError, version_converter.ConvertError):
            lowered = version_converter.convert_version(model, NEWEST_OPSET)
            for node in lowered.graph.node:  # left by onnx before 1.24, though 17 has no such thing
                replace(node.attribute, (a for a in node.attribute if not _is_default_noop(a)))
            onnx.checker.check_model(lowered)
            return lowered
    return model


def _is_default_noop(attribute: onnx.AttributeProto) -> bool:
    return attribute.name == "noop_with_empty_axes" and not attribute.i
