"""Hub models. A folder stands in for the hub, but in the one test that needs real weights."""

import json
import sys
import tarfile

import numpy as np
import onnx
import pytest

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.samples import sample_pictures
from edge.model import hub
from edge.model.check import fused_logits
from edge.training.export import export

pytestmark = pytest.mark.slow

CONFIG = {
    "architecture": "resnet10t",
    "num_classes": 3,
    "label_names": ["wren", "robin", "jay"],
    "pretrained_cfg": {
        "input_size": [3, 32, 32],
        "crop_pct": 0.9,
        "interpolation": "bicubic",
        "mean": [0.5, 0.4, 0.3],
        "std": [0.2, 0.25, 0.3],
    },
}


@pytest.fixture
def timm():
    return pytest.importorskip("timm")


@pytest.fixture
def fake_hub(timm, tmp_path, monkeypatch):
    """A test double of the hub's download, over a folder that holds one random model."""
    from safetensors.torch import save_file

    def download(repository, file):
        return str((tmp_path / file).resolve(strict=True))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    network = timm.create_model(CONFIG["architecture"], num_classes=3).eval()
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    return network


def assert_agrees(folder, network):
    import torch

    picture = sample_pictures(folder.preprocessing.height, folder.preprocessing.width)[-2]
    values = (picture[..., ::-1] / 255 - folder.preprocessing.mean) / folder.preprocessing.std
    expected = network(torch.tensor(values).float().permute(2, 0, 1)[None])[0].detach().numpy()
    found = fused_logits(onnx.load(folder.graph_path))(picture)
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.ptp(expected))


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("timm/resnet18.a1_in1k", "timm/resnet18.a1_in1k"),
        ("hf-hub:someone/birds", "someone/birds"),
        ("microsoft/resnet-50", "microsoft/resnet-50"),
        ("models/resnet18", None),
        ("timm/resnet18.onnx", None),
        ("timm/a/b", None),
    ],
)
def test_only_a_clear_hub_name_reaches_the_network(name, repository):
    assert hub.repository(name) == repository


def test_a_mistyped_path_is_reported_as_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"no file models/resnet18\. A hub model is written OWNER"):
        export("models/resnet18", "out")
    (tmp_path / "birds.onnx").touch()
    with pytest.raises(InputError, match=r"Did you mean 'birds\.onnx'"):
        export("brids.onnx", "out")


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"\[hub\]"):
        export("timm/resnet18.a1_in1k", tmp_path / "m")


def test_a_hub_model_brings_its_labels_and_preprocessing(fake_hub, tmp_path):
    folder = export("hf-hub:someone/birds", tmp_path / "m").folder
    assert folder.labels == ("wren", "robin", "jay")
    assert [*vars(folder.preprocessing).values()] == [
        *(32, 32, 0.9, (0.5, 0.4, 0.3), (0.2, 0.25, 0.3), "bicubic", "crop")
    ]
    assert_agrees(folder, fake_hub)


def test_options_override_the_hubs_values(fake_hub, tmp_path):
    folder = export("hf-hub:someone/birds", tmp_path / "m", list("abc"), size=48, crop=1).folder
    assert (folder.labels[0], folder.preprocessing.width, folder.preprocessing.crop) == ("a", 48, 1)


def test_pickled_weights_are_never_loaded(fake_hub, tmp_path, monkeypatch):
    import torch

    pickled = tmp_path / "pytorch_model.bin"
    torch.save(fake_hub.state_dict(), pickled)
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("unpickled"))
    config = CONFIG | {"model_args": {"checkpoint_path": str(pickled)}}
    config["pretrained_cfg"] = CONFIG["pretrained_cfg"] | {"file": str(pickled)}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_agrees(export("hf-hub:someone/birds", tmp_path / "m").folder, fake_hub)

    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"model\.safetensors.*never loaded"):
        export("hf-hub:someone/birds", tmp_path / "m")


def test_a_hub_model_of_no_known_format(fake_hub, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="no architecture"):
        export("hf-hub:someone/birds", tmp_path / "m")


def test_a_timm_backbone_exports_with_no_classes(fake_hub, timm, tmp_path):
    from safetensors.torch import save_file

    network = timm.create_model(CONFIG["architecture"], num_classes=0)
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"num_classes": 0}))
    assert export("hf-hub:someone/birds", tmp_path / "m").folder.labels == ()


def test_a_transformers_classifier_brings_its_labels_and_preprocessing(
    fake_hub, tmp_path, monkeypatch
):
    transformers = pytest.importorskip("transformers")
    sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}
    config = transformers.ResNetConfig(**sizes, id2label={0: "wren", 1: "robin"})
    network = transformers.ResNetForImageClassification(config).eval()
    network.save_pretrained(tmp_path)
    stated = {"size": 32, "crop_pct": 0.8, "image_mean": [0.4] * 3, "image_std": [0.2] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    kind = transformers.AutoModelForImageClassification
    for each in (kind, transformers.AutoImageProcessor):
        load = each.from_pretrained
        monkeypatch.setattr(each, "from_pretrained", lambda _, f=load, **more: f(tmp_path, **more))
    folder = export("someone/birds", tmp_path / "m").folder
    assert (folder.labels, folder.preprocessing.crop) == (("wren", "robin"), 0.8)
    assert_agrees(folder, lambda pixels: network(pixels).logits)


def test_a_broken_torch_gives_one_message(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise RuntimeError('operator nms does not exist')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    with pytest.raises(InputError, match=r"torch, which does not load \(operator nms.*reinstall"):
        export("timm/resnet18.a1_in1k", tmp_path / "m")


@pytest.mark.parametrize("step", ["pool", "squeeze"])
def test_a_model_that_cannot_be_traced_for_any_batch_is_traced_for_one(timm, step, caplog):
    import torch

    class Network(torch.nn.Module):
        def forward(self, pixels):
            grid = pixels.reshape(pixels.shape[0], -1, 4, pixels.shape[0] * 4)  # It hides its size.
            if step == "pool":
                return torch.nn.functional.adaptive_avg_pool2d(grid, 2).flatten(1)
            return grid.mean(2)[:, :, :1].squeeze(2)

    caplog.set_level("INFO", "edge")
    model = hub.to_onnx(Network(), (1, 3, 8, 8))
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
    assert "one picture at a time" in caplog.text


def test_densenet_201_exports(timm, tmp_path):
    network = timm.create_model("densenet201", num_classes=10)
    onnx.save(hub.to_onnx(network, (1, 3, 32, 32)), tmp_path / "densenet.onnx")
    assert_agrees(export(tmp_path / "densenet.onnx", tmp_path / "m").folder, network)


def test_resnet_18_agrees_with_timm_on_shop_photos(timm, shared, tmp_path):
    import torch
    from PIL import Image

    name = "timm/resnet18.a1_in1k"
    with tarfile.open(shared / "data" / "grocery_photos.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    photos = next(tmp_path.rglob("pineapple")).parent
    scores = Classifier(export(name, tmp_path / "m").folder).score_photos(photos)

    network = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=network))
    with torch.no_grad():
        pictures = (Image.open(photos / file).convert("RGB") for file in scores.files)
        own = [network(transform(picture)[None]).argmax().item() for picture in pictures]
    agreement = np.mean(scores.logits.argmax(axis=1) == own)
    print(f"Agreement with timm: {agreement:.1%} of {len(own)} photos")
    assert len(own) == 220
    assert agreement >= 0.97
