import re

import numpy as np
import onnx
import pytest

from edge.classifier import Classifier
from edge.model.folder import ModelFolder
from edge.training.quantise import QuantisationPhotos
from edge.video.photo_sets import labelled_photos
from tests.support.gpu import gpu_double
from tests.support.models import COLOURS, Net, colour_onnx, colour_photos
from tests.support.runs import edge, refusal, tool

UNSCALED = ("--mean", 0, 0, 0, "--std", 1, 1, 1)


def test_it_says_what_it_assumed_and_what_it_was_told(tmp_path):
    (tmp_path / "labels.txt").write_text("0 red\n1 green\n2 blue\n")
    source, labels = colour_onnx(tmp_path / "c.onnx"), tmp_path / "labels.txt"
    output = edge("export", source, "-o", tmp_path / "m", "--labels", labels, "--crop", 0.9)
    assert re.search(r"Mean +0.485 0.456 0.406  \(assumed", output)
    assert re.search(r"Crop +0.9 of the centre\n", output)
    assert ModelFolder.open(tmp_path / "m").labels == COLOURS


@pytest.mark.slow
def test_the_script_is_the_same_command(tmp_path):
    source = colour_onnx(tmp_path / "c.onnx")
    tool("export_engine.py", source, "-o", tmp_path / "script", "--precision", "FP16")
    output = edge("export", source, "-o", tmp_path / "command", "--precision", "fp16")
    script, command = (ModelFolder.open(tmp_path / name) for name in ("script", "command"))
    assert script.manifest == command.manifest
    assert command.labels == ("0", "1", "2")
    assert "--labels" in output


def test_labels_come_from_the_metadata_unless_a_file_is_given(tmp_path):
    model = onnx.load(colour_onnx(tmp_path / "c.onnx"))
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(COLOURS)))})
    onnx.save(model, tmp_path / "c.onnx")
    command = "export", tmp_path / "c.onnx", "-o", tmp_path / "m"
    edge(*command)
    (tmp_path / "labels.txt").write_text("a\nb\nc\nd\ne\n")
    assert "5 labels, but the model has 3" in refusal(*command, "--labels", tmp_path / "labels.txt")
    assert ModelFolder.open(tmp_path / "m").labels == COLOURS


def test_with_a_gpu_it_builds_the_engine(tmp_path):
    with gpu_double("10.3"):
        output = edge("export", colour_onnx(tmp_path / "c.onnx"), "-o", tmp_path / "m")
    (engine,) = ModelFolder.open(tmp_path / "m").engines_path.glob("*.engine")
    assert str(engine) in output


def test_a_gpu_that_fails_the_build_need_not_stop_an_export(tmp_path):
    command = "export", colour_onnx(tmp_path / "c.onnx"), "-o", tmp_path / "m"
    with gpu_double("10.3") as gpu:
        gpu.script.refuses.add("Builder")
        assert "CUDA_VISIBLE_DEVICES=-1" in edge(*command, status=1)
    assert not (tmp_path / "m").exists()


def test_int8_reports_the_accuracy_that_its_graph_has_on_held_out_photos(tmp_path):
    net = Net((1, 3, 16, 16))
    # A faint signal on a large offset, which eight bits cannot hold.
    x = net.add("Add", net.input, np.float32(1000))
    x = net.add("Conv", x, np.eye(3, dtype=np.float32)[..., None, None])
    source = net.save(tmp_path / "c.onnx", net.add("GlobalAveragePool", x))
    photos = colour_photos(tmp_path / "p", dict.fromkeys(COLOURS, 10), spread=5)
    (tmp_path / "labels.txt").write_text("\n".join(COLOURS))
    options = "--labels", tmp_path / "labels.txt", "--precision", "int8", "--photos", photos
    output = edge("export", source, "-o", tmp_path / "m", *UNSCALED, *options)

    chosen = QuantisationPhotos.choose(photos, labelled_photos(photos, COLOURS))
    assert not set(chosen.for_ranges) & set(chosen.for_test)
    scores = Classifier.open(tmp_path / "m").score_photos(photos, "onnxruntime")
    held_out = [photos / file in chosen.for_test for file in scores.files]
    accuracy = np.mean((scores.logits.argmax(axis=1) == scores.labels)[held_out])
    assert f"accuracy {accuracy:.1%} against 100.0%" in output
    assert "Warning: INT8 costs this model accuracy" in output


def test_int8_from_photos_without_labels_reports_agreement(tmp_path):
    photos = colour_photos(tmp_path / "p", {"red": 12, "blue": 3}, spread=5)
    command = "export", colour_onnx(tmp_path / "c.onnx"), "-o", tmp_path / "m", *UNSCALED
    output = edge(*command, "--precision", "int8", "--photos", photos / "red")
    assert "decides as FP32 does on 100.0% of 6 held-out photos" in output
    assert "against" not in output
    assert "has 3" in refusal(*command, "--precision", "int8", "--photos", photos / "blue")
