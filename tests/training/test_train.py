import shutil

import numpy as np
import pytest

from edge.model.folder import ModelFolder
from edge.training.folds import assign_folds, find_groups
from tests.support.models import Net, colour_photos
from tests.support.runs import BLUE, GREEN, RED, edge, read_events, refusal, write_photos


@pytest.fixture
def backbone(tmp_path):
    """It ends in a feature map, and has no classes."""
    net = Net()
    return net.save(tmp_path / "backbone.onnx", net.add("Relu", net.conv(net.input, 3, 16)))


def labels_of(model, folder, *flags):
    write_photos(folder / "new", [BLUE, RED, GREEN])
    edge(
        "run", "--model", model, "--source", folder / "new", "--output", folder / "e.jsonl", *flags
    )
    return read_events(folder / "e.jsonl")


def test_from_folders_as_people_keep_them_to_events(tmp_path, backbone):
    photos = tmp_path / "photos"
    colour_photos(photos / "warm", {"red": 14}, spread=12)
    colour_photos(photos / "cold" / "2026-05", {"blue": 7, "Green": 1}, spread=12)
    (photos / "notes.txt").write_text("stray")
    (photos / "warm" / "red" / "broken.jpg").write_text("no photo")
    said = " ".join(edge("train", photos, "-o", tmp_path / "m", "--backbone", backbone).split())
    assert "22 of 3 classes" in said
    assert "Not tested 1 class: Green" in said
    events = labels_of(tmp_path / "m", tmp_path)
    assert [event["label"] for event in events] == ["blue", "red", "Green"]
    assert all(0 <= event["novelty"] <= 1 for event in events)


def test_a_model_folder_serves_as_the_backbone(tmp_path, colours):
    photos = colour_photos(tmp_path / "photos", {"red": 6, "blue": 6}, spread=10)
    shutil.move(photos / "red", photos / "tomato")
    edge("train", photos, "-o", tmp_path / "m", "--backbone", colours)
    assert [x["label"] for x in labels_of(tmp_path / "m", tmp_path)[:2]] == ["blue", "tomato"]


def test_with_no_photos_a_bare_backbone_runs(tmp_path, backbone):
    assert "no classes yet" in edge("train", "-o", tmp_path / "m", "--backbone", backbone)
    assert ModelFolder.open(tmp_path / "m").labels == ()
    events = labels_of(tmp_path / "m", tmp_path, "--state", tmp_path / "state")
    assert {(x["label"], x["raw_label"], x["reason"]) for x in events} == {(None, None, "unknown")}


def test_one_class_is_refused_before_any_work(tmp_path):
    photos = colour_photos(tmp_path / "photos", {"red": 2})
    assert "not only 'red'" in refusal("train", photos, "-o", tmp_path / "m")


def test_a_burst_and_a_near_duplicate_stay_on_one_side():
    rng = np.random.default_rng(0)
    embeddings, truth = rng.normal(size=(40, 32)), np.arange(40) // 20
    embeddings[1] = embeddings[0] + 0.01 * rng.normal(size=32)
    times_s = 86_400.0 * np.arange(40)
    times_s[[6, 7]] = times_s[5] + np.array([1, 2])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    groups = find_groups(embeddings, truth, times_s)
    folds = assign_folds(truth, groups)
    assert len(set(groups)) == 37
    assert (folds[0], folds[5], folds[5]) == (folds[1], folds[6], folds[7])
