"""Hub models in the format of the transformers library: classifiers and bare backbones."""

import json
from typing import Any

import torch
import transformers

from edge.model import hub
from edge.model.graph import refusing
from edge.model.labels import checked
from edge.model.picture import InputOptions
from edge.model.source import Original

BICUBIC = 3  # as Pillow numbers its filters


class _OneOutput(torch.nn.Module):
    """The logits or, from a backbone, the pooled features."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Any) -> Any:
        outputs = self.network(pixel_values=pixels)
        if "logits" in outputs:
            return outputs["logits"]
        # A transformer's pooler is often untrained, and its first token is what it would read.
        hidden = outputs["last_hidden_state"]
        has_class_token = any("cls_token" in name for name, _ in self.network.named_parameters())
        return hidden[:, 0] if has_class_token else outputs["pooler_output"].flatten(1)


def load(name: str, config: dict[str, Any], size: int | None) -> Original:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    classifies = any("ForImageClassification" in x for x in config.get("architectures") or ())
    kind = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    hub.download(name, "model.safetensors")
    with refusing(f"{name} is not an image model that transformers can load"):
        stated = json.loads(hub.download(name, "preprocessor_config.json").read_bytes())
        height, width, options = _preprocessing(stated, config["model_type"])
        network = kind.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, attn_implementation="eager"
        )
    labels = network.config.id2label if classifies else {}
    height, width = size or height, size or width
    _fix_position_embeddings(network, height, width)
    with refusing(f"torch cannot export {name} at {width}×{height} pixels"):
        model = hub.to_onnx(_OneOutput(network.float()), (1, 3, height, width))
    names = checked([labels[index] for index in range(len(labels))], name) if labels else ()
    return Original(name, model, names, options, is_backbone=not classifies)


def _fix_position_embeddings(network: Any, height: int, width: int) -> None:
    """A model that resizes them for each picture would carry that work into the graph."""
    embeddings = getattr(network.base_model, "embeddings", None)
    if network.config.model_type.startswith("dinov2") and embeddings is not None:
        patch = network.config.patch_size
        tokens = torch.zeros(1, 1 + height // patch * (width // patch), network.config.hidden_size)
        fixed = embeddings.interpolate_pos_encoding(tokens, height, width).detach()
        embeddings.interpolate_pos_encoding = lambda *_: fixed


def _preprocessing(stated: dict[str, Any], model_type: str) -> tuple[int, int, InputOptions]:
    """The model's height and width, and how a picture is brought to them."""
    resized, crop, fit = _sides(stated["size"]), stated.get("crop_pct"), None
    sides = resized
    if stated.get("do_center_crop") and "crop_size" in stated:
        sides = _sides(stated["crop_size"])
        crop = min(sides[0] / resized[0], 1.0)
    elif crop is None and model_type not in ("resnet", "convnext", "convnextv2", "regnet"):
        fit = "stretch"
    normalises = stated.get("do_normalize", True)
    options = InputOptions(
        crop=crop or (1.0 if fit else 224 / 256),
        mean=tuple(stated.get("image_mean", [0.5] * 3)) if normalises else (0, 0, 0),
        std=tuple(stated.get("image_std", [0.5] * 3)) if normalises else (1, 1, 1),
        interpolation="bicubic" if stated.get("resample") == BICUBIC else "bilinear",
        bgr=False,
        fit=fit or "crop",  # type: ignore[arg-type]
    )
    return *sides, options


def _sides(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    return size.get("height") or size["shortest_edge"], size.get("width") or size["shortest_edge"]
