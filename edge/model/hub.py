"""A model in the Hugging Face hub's format, as ONNX, with its own labels and processor."""

import io
import json
import logging
import re
import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edge.core.errors import InputError
from edge.core.sessions import open_session
from edge.model.check import TOLERANCE
from edge.model.graph import operators, refusing
from edge.model.source import NEWEST_OPSET, OTHER_FORMATS, Original

log = logging.getLogger(__name__)

HUB_NAME = re.compile(r"(hf[-_]hub:)?(\w[\w.-]*/\w[\w.-]*)")
USUAL_FOLDERS = ("checkpoints", "data", "engines", "model", "models", "output", "runs", "weights")
FILE_SUFFIXES = (".onnx", *(suffix for suffixes in OTHER_FORMATS for suffix in suffixes))


def repository(name: str) -> str | None:
    """The hub repository or saved folder that `name` stands for, or None if it is another path.

    A mistyped path is not sent to the hub: it starts as a folder does, or ends as a file does.
    """
    if Path(name, "config.json").is_file():
        return name
    match = HUB_NAME.fullmatch(name)
    if not match or name.lower().endswith(FILE_SUFFIXES) or Path(name).exists():
        return None
    is_marked = match[1] or name.startswith("timm/")
    is_local = Path(name).parent.exists() or name.split("/")[0].lower() in USUAL_FOLDERS
    return match[2] if is_marked or not is_local else None


def load(name: str, size: int | None) -> Original:
    log.info("Loading %s%s.", name, "" if Path(name).is_dir() else " from the hub")
    require(name, "torch", "timm", "huggingface_hub")
    with refusing(f"{name} has no readable config.json"):
        config = dict(json.loads(download(name, "config.json").read_bytes()))
    library = "transformers" if "model_type" in config and "architecture" not in config else "timm"
    require(name, library)
    original = import_module(f"edge.model.hub_{library}").load(name, config, size)
    return replace(original, name=Path(name).resolve().name) if Path(name).is_dir() else original


def require(name: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except Exception as error:  # a torch and a torchvision that do not match raise anything
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == module
            cause = "is not installed" if is_absent else f"does not load ({str(error)[:200]})"
            raise InputError(
                f"{name} needs {module}, which {cause}. In edge's source folder, run "
                f"`pip install {'' if is_absent else '--force-reinstall '}'.[hub]'`."
            ) from error


def download(name: str, file: str) -> Path:
    if Path(name).is_dir():
        if not Path(name, file).is_file():
            raise InputError(f"{name} has no {file}. Pickled weights are never loaded.")
        return Path(name, file)

    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import logging as hub_logging

    hub_logging.set_verbosity_error()  # It would log each retry ahead of our one message.
    with refusing(
        f"Cannot fetch {file} of {name} from the hub",
        "Check the name and the network. Pickled weights are never loaded.",
    ):
        return Path(hf_hub_download(name, file))


def to_onnx(network: Any, shape: tuple[int, ...]) -> onnx.ModelProto:
    """A torch module for any batch size or, where that cannot be traced, for a batch of 1."""
    try:
        model = _trace(network, shape, {"input": {0: "batch"}, "logits": {0: "batch"}})
        if "If" in operators(model):  # torch adds them for unknown sizes, and TensorRT takes few.
            raise ValueError("its graph would have branches")
    except Exception as error:  # torch's errors share no narrower base.
        log.info("The model will take one picture at a time. (%.200s)", str(error))
        return _trace(network, shape, None)
    return model


def _trace(network: Any, shape: tuple[int, ...], open_axes: Any) -> onnx.ModelProto:
    """It is traced on one input, and then held to its own answer on another."""
    import torch

    traced, other = torch.randn((2, *shape), generator=torch.Generator().manual_seed(0))
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (traced,),
            file,
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes=open_axes,
            opset_version=NEWEST_OPSET,
            dynamo=False,  # The newer exporter starts at an opset past TensorRT 8.6's.
        )
        expected = network(other).numpy()
    model = onnx.load_from_string(file.getvalue())
    (found,) = open_session(model).run(["logits"], {"input": other.numpy()})
    if not np.allclose(found, expected, atol=TOLERANCE["fp32"] * np.ptp(expected)):
        raise ValueError("its ONNX form gives other scores than torch does")
    return model
