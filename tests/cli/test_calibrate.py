import re

import numpy as np

from edge.training.export import export
from tests.support.models import COLOURS, Net, colour_model, colour_photos
from tests.support.runs import edge, read_events, refusal


def test_the_report_names_the_classes_with_few_photos_or_none(tmp_path):
    photos = colour_photos(tmp_path / "p", {"Red": 20, "green": 4}, spread=1)
    output = edge("calibrate", colour_model(tmp_path / "m"), photos)
    assert re.search(r"Held-out accuracy +100.0% \(95% interval 86.2% to 100.0%\)", output)
    assert re.search(r"Under 10 photos +1 class: green \(4\)\nNo photos +1 class: blue\n", output)
    assert "Warning" not in output


def test_the_report_stays_short_at_1000_classes_and_doubts_a_poor_model(tmp_path):
    net = Net()
    source = net.save(tmp_path / "net.onnx", net.logits(classes=1000))
    labels = [*COLOURS, *(f"species {n}, {'a long synonym, ' * 5}" for n in range(997))]
    export(source, tmp_path / "m", labels)
    photos = colour_photos(tmp_path / "p", dict.fromkeys(COLOURS, 12))
    output = edge("calibrate", tmp_path / "m", photos)
    assert "997 classes" in output
    assert len(output.splitlines()) < 20
    assert "Warning: The model gets few of these photos right" in output


def test_swapped_arguments(tmp_path):
    photos = colour_photos(tmp_path / "p", {"red": 1})
    assert "not a model folder" in refusal("calibrate", photos, colour_model(tmp_path / "m"))


def test_a_calibration_lets_qp_beat_the_raw_labels(tmp_path):
    model, events = colour_model(tmp_path / "m"), tmp_path / "events.jsonl"
    edge("calibrate", model, colour_photos(tmp_path / "p", dict.fromkeys(COLOURS, 60)))
    site = colour_photos(tmp_path / "site", {"green": 200}, seed=1)
    edge("run", "--model", model, "--source", site, "--method", "qp", "--output", events)
    adapted, raw = np.mean([[e["index"] == 1, e["raw_index"] == 1] for e in read_events(events)], 0)
    assert adapted > raw + 0.08
