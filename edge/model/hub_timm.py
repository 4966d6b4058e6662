"""Hub models in timm's format."""

import re
from typing import Any

import timm
from safetensors.torch import load_file

from edge.model import hub
from edge.model.graph import refusing
from edge.model.labels import checked
from edge.model.picture import InputOptions
from edge.model.source import Original

# A hub config can also name a file or an address to unpickle; nothing but these is passed on.
PREPROCESSING_KEYS = (
    *("input_size", "fixed_input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std"),
)


def load(name: str, config: dict[str, Any], size: int | None) -> Original:
    weights_path = hub.download(name, "model.safetensors")
    with refusing(f"{name} is not a model that timm {timm.__version__} can load"):
        stated = config.get("pretrained_cfg", config)
        if not timm.is_model(config.get("architecture", "")):
            raise ValueError("its config.json names no architecture of timm's")
        settings = {key: stated[key] for key in PREPROCESSING_KEYS if key in stated}
        classes = config.get("num_classes", stated.get("num_classes"))
        network = timm.create_model(
            config["architecture"],
            pretrained=True,
            exportable=True,  # TensorRT 10.7 computes fused attention wrongly (its bug 4333).
            pretrained_cfg=settings
            | {"state_dict": load_file(weights_path), "num_classes": classes},
            **_plain_arguments(config) | {"num_classes": classes},
        )
        data = timm.data.resolve_data_config(model=network)
        transform = timm.data.create_transform(**data)
        labels = _labels(config, classes, name) if classes else ()
    depth, height, width = data["input_size"]
    with refusing(f"torch cannot export {name} at {size or width}×{size or height} pixels"):
        model = hub.to_onnx(network, (1, depth, size or height, size or width))
    return Original(
        name, model, labels, InputOptions(), classes == 0, lambda x: transform(x).numpy()
    )


def _plain_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """The architecture's own arguments, less any that would make timm read other weights."""
    arguments = config.get("model_args", {}).items()
    return {
        key: value
        for key, value in arguments
        if not re.search("pretrained|checkpoint|exportable", key)
    }


def _labels(config: dict[str, Any], classes: int, name: str) -> tuple[str, ...]:
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if names := config.get("label_names"):
        descriptions = config.get("label_descriptions") or {}
        return checked([descriptions.get(label, str(label)) for label in names], name)
    if name.startswith("timm/") and (subset := infer_imagenet_subset({"num_classes": classes})):
        return tuple(map(ImageNetInfo(subset).index_to_description, range(classes)))
    return ()
