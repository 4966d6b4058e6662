"""What every backend must do: ONNX Runtime, TensorRT over the doubles, and a real GPU."""

from contextlib import ExitStack, closing
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from edge.core.errors import InputError
from edge.core.records import Correction, Fusion
from edge.runtime import cpu, open_backend
from edge.runtime.driver import infer
from edge.runtime.engine import Context
from tests.support.gpu import gpu_double, require_real_gpu
from tests.support.models import COLOUR_GAIN
from tests.support.tensorrt_double import RELEASES

PATHS, MEMORIES = ("graph", "plain", "recorded"), ("copied", "mapped")
SETUPS = [
    "onnxruntime",
    "overlapped",
    *map("-".join, product(RELEASES, PATHS, MEMORIES)),
    *(pytest.param("-".join(x), marks=pytest.mark.gpu) for x in product(["real"], PATHS, MEMORIES)),
]
FLAT = Fusion(np.zeros(3, np.float32))
RED, GREEN, BLUE = range(3)
ROUNDING = 0.01  # TensorRT computes FP32 products as TF32


@pytest.fixture(scope="module")
def real_engines(tmp_path_factory):
    return tmp_path_factory.mktemp("engines")  # a real build is slow, so the tests share one


@pytest.fixture(params=SETUPS)
def backend(request, graph, engines, real_engines, monkeypatch):
    with ExitStack() as stack:
        if request.param in ("onnxruntime", "overlapped"):
            monkeypatch.setattr(cpu, "WORTH_A_LANE_S", -1)
            backend = open_backend(graph, engines, "onnxruntime", 2, request.param == "overlapped")
            yield stack.enter_context(closing(backend))
            return
        release, path, memory = request.param.split("-")
        if release == "real":
            engines, gpu = real_engines, require_real_gpu()
            monkeypatch.setattr(gpu, "integrated", memory == "mapped")  # any GPU can map memory
            if path == "plain":
                monkeypatch.setattr(Context, "capture", lambda *_: None)
        else:
            double = stack.enter_context(gpu_double(release, integrated=memory == "mapped"))
            double.script.capture = "declines" if path == "plain" else "works"
        backend = open_backend(graph, engines, "tensorrt", recorded=path == "recorded")
        stack.enter_context(closing(backend))
        assert ("no CUDA graph" in str(backend)) == (path == "plain")
        assert backend.batch == 8
        yield backend


def plain(red, green, blue):
    return np.full((32, 32, 3), (blue, green, red), np.uint8)


def logits_of(picture):
    return COLOUR_GAIN * picture.mean(axis=(0, 1))[::-1] / 255


def favouring(index):
    return Fusion(np.log(np.where(np.arange(3) == index, 0.98, 0.01), dtype=np.float32))


def test_scores_are_the_models_and_the_ranking_is_fused(backend):
    picture, log_prior = plain(200, 120, 40), np.float32([-3, 0, -0.5])
    scores = infer(backend, picture, Fusion(log_prior, 0.5))
    expected = softmax(0.5 * logits_of(picture) + log_prior)
    assert (scores.logits.dtype, scores.top_indices.dtype) == (np.float32, np.int32)
    assert scores.logits == pytest.approx(logits_of(picture), abs=ROUNDING)
    assert scores.top_indices.tolist() == [GREEN, BLUE, RED]
    assert scores.top_probabilities == pytest.approx(expected[scores.top_indices], abs=ROUNDING)


def test_a_new_prior_decides_the_very_next_picture(backend):
    near_tie, green, blue = plain(130, 120, 110), favouring(GREEN), favouring(BLUE)
    priors = [FLAT, green, green, blue, FLAT, FLAT, blue]
    winners = [infer(backend, near_tie, fusion).top_indices[0] for fusion in priors]
    assert winners == [RED, GREEN, GREEN, BLUE, RED, RED, BLUE]


def test_a_new_temperature_takes_effect_under_the_same_prior(backend):
    picture = plain(200, 120, 40)
    for inverse_temperature in (1.0, 0.25, 2.0):
        scores = infer(backend, picture, Fusion(FLAT.log_prior, inverse_temperature))
        expected = softmax(inverse_temperature * logits_of(picture))
        assert scores.top_probabilities == pytest.approx(expected, abs=ROUNDING)


def test_a_lesson_and_a_new_class_decide_the_very_next_picture(backend):
    weights = np.float32([[0, 0, 0], [20, 0, -20], [-20, 0, 20]])  # over the picture's mean RGB
    taught = Fusion(np.float32([0, 0, 0, -3]), 0.5, Correction(weights, np.int32([0, 2, 0, 1])))
    for picture, winner in ((plain(200, 120, 40), 3), (plain(40, 120, 200), GREEN)):
        scores = infer(backend, picture, taught)
        expected = softmax(taught.apply(logits_of(picture), logits_of(picture)))
        assert scores.embedding == pytest.approx(logits_of(picture) / COLOUR_GAIN, abs=ROUNDING)
        assert scores.top_indices[0] == winner
        assert scores.top_probabilities == pytest.approx(expected[scores.top_indices], abs=ROUNDING)
    assert infer(backend, plain(200, 120, 40), FLAT).top_indices.tolist() == [RED, GREEN, BLUE]


def test_a_ticket_is_for_its_own_picture_in_whatever_order_it_is_redeemed(backend):
    random = np.random.default_rng(0)
    sizes = [1, 8, 3, 3, 5, 1]
    batches = [[plain(*colour) for colour in random.integers(0, 256, (n, 3))] for n in sizes]
    pictures = [picture for batch in batches for picture in batch]
    tickets = [ticket for batch in batches for ticket in backend.submit(batch)]
    order = random.permutation(len(pictures))
    results = {n: tickets[n](Fusion(20 * favouring(n % 3).log_prior)) for n in order}
    # They are checked only now, so that scores which share the backend's memory would show.
    for n, scores in results.items():
        assert scores.logits == pytest.approx(logits_of(pictures[n]), abs=ROUNDING)
        assert scores.top_indices[0] == n % 3


def test_the_caller_may_reuse_a_picture_of_any_layout_once_it_is_submitted(backend):
    camera = np.asfortranarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    camera[..., 0] //= 4
    expected = logits_of(camera[::2, ::2])
    [ticket] = backend.submit([camera[::2, ::2]])
    camera[:] = 0
    assert ticket(FLAT).logits == pytest.approx(expected, abs=ROUNDING)


def test_input_of_the_wrong_shape_or_type_is_refused_and_harms_nothing(backend):
    for wrong in (plain(1, 2, 3)[:1], plain(1, 2, 3)[..., :1], plain(1, 2, 3) / 255):
        with pytest.raises(InputError, match=r"takes uint8 \(32, 32, 3\)"):
            backend.submit([plain(1, 2, 3), wrong])
    with pytest.raises(InputError, match=r"takes float32 \(3,\)"):
        infer(backend, plain(0, 0, 255), Fusion(np.zeros(1, np.float32)))
    assert infer(backend, plain(0, 0, 255), FLAT).top_indices[0] == BLUE


def test_closing_is_safe_in_mid_picture_and_twice(backend):
    scores = infer(backend, plain(0, 255, 0), FLAT)
    backend.submit([plain(255, 0, 0)])
    backend.close()
    backend.close()
    assert scores.logits.argmax() == GREEN
