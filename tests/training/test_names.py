"""Models from names. A tiny SigLIP with random weights stands in for the real one."""

import io
import string

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.classifier import Classifier
from edge.core.name_scores import BARE_NAME_ALLOWANCE
from edge.core.records import unit
from edge.core.samples import sample_pictures
from edge.decide.calibrating import assign_folds
from edge.model.check import fused_logits
from edge.model.folder import ModelFolder
from edge.model.new_head import Linear, MixedHead, with_head
from edge.model.text import PROMPTS
from edge.runtime.build import build_engine
from edge.runtime.split import SplitGraph
from edge.store.training import read_training
from edge.training.fitting import Embedded, fit_head
from edge.training.names_file import read_names
from tests.support.models import colour_photos
from tests.support.runs import edge, read_events, refusal

NAMES = {"car": (), "pickup": ("pickup truck", "open-bed truck, or ute"), "16:9 sign": ()}


def names_file(folder, text):
    (folder / "names.txt").write_bytes(text.encode())
    return folder / "names.txt"


@pytest.mark.parametrize(
    "text",
    [
        "car\npickup: pickup truck; open-bed truck, or ute\n16:9 sign\n",
        "\ufeffcar \r\npickup :pickup truck;open-bed truck, or ute;\r\n\r\n16:9 sign:\t;",
        "0: car\n1: pickup: pickup truck; open-bed truck, or ute\n2: 16:9 sign\n",
        '["car", "pickup: pickup truck; open-bed truck, or ute", "16:9 sign"]',
    ],
)
def test_a_names_file_reads_like_a_labels_file(tmp_path, text):
    assert read_names(names_file(tmp_path, text)) == NAMES


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("\n \n", "holds no labels"),
        ("Roe deer\nfox\nroe-deer: a small deer\n", "has the name 'Roe deer' twice"),
        ("fox\n: a small deer\n", "starts with no name"),
        ("fox: vixen; cub\nowl; barn owl\n", "'owl; barn owl' starts with no name"),
        ("M\xe9sange\nme\u0301sange\n", "twice"),
        ("fox\n", "two classes or more"),
    ],
)
def test_a_faulty_names_file_is_refused_before_any_download(tmp_path, text, fault):
    assert fault in refusal("train", "--names", names_file(tmp_path, text), "-o", tmp_path / "m")


def test_names_need_an_image_and_text_model(tmp_path, colours):
    options = "--names", names_file(tmp_path, "fox\nowl"), "--backbone", colours
    assert "image-and-text model" in refusal("train", *options, "-o", tmp_path / "m")


def world(rng, text_noise):
    """Six classes with their names' rows, and a function that draws photos of some of them."""
    centres = unit(1.5 * unit(rng.normal(size=64)) + unit(rng.normal(size=(6, 64))))
    text = 12 * unit(centres - centres.mean(axis=0) + text_noise * rng.normal(size=(6, 64)))

    def draw(classes, each):
        truth = np.repeat(classes, each)
        return unit(centres[truth] + 0.04 * rng.normal(size=(len(truth), 64))), truth

    return text, draw


def head_for(text, embeddings, truth):
    folds = assign_folds(truth, np.arange(len(truth)))
    return fit_head(Embedded(embeddings, embeddings, truth, folds), len(text), text).head


@given(st.integers(0, 999), st.sets(st.integers(0, 5), min_size=1), st.sampled_from([1, 4]))
def test_no_class_is_the_worse_for_having_photos_or_for_having_none(seed, photographed, each):
    text, draw = world(np.random.default_rng(seed), text_noise=0.08)
    head = head_for(text, *draw(sorted(photographed), each))
    later, truth = draw(range(6), 100)
    gains = (head.logits(later).argmax(axis=1) == truth) * 1 - ((later @ text.T).argmax(1) == truth)
    assert np.bincount(truth, gains).min() >= -5


@pytest.mark.parametrize("photographed", [[2], [0, 2, 4], range(6)])
@pytest.mark.parametrize("each", [2, 6])
def test_photos_carry_a_class_whose_name_says_nothing(photographed, each):
    text, draw = world(np.random.default_rng(0), text_noise=0.02)
    text[2] = -12 * unit(draw(range(6), 50)[0].mean(axis=0))
    later, truth = draw(range(6), 100)
    assert 2 not in (later @ text.T).argmax(axis=1)
    right = head_for(text, *draw(photographed, each)).logits(later).argmax(axis=1) == truth
    assert np.bincount(truth, right).min() >= 70


@pytest.fixture
def mixed(colours, tmp_path):
    """A head for classes with and without photos, and the file of a graph that has it."""
    fused, rng = onnx.load(ModelFolder.open(colours).graph_path), np.random.default_rng(0)
    features = fused.graph.output[-1].type.tensor_type.shape.dim[1].dim_value
    layers = (Linear(rng.normal(size=(n, features)), rng.normal(size=n)) for n in (2, 5, 3))
    head = MixedHead(*layers, np.array([False, True, False, False, True]))
    onnx.save(with_head(fused, head), tmp_path / "mixed.onnx")
    return head, tmp_path / "mixed.onnx"


