"""A timm model from the Hugging Face hub, as ONNX, with its own labels and preprocessing."""

import io
import json
import logging
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edge.core.errors import InputError
from edge.model.check import TOLERANCE
from edge.model.graph import open_session, refusing
from edge.model.labels import checked
from edge.model.picture import InputOptions
from edge.model.source import NEWEST_OPSET, Original

log = logging.getLogger(__name__)

# Only these two forms reach the network, so that a mistyped path is never sent to the hub.
HUB_NAME = re.compile(r"(?:hf[-_]hub:|(?=timm/))([\w.-]+/[\w.-]+)(?<!\.onnx)")
# A hub config can also name a file or an address to unpickle; nothing but these is passed on.
PREPROCESSING_KEYS = ("input_size", "fixed_input_size", "interpolation", "crop_pct", "mean", "std")


def repository(name: str) -> str | None:
    """The hub repository that `name` stands for, or None if it is a path."""
    match = HUB_NAME.fullmatch(name)
    return match[1] if match and not Path(name).exists() else None


def load(name: str, size: int | None) -> Original:
    log.info("Loading %s with timm.", name)
    try:
        import timm
        from safetensors.torch import load_file
    except ImportError as error:
        raise InputError(
            f"Exporting {name} needs torch and timm. In edge's source folder, run "
            "`pip install '.[hub]'`."
        ) from error
    config_path, weights_path = _download(name, "config.json"), _download(name, "model.safetensors")
    with refusing(f"{name} is not a model that timm {timm.__version__} can load"):
        config = json.loads(config_path.read_bytes())
        stated = config.get("pretrained_cfg", config)
        if not timm.is_model(config.get("architecture", "")):
            raise ValueError("its config.json names no architecture of timm's")
        settings = {key: stated[key] for key in PREPROCESSING_KEYS if key in stated}
        classes = config.get("num_classes", stated.get("num_classes"))
        if classes == 0:
            raise InputError(f"{name} is a backbone with no classifier. Train a head on it first.")
        network = timm.create_model(
            config["architecture"],
            pretrained=True,
            pretrained_cfg=settings
            | {"state_dict": load_file(weights_path), "num_classes": classes},
            **_plain_arguments(config) | {"num_classes": classes},
        )
        data = timm.data.resolve_data_config(model=network)
        labels = _labels(config, classes, name)
    if stated.get("crop_mode", "center") != "center":
        log.warning("%s was tested on uncropped pictures; edge crops the centre.", name)
    depth, height, width = data["input_size"]
    options = InputOptions(
        crop=min(data["crop_pct"], 1.0),
        mean=(*data["mean"] * 3,)[:3],  # a grey model states one value
        std=(*data["std"] * 3,)[:3],
        interpolation="bicubic" if data["interpolation"] == "bicubic" else "bilinear",
        bgr=False,
    )
    with refusing(f"torch cannot export {name} at {size or width}×{size or height} pixels"):
        model = to_onnx(network, (1, depth, size or height, size or width))
    return Original(name, model, labels, options)


def _download(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    with refusing(
        f"Cannot fetch {file} of {name} from the hub",
        "Check the name and the network. Pickled weights are never loaded.",
    ):
        return Path(hf_hub_download(name, file))


def _plain_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """The architecture's own arguments, less any that would make timm read other weights."""
    arguments = config.get("model_args", {}).items()
    return {key: value for key, value in arguments if not re.search("pretrained|checkpoint", key)}


def _labels(config: dict[str, Any], classes: int, name: str) -> tuple[str, ...]:
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if names := config.get("label_names"):
        descriptions = config.get("label_descriptions") or {}
        return checked([descriptions.get(label, str(label)) for label in names], name)
    if name.startswith("timm/") and (subset := infer_imagenet_subset({"num_classes": classes})):
        return tuple(map(ImageNetInfo(subset).index_to_description, range(classes)))
    return ()


def to_onnx(network: Any, shape: tuple[int, ...]) -> onnx.ModelProto:
    """A torch module, traced on one input and then held to its own answer on another."""
    import torch

    traced, other = torch.randn((2, *shape), generator=torch.Generator().manual_seed(0))
    file, names = io.BytesIO(), {"input_names": ["input"], "output_names": ["logits"]}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter, since the newer one starts at an opset past TensorRT 8.6's.
        torch.onnx.export(
            network.eval(), (traced,), file, opset_version=NEWEST_OPSET, dynamo=False, **names
        )
        expected = network(other).numpy()
    model = onnx.load_from_string(file.getvalue())
    (found,) = open_session(model).run(["logits"], {"input": other.numpy()})
    if not np.allclose(found, expected, atol=TOLERANCE["fp32"] * np.ptp(expected)):
        raise ValueError("its ONNX form gives other scores than torch does")
    return model
