"""Hub models in the format of the transformers library: classifiers and bare backbones."""

from functools import cache, partial
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from edge.core.errors import InputError
from edge.model import hub
from edge.model.graph import refusing
from edge.model.head import ONLY_CLASSIFIERS
from edge.model.labels import checked
from edge.model.picture import InputOptions
from edge.model.processor import ADVICE, output_size
from edge.model.source import Original


class _OneOutput(torch.nn.Module):
    """The logits, a backbone's pooled features, or the vector that is compared with text."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Any) -> Any:
        if hasattr(self.network, "get_image_features"):
            features = self.network.get_image_features(pixel_values=pixels)
            return getattr(features, "pooler_output", features)  # Version 5 wraps them.
        outputs = self.network(pixel_values=pixels)
        if "logits" in outputs:
            return outputs["logits"]
        # A transformer's pooler is often untrained, and its first token is what it would read.
        hidden = outputs["last_hidden_state"]
        has_class_token = any("cls_token" in name for name, _ in self.network.named_parameters())
        if has_class_token:
            return hidden[:, 0]
        return outputs["pooler_output"].flatten(1) if "pooler_output" in outputs else hidden


def load(name: str, config: dict[str, Any], size: int | None) -> Original:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    classifies = any("ForImageClassification" in x for x in config.get("architectures") or ())
    if classifies and config.get("problem_type") in ("multi_label_classification", "regression"):
        raise InputError(f"{name} was trained for {config['problem_type']}. {ONLY_CLASSIFIERS}")
    kind = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    hub.download(name, "model.safetensors")
    with refusing(f"{name} is not an image model that transformers can load"):
        network, loading = kind.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",
            output_loading_info=True,
        )
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {missing[0]}, which would be left at random")
    processor = partial(_process, cache(partial(_load_processor, name)))
    height, width = (size, size) if size else output_size(processor)
    _fix_position_embeddings(network, height, width)
    shape = (1, getattr(network.config, "num_channels", 3), height, width)
    with refusing(f"torch cannot export {name} at {width}×{height} pixels"):
        model = hub.to_onnx(_OneOutput(network.float()), shape)
    labels = network.config.id2label if classifies else {}
    names = checked([labels[index] for index in range(len(labels))], name) if labels else ()
    return Original(name, model, names, InputOptions(), not classifies, processor)


def _load_processor(name: str) -> Any:
    with refusing(f"{name} has no image processor that transformers can load", ADVICE):
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def _process(loaded: Any, picture: Image.Image) -> np.ndarray:
    """The processor is loaded at its first use, since the user's own options may replace it."""
    with refusing("The model's image processor fails", ADVICE):
        return loaded()(images=picture, return_tensors="pt")["pixel_values"][0].numpy()


def _fix_position_embeddings(network: Any, height: int, width: int) -> None:
    """A model that resizes them for each picture would carry that work into the graph."""
    embeddings = getattr(network.base_model, "embeddings", None)
    if network.config.model_type.startswith("dinov2") and embeddings is not None:
        patch = network.config.patch_size
        tokens = torch.zeros(1, 1 + height // patch * (width // patch), network.config.hidden_size)
        fixed = embeddings.interpolate_pos_encoding(tokens, height, width).detach()
        embeddings.interpolate_pos_encoding = lambda *_: fixed
