"""An ONNX file that says nothing of its preprocessing."""

import numpy as np
import onnx
import pytest
from PIL import Image

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.model.folder import ModelFolder
from edge.model.picture import IMAGENET_MEAN, IMAGENET_STD
from edge.training.conventions import LEVELS, mend_preprocessing
from edge.training.export import export
from tests.support.models import Net
from tests.support.runs import edge

COLOURS = np.random.default_rng(0).integers(20, 236, (12, 3))
NAMES = [f"colour {letter}" for letter in "abcdefghijkl"]


def nearest_colour(path, mean, std, bgr=False):
    """A model that names the nearest of `COLOURS`, if it is given the values that it expects."""
    net, order = Net((1, 3, 8, 8)), slice(None, None, -1 if bgr else 1)
    centres = ((COLOURS / 255 - mean) / std)[:, order]
    sharpness = 20 * np.mean(std) ** 2
    means = net.add("Flatten", net.add("GlobalAveragePool", net.input))
    weights, bias = 2 * sharpness * centres, -sharpness * np.square(centres).sum(axis=1)
    return net.save(path, net.add("Gemm", means, np.float32(weights), np.float32(bias), transB=1))


def write_photos(folder, draw):
    for name, colour in zip(NAMES, COLOURS, strict=True):
        (folder / name).mkdir()
        for number in range(3):
            Image.fromarray(np.uint8(draw(colour + number))).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), lambda rgb: np.full((8, 8, 3), rgb))


def accuracy(folder, photos):
    scores = Classifier.open(folder.path).score_photos(photos, "onnxruntime", 1)
    return np.mean(scores.logits.argmax(axis=1) == scores.labels)


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize("levels", LEVELS.values(), ids=range(len(LEVELS)))
def test_labelled_photos_find_each_usual_convention(levels, bgr, photos, tmp_path):
    source = nearest_colour(tmp_path / "net.onnx", *levels, bgr)
    folder = export(source, tmp_path / "m", NAMES, photos=photos).folder
    assert (folder.preprocessing.mean, folder.preprocessing.std) == levels
    assert (folder.manifest.channels, folder.preprocessing.fit) == ("bgr" if bgr else "rgb", "crop")
    assert accuracy(folder, photos) == 1


def test_they_find_a_model_that_needs_the_whole_picture(tmp_path):
    def banded(rgb):
        """Its mean is the colour, but the middle third is far from it."""
        offset = np.minimum(rgb, 255 - rgb) * (1, -1, 1) // 2 * 2
        bands = np.array([rgb - offset / 2, rgb + offset, rgb - offset / 2])
        return np.tile(bands.repeat(16, axis=0), (16, 1, 1))

    source = nearest_colour(tmp_path / "net.onnx", IMAGENET_MEAN, IMAGENET_STD)
    options = {"mean": IMAGENET_MEAN, "bgr": False, "photos": write_photos(tmp_path, banded)}
    assert export(source, tmp_path / "m", NAMES, **options).folder.preprocessing.fit == "stretch"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_folder_is_mended_into_what_the_right_options_export(precision, photos, tmp_path, caplog):
    mean, std = LEVELS["from −1 to 1"]
    source = nearest_colour(tmp_path / "net.onnx", mean, std, bgr=True)
    guessed = export(source, tmp_path / "m", NAMES, precision=precision).folder
    assert accuracy(guessed, photos) < 0.5
    mended = mend_preprocessing(guessed, photos)
    right = export(source, tmp_path / "right", NAMES, mean=mean, std=std, bgr=True).folder
    assert ModelFolder.open(tmp_path / "m") == mended
    assert (mended.manifest.identity, accuracy(mended, photos)) == (right.manifest.identity, 1)
    assert "BGR from −1 to 1" in caplog.text
    assert mend_preprocessing(mended, photos) is mended


def test_what_the_user_stated_is_never_changed(photos, tmp_path):
    source = nearest_colour(tmp_path / "net.onnx", *LEVELS["from 0 to 1"])
    folder = export(source, tmp_path / "m", NAMES, mean=IMAGENET_MEAN, photos=photos).folder
    assert mend_preprocessing(folder, photos).preprocessing.mean == IMAGENET_MEAN


def test_the_command_says_what_the_photos_showed(photos, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(NAMES))
    source = nearest_colour(tmp_path / "net.onnx", *LEVELS["from 0 to 1"])
    options = "--labels", tmp_path / "labels.txt", "--photos", photos
    output = edge("export", source, "-o", tmp_path / "m", *options)
    assert "0 0 0  (best on the photos)" in output
    assert "100% right, of the 36 that were tried" in output


@pytest.mark.parametrize(
    ("steps", "taken"),
    [
        ([("Div", 255)], "0 to 255"),
        ([("Mul", 1 / 127.5), ("Add", -1)], "0 to 255"),
        ([("Sub", [[[104]], [[117]], [[123]]])], "0 to 255"),
        ([("Sub", [[[x]] for x in IMAGENET_MEAN]), ("Div", 0.225)], "0 to 1"),
        ([("Mul", 2), ("Sub", 1)], "0 to 1"),
        ([("Mul", 0.458), ("Add", -0.03)], None),  # torchvision's Inception undoes ImageNet's.
    ],
)
def test_a_model_that_normalises_its_own_input_refuses_the_guess(steps, taken, tmp_path):
    net = Net()
    x = net.input
    for operator, constant in steps:
        x = net.add(operator, x, np.array(constant, np.float32))
    source = net.save(tmp_path / "net.onnx", net.logits(x))
    if taken:
        with pytest.raises(InputError, match=f"ran from {taken}. Give --mean 0 0 0"):
            export(source, tmp_path / "m")
    assert export(source, tmp_path / "m", **({"std": (1, 1, 1)} if taken else {}))


def test_a_tensorflow_model_is_not_assumed_to_follow_pytorchs_custom(tmp_path):
    net = Net()
    model = onnx.load(source := net.save(tmp_path / "net.onnx", net.logits(net.input)))
    model.producer_name = "tf2onnx"
    onnx.save(model, source)
    with pytest.raises(InputError, match=r"comes from tf2onnx.*--photos DIR"):
        export(source, tmp_path / "m")
    assert export(source, tmp_path / "m", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))


def test_a_model_that_answers_only_to_raw_levels_refuses_the_guess(tmp_path):
    source = nearest_colour(tmp_path / "net.onnx", *LEVELS["from 0 to 255"])
    with pytest.raises(InputError, match="nearly the same scores"):
        export(source, tmp_path / "m")
