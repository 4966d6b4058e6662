import shutil
from contextlib import closing

import cv2
import numpy as np
import onnx
import pytest

from edge.classifier import Classifier
from edge.core.records import unit
from edge.core.samples import sample_pictures
from edge.core.sessions import open_session
from edge.decide.calibrating import assign_folds
from edge.model.folder import ModelFolder, digest_of
from edge.model.precision import own_precision
from edge.outputs.pictures import to_jpeg
from edge.runtime.split import SplitGraph
from edge.store.history.classes import rename, set_retired
from edge.store.history.namings import teach
from edge.store.training import read_training
from edge.training.fitting import Embedded, fit_head
from edge.training.occasions import find_groups
from tests.support.history import add, new_history
from tests.support.models import Net, colour_photos
from tests.support.runs import BLUE, GREEN, RED, edge, plain, read_events, refusal, write_photos


@pytest.fixture
def backbone(tmp_path):
    """It ends in a feature map, and has no classes."""
    net = Net()
    return net.save(tmp_path / "backbone.onnx", net.add("Relu", net.conv(net.input, 3, 16)))


def train(*arguments):
    return " ".join(edge("train", *arguments).split())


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
    said = train(photos, "-o", tmp_path / "m", "--backbone", backbone)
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


def test_near_duplicates_are_found_across_a_large_class():
    embeddings = unit(np.random.default_rng(0).normal(size=(1_200, 64)))
    embeddings[1_150] = embeddings[3]
    groups = find_groups(embeddings, np.zeros(1_200, int), np.full(1_200, np.nan))
    assert (groups[1_150], len(set(groups))) == (3, 1_199)


def test_classes_that_are_mirror_images_of_each_other_are_not_mirrored():
    """The first feature says which way a thing faces. Only classes 0 and 1 depend on it."""
    rng, truth = np.random.default_rng(0), np.arange(48) // 12
    centres = np.eye(32)[[1, 1, 2, 3]] + np.outer([1, -1, 0, 0], np.eye(32)[0])
    embeddings = unit(centres[truth] + 0.2 * rng.normal(size=(48, 32)))
    flipped = unit(embeddings * np.r_[-1, np.ones(31)])
    photos = Embedded(embeddings, flipped, truth, assign_folds(truth, np.arange(48)))
    fitted = fit_head(photos, 4, None)
    assert not {0, 1} & {*fitted.mirrored}
    assert fitted.head.logits(unit(centres)).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_mirror_images_are_used_where_they_help():
    """Each mirror image shows its class through noise of its own, as a second photo would."""
    rng, truth = np.random.default_rng(0), np.arange(80) // 4
    views = unit(np.eye(64)[truth] + 0.2 * rng.normal(size=(2, 80, 64)))
    photos = Embedded(*views, truth, assign_folds(truth, np.arange(80)))
    assert len(fit_head(photos, 20, None).mirrored) >= 10


def write_edge_photos(folder):
    """Wide grey photos, whose class shows only at the left edge."""
    for name, colour in {"red": RED, "blue": BLUE}.items():
        (folder / name).mkdir(parents=True)
        for shade in range(90, 96):
            picture = plain((shade,) * 3, 32, 64)
            picture[:, :12] = colour
            cv2.imwrite(str(folder / name / f"{shade}.png"), picture)
    return folder


def test_the_model_sees_the_whole_photo_unless_asked_to_crop(tmp_path, colours):
    photos = write_edge_photos(tmp_path / "photos")
    train(photos, "-o", tmp_path / "m", "--backbone", colours)
    edge("run", "--model", tmp_path / "m", "--source", photos, "--output", tmp_path / "e.jsonl")
    assert [x["label"] for x in read_events(tmp_path / "e.jsonl")] == ["blue"] * 6 + ["red"] * 6
    assert ModelFolder.open(tmp_path / "m").preprocessing.fit == "stretch"
    train("-o", tmp_path / "cropped", "--backbone", colours, "--crop", 0.8)
    framing = ModelFolder.open(tmp_path / "cropped").preprocessing
    assert (framing.fit, framing.crop) == ("crop", 0.8)


def test_a_model_is_replaced_only_by_force_and_its_lost_classes_are_named(tmp_path, backbone):
    photos = colour_photos(tmp_path / "photos", {"red": 2, "green": 2, "blue": 2})
    options = "-o", tmp_path / "m", "--backbone", backbone
    train(photos, *options)
    assert "--force" in refusal("train", *options)
    assert Classifier.open(tmp_path / "m").calibration
    assert "blue; green; red" in train(*options, "--force")
    assert not (tmp_path / "m" / "calibration.npz").exists()


