"""The text tower of an image-and-text model, which turns class names into a last layer."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.records import unit
from edge.model import hub
from edge.model.graph import refusing

MODEL_TYPES = ("siglip", "clip")  # as a config.json has them; SigLIP 2 at a fixed size is the first
# These models learnt from captions, and a mean over several depends less on any one wording. A
# camera's pictures are often cut out by the gate, small, or taken in infrared.
PROMPTS = (
    "a photo of a {}.",
    "a cropped photo of a {}.",
    "a low resolution photo of a {}.",
    "a black and white photo of a {}.",
)


class TextTower:
    """Its tokenizer is loaded at once, so that names are checked before any weights are fetched."""

    def __init__(self, backbone: str) -> None:
        if not (name := hub.repository(backbone)):
            raise _not_for_names(backbone)
        self.name = name
        hub.require(name, "torch", "huggingface_hub", "transformers", "sentencepiece")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with refusing(f"{name} has no readable config.json"):
            model_type = json.loads(hub.download(name, "config.json").read_bytes()).get(
                "model_type"
            )
        if model_type not in MODEL_TYPES:
            raise _not_for_names(name)
        with refusing(f"The tokenizer of {name} cannot be loaded", "Check the network."):
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False
            )
        self._max_tokens: int = config.text_config.max_position_embeddings

    def check_length(self, phrase: str) -> None:
        needed = max(map(len, self._tokenizer(_prompts(phrase), verbose=False).input_ids))
        if needed > self._max_tokens:
            raise InputError(
                f"The name or description that begins {phrase[:40]!r} is too long for {self.name}: "
                f"with its prompt it takes {needed} tokens, and the model reads "
                f"{self._max_tokens}. Shorten it."
            )

    def weights(self, classes: Sequence[Sequence[str]]) -> tuple[np.ndarray, float | None]:
        """A row for each class's phrases, whose product with a unit image embedding is a logit.

        With them comes SigLIP's bias, which makes that the logit of a match. CLIP has none.
        """
        import transformers

        with refusing(f"The text tower of {self.name} cannot be loaded"):
            network = transformers.AutoModel.from_pretrained(
                self.name, use_safetensors=True, trust_remote_code=False
            )
        network = network.float().eval().requires_grad_(False)
        means = [
            np.mean([self._embed(network, phrase) for phrase in phrases], axis=(0, 1))
            for phrases in track(classes, "Reading names")
        ]
        bias = float(network.logit_bias) if hasattr(network, "logit_bias") else None
        return float(network.logit_scale.exp()) * unit(np.array(means)), bias

    def _embed(self, network: Any, phrase: str) -> np.ndarray:
        # SigLIP reads its last position, and was trained with full padding and no attention mask.
        tokens = self._tokenizer(
            _prompts(phrase), padding="max_length", max_length=self._max_tokens, return_tensors="pt"
        )
        features = network.get_text_features(input_ids=tokens.input_ids)
        # transformers 4 returns the tensor itself.
        return unit(getattr(features, "pooler_output", features).numpy())


def _not_for_names(backbone: str) -> InputError:
    return InputError(
        f"--names needs an image-and-text model such as SigLIP or CLIP, and {backbone} is not one. "
        "Leave out --backbone."
    )


def _prompts(phrase: str) -> list[str]:
    """SigLIP's tokenizer deletes hyphens and underscores, which would run the words together."""
    words = " ".join(phrase.lower().translate(str.maketrans("-_/", "   ")).split())
    return [prompt.format(words) for prompt in PROMPTS]