def test_the_graph_of_a_mixed_head_gives_its_logits_in_batches(mixed):
    head, path = mixed
    graph = SplitGraph(path)
    frames = np.stack(sample_pictures(*graph.shapes["frame"][1:3]))
    found = graph.batch_session().run({"frame": frames})
    assert found["logits"] == pytest.approx(head.logits(unit(found["embedding"])), abs=1e-4)


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    torch, transformers, sentencepiece, _ = map(
        pytest.importorskip, ("torch", "transformers", "sentencepiece", "timm")
    )
    folder, vocabulary = tmp_path_factory.mktemp("siglip"), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(string.ascii_lowercase)]),
        model_writer=vocabulary,
        model_type="char",
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(vocabulary.getvalue())
    transformers.SiglipTokenizer(str(folder / "spiece.model")).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    tower = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.SiglipConfig(
        text_config=tower | {"vocab_size": 32}, vision_config=tower | {"image_size": 32}
    )
    torch.manual_seed(0)
    network = transformers.SiglipModel(config).eval().requires_grad_(False)
    network.logit_scale.fill_(3.0)
    network.logit_bias.fill_(-2.0)
    network.save_pretrained(folder)
    return folder, network


@pytest.mark.slow
def test_a_model_from_names_scores_as_siglip_does(tmp_path, siglip):
    import torch
    import transformers

    source, network = siglip
    names = names_file(tmp_path, "Roe-Deer\nfox: vixen\n")
    said = edge("train", "--names", names, "--backbone", source, "-o", tmp_path / "m")
    assert all(x in " ".join(said.split()) for x in ("Not measured", "ms a picture", "fp16"))

    folder, picture = ModelFolder.open(tmp_path / "m"), sample_pictures(32, 32)[-1]
    texts = [x.format(words) for words in ("roe deer", "fox", "vixen") for x in PROMPTS]
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    tokens = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
    pixels = torch.tensor(picture[..., ::-1] / 127.5 - 1).float().permute(2, 0, 1)[None]
    outputs = network(input_ids=tokens, pixel_values=pixels)
    image, rows = outputs.image_embeds[0].numpy(), outputs.text_embeds.numpy()
    means = np.array([part.mean(axis=0) for part in np.split(rows, [len(PROMPTS)])])
    expected = np.exp(3) * unit(means) @ image
    assert folder.labels == ("Roe-Deer", "fox")
    assert fused_logits(onnx.load(folder.graph_path))(picture) == pytest.approx(expected, abs=0.01)
    no_match = 1 / (1 + np.exp(expected.max() - 2 + BARE_NAME_ALLOWANCE))
    assert read_training(folder).names.novelty(image) == pytest.approx(no_match, abs=0.01)


@pytest.mark.slow
def test_names_and_photos_make_one_model_in_fp16(tmp_path, siglip):
    photos = colour_photos(tmp_path / "photos", {"Red": 6, "blue": 6}, spread=5)
    options = "--names", names_file(tmp_path, "owl\nred\n"), "--backbone", siglip[0]
    said = edge("train", photos, *options, "--precision", "fp16", "-o", tmp_path / "m")
    assert "From names alone 1 class: owl" in " ".join(said.split())
    classifier = Classifier.open(tmp_path / "m")
    assert classifier.folder.labels == ("owl", "red", "blue")
    assert not classifier.calibration.bias.any()
    edge("run", "--model", tmp_path / "m", "--source", photos / "blue", "--output", tmp_path / "e")
    assert {event["label"] for event in read_events(tmp_path / "e")} == {"blue"}


@pytest.mark.slow
def test_a_name_too_long_for_the_text_model_is_refused(tmp_path, siglip):
    options = "--names", names_file(tmp_path, f"fox\nowl: {'very ' * 20}"), "--backbone", siglip[0]
    assert "the model reads 64" in refusal("train", *options, "-o", tmp_path / "m")


@pytest.mark.slow
def test_a_hub_that_cannot_be_reached_gets_one_message(tmp_path, siglip, monkeypatch):
    def unreachable(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    message = refusal("train", "--names", names_file(tmp_path, "fox\nowl"), "-o", tmp_path / "m")
    assert "Cannot fetch config.json of google/siglip" in message


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "gpu"), [("fp32", (8, 6)), ("fp16", (7, 5))])
def test_the_real_builder_builds_a_model_from_names_and_photos(tmp_path, siglip, precision, gpu):
    rtx = pytest.importorskip("tensorrt_rtx")
    photos = colour_photos(tmp_path / "photos", {"red": 1, "blue": 1})
    options = "--names", names_file(tmp_path, "owl\nred\n"), "--backbone", siglip[0]
    edge("train", photos, *options, "--precision", precision, "-o", tmp_path / "m")
    graph = SplitGraph(ModelFolder.open(tmp_path / "m").graph_path)
    assert graph.batch_session()
    assert build_engine(rtx, graph.batch_scorer(), compute_capability=gpu)
