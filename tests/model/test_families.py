"""A tiny model of each family, saved as its library saves it, must decide as that library does."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

from edge.core.errors import InputError
from edge.core.sessions import open_session
from edge.model.processor import match_processor
from edge.runtime.split import SplitGraph
from edge.training.export import export
from edge.video.preprocess import prepare
from tests.support.runs import edge

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.slow


def square(side):
    return {"height": side, "width": side}


VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
ONE_STAGE = {"hidden_sizes": [8], "depths": [1]}
# Each has its model's settings, and its processor's. The rest are the defaults.
FAMILIES = {
    "MobileViT": (
        {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [4] * 7, "num_attention_heads": 1},
        {"size": {"shortest_edge": 72}, "crop_size": square(64)},
    ),
    "EfficientNet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
        {"size": square(64), "resample": 0, "image_std": [0.47853944, 0.4732864, 0.47434163]},
    ),
    "DeiT": (VIT | {"image_size": 64}, {"size": square(73), "crop_size": square(64)}),
    "Levit": (
        {"image_size": 64, "hidden_sizes": [16] * 3, "depths": [1] * 3, "key_dim": [8] * 3},
        {"size": {"shortest_edge": 64}, "crop_size": square(64)},
    ),
    "PoolFormer": (
        ONE_STAGE | {"num_encoder_blocks": 1},
        {"crop_pct": 0.88, "size": {"shortest_edge": 64}, "crop_size": square(64)},
    ),
    "ConvNext": (ONE_STAGE | {"num_stages": 1}, {"size": {"shortest_edge": 384}}),
}


def photos():
    """Patchworks of three shapes, with a colour cast that shows a swap of red and blue.

    They leave no margin that transformers rounds down and torchvision up, by one pixel.
    """
    random = np.random.default_rng(0)
    for size in ((160, 120), (100, 150), (130, 130)):
        patches = random.integers(0, (256, 200, 120), (7, 9, 3), np.uint8)
        yield Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)


def awake(network, pixels):
    """Untrained layers may pass nothing on, so these get weights and statistics that do."""
    torch.manual_seed(0)
    for name, weight in network.named_parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
        elif name.endswith("weight"):
            torch.nn.init.ones_(weight)
    for layer in network.modules():
        if hasattr(layer, "running_mean"):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.cat([pixels, pixels.flip(2), pixels.flip(1), pixels.flip(3)]))
    for layer in network.modules():
        if hasattr(layer, "running_var"):
            layer.running_var += 0.1  # Or a deep network would magnify every rounding.
    return network.eval()


def assert_decides_alike(folder, inputs, expected):
    """The pixels are held to the processor's own, and then the logits to the network's."""
    scorer = SplitGraph(folder.graph_path).scorer
    taken = next(node for node in scorer.graph.node if node.name == "edge/centred")
    given = next(node for node in scorer.graph.node if taken.output[0] in node.input).output[0]
    scorer.graph.output.append(onnx.helper.make_empty_tensor_value_info(given))
    session = open_session(scorer, threads=1)
    frames = [prepare(np.array(x)[..., ::-1].copy(), folder.preprocessing)[None] for x in photos()]
    results = [session.run([given, "logits"], {"frame": frame}) for frame in frames]
    pixels, logits = (np.concatenate(each) for each in zip(*results, strict=True))
    assert np.abs(pixels - inputs.numpy()).mean() < 0.002 * np.ptp(inputs.numpy())
    assert logits.argmax(axis=1).tolist() == expected.argmax(axis=1).tolist()
    assert np.abs(logits - expected).mean() < 0.25 * expected.std(axis=0).mean()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_transformers_model_sees_the_pixels_of_its_own_processor(family, tmp_path):
    sizes, settings = FAMILIES[family]
    config = getattr(transformers, f"{family}Config")(**sizes, num_labels=5)
    processor = getattr(transformers, f"{family}ImageProcessor")(**settings)
    inputs = processor(images=list(photos()), return_tensors="pt")["pixel_values"]
    network = awake(getattr(transformers, f"{family}ForImageClassification")(config), inputs)
    for part in (network, processor):
        part.save_pretrained(tmp_path / "saved")
    folder = export(tmp_path / "saved", tmp_path / "m").folder
    assert (folder.manifest.source, folder.manifest.guessed) == ("saved", ())
    assert_decides_alike(folder, inputs, network(inputs).logits.detach().numpy())


def saved_timm(folder, **settings):
    network = timm.create_model("test_resnet", num_classes=5)
    network.pretrained_cfg |= {"input_size": (3, 64, 64)} | settings
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=network))
    inputs = torch.stack([*map(transform, photos())])
    timm.models.save_for_hf(awake(network, inputs), folder, safe_serialization=True)
    return inputs, network(inputs).detach().numpy()


@pytest.mark.parametrize(
    "settings",
    [
        {"crop_mode": "squash", "crop_pct": 1.0},
        {"crop_mode": "squash", "crop_pct": 0.8, "interpolation": "lanczos"},
        {"input_size": (3, 48, 80), "crop_pct": 0.9},
    ],
    ids=["squash", "squash and crop", "not square"],
)
def test_a_timm_model_sees_the_pixels_of_its_own_transform(settings, tmp_path):
    inputs, expected = saved_timm(tmp_path / "saved", **settings)
    assert_decides_alike(export(tmp_path / "saved", tmp_path / "m").folder, inputs, expected)


def test_processing_that_cannot_be_matched_is_refused_until_the_user_states_it(tmp_path):
    saved_timm(tmp_path / "saved", crop_mode="border")  # It pads with the mean colour.
    command = "export", tmp_path / "saved", "-o", tmp_path / "m"
    assert "cannot repeat" in edge(*command, status=2)
    assert not (tmp_path / "m").exists()
    edge(*command, "--size", 64, "--fit", "pad", "--mean", 0, 0, 0, "--std", 1, 1, 1)


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (lambda x: np.array(x.resize((32, 32))) ** 0.5, "cannot repeat"),
        (lambda x: np.array(x.resize((32, 32)))[:, ::-1], "cannot repeat"),
        (lambda x: np.array(x.resize((40, 40)))[:32, :32], "cannot repeat"),
        (lambda x: np.array(x.resize((32, 32)))[..., [1, 0, 2]], "cannot repeat"),
        (lambda x: 255 - np.array(x.resize((32, 32))), "does not keep"),
        (lambda x: np.array(x.reduce(8)), "no one size"),
    ],
    ids=["gamma", "mirror", "corner", "other order", "negative", "any size"],
)
def test_other_processors_are_refused(process, message):
    with pytest.raises(InputError, match=message):
        match_processor(lambda picture: np.float32(process(picture)).transpose(2, 0, 1), prepare)


def test_a_saved_classifier_needs_its_processor_and_its_head(tmp_path):
    config = transformers.ViTConfig(**VIT, image_size=32)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "alone")
    with pytest.raises(InputError, match=r"no image processor.*give --size"):
        export(tmp_path / "alone", tmp_path / "m")
    transformers.ViTModel(config).save_pretrained(tmp_path / "headless")
    stated = json.loads((path := tmp_path / "headless" / "config.json").read_text())
    path.write_text(json.dumps(stated | {"architectures": ["ViTForImageClassification"]}))
    with pytest.raises(InputError, match="lack classifier"):
        export(tmp_path / "headless", tmp_path / "m")


def test_a_multi_label_model_is_refused(tmp_path):
    config = transformers.ViTConfig(problem_type="multi_label_classification")
    config.architectures = ["ViTForImageClassification"]
    config.save_pretrained(tmp_path / "saved")
    with pytest.raises(InputError, match="trained for multi_label"):
        export(tmp_path / "saved", tmp_path / "m")