def test_a_class_whose_photos_are_all_damaged_is_not_dropped_in_silence(tmp_path, backbone):
    photos = colour_photos(tmp_path / "photos", {"red": 2, "green": 1, "blue": 2})
    (photos / "green" / "000.png").write_text("no photo")
    assert "can be used: green." in train(photos, "-o", tmp_path / "m", "--backbone", backbone)


def test_fp16_is_the_same_model_and_both_take_batches(tmp_path, backbone):
    photos = colour_photos(tmp_path / "photos", {"red": 6, "blue": 6}, spread=10)
    for precision in ("fp32", "fp16"):
        train(photos, "-o", tmp_path / precision, "--backbone", backbone, "--precision", precision)
    full, half = (ModelFolder.open(tmp_path / precision) for precision in ("fp32", "fp16"))
    assert half.manifest.identity == full.manifest.identity
    assert half.precision == own_precision(onnx.load(half.graph_path)) == "fp16"
    assert all(SplitGraph(folder.graph_path).batch_session() for folder in (full, half))
    assert [x["label"] for x in labels_of(half.path, tmp_path)[:2]] == ["blue", "red"]
    again = "train", "-o", tmp_path / "again", "--backbone", half.path, "--precision", "fp32"
    assert "already FP16" in refusal(*again)


def test_the_training_photos_are_still_known_after_another_calibration(tmp_path, backbone):
    photos = colour_photos(tmp_path / "photos", {"red": 3, "blue": 3})
    others = colour_photos(tmp_path / "others", {"red": 3, "blue": 3}, seed=1)
    train(photos, "-o", tmp_path / "m", "--backbone", backbone)
    edge("calibrate", tmp_path / "m", others, "--force")
    digests = {digest_of(path.read_bytes()) for path in photos.glob("*/*")}
    assert read_training(ModelFolder.open(tmp_path / "m")).photos == digests


def test_photos_and_a_history_among_them_are_joined_by_name(tmp_path, backbone):
    photos = tmp_path / "photos"
    colour_photos(photos / "Fruit", {"red": 3, "green": 3, "blue": 3})
    with closing(new_history(photos / "till", ("Red", "green", "blue", "white"))) as history:
        for hours, (label, colour) in enumerate({"Red": RED, "black": (0, 0, 0)}.items()):
            teach(history, add(history, 0, hours, jpeg=to_jpeg(plain(colour), 90)), label)
        rename(history, "green", "lime")
        set_retired(history, "blue", True)
    said = train(photos, "-o", tmp_path / "m", "--backbone", backbone)
    assert ModelFolder.open(tmp_path / "m").labels == ("black", "lime", "red")
    assert "8 of 3 classes" in said
    assert "has retired them: blue." in said
    assert "can be used: white." in said


@pytest.fixture
def transformer(tmp_path):
    """A class token and 4 × 4 patches, of which the model gives only the class token."""
    net = Net(("batch", 3, 8, 8))
    patches = net.add("Reshape", net.conv(net.input, 3, 6, stride=2), np.array([0, 6, 16]))
    summary = net.add("ReduceMean", patches, axes=[2])
    tokens = net.add("Transpose", net.add("Concat", summary, patches, axis=2), perm=[0, 2, 1])
    net.add("LayerNormalization", tokens, np.ones(6, np.float32), out="tokens")
    first = net.add("Gather", "tokens", np.array(0), axis=1)
    return net.save(tmp_path / "transformer.onnx", first)


def test_a_transformer_that_is_trained_on_whole_photos_also_gives_its_centre(tmp_path, transformer):
    photos = colour_photos(tmp_path / "photos", {"red": 2, "blue": 2})
    train(photos, "-o", tmp_path / "m", "--backbone", transformer)
    graph = onnx.load(ModelFolder.open(tmp_path / "m").graph_path)
    graph.graph.output.append(onnx.helper.make_empty_tensor_value_info("model/tokens"))
    neutral = {"log_prior": [[0, 0]], "inverse_temperature": [[1]]}
    feed = {"frame": sample_pictures(8, 8)[-1][None]} | neutral
    [embedding], [tokens] = open_session(graph).run(["embedding", "model/tokens"], feed)
    centre = tokens[1:].reshape(4, 4, 6)[1:3, 1:3].mean(axis=(0, 1))
    assert embedding == pytest.approx(np.r_[tokens[0], centre], abs=1e-5)

    train(photos, "-o", tmp_path / "again", "--backbone", tmp_path / "m", "--precision", "fp16")
    again = SplitGraph(ModelFolder.open(tmp_path / "again").graph_path)
    assert again.shapes["embedding"] == (1, 12)
    assert again.batch_session()
