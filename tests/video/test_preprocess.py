from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.core.pictures import Region
from edge.core.records import Preprocessing
from edge.video.decoding import Decoded
from edge.video.preprocess import prepare
from tests.support.scenes import texture

INTERPOLATIONS = ["bilinear", "bicubic"]


def model(height, width, crop=1.0, interpolation="bilinear"):
    return Preprocessing(height, width, crop, (0, 0, 0), (1, 1, 1), interpolation)


def as_in_training(picture, side, crop, interpolation):
    """Resize the short side, then crop the centre, as torchvision does."""
    short = int(side / crop)
    height, width = (int(short * length / min(picture.shape[:2])) for length in picture.shape[:2])
    method = Image.Resampling[interpolation.upper()]
    resized = np.asarray(Image.fromarray(picture).resize((width, height), method))
    top, left = round((height - side) / 2), round((width - side) / 2)
    return resized[top : top + side, left : left + side]


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(
    ("height", "width", "side", "crop"),
    [(32, 32, 64, 1), (348, 464, 224, 0.95), (361, 203, 64, 0.875), (720, 1280, 224, 0.875)],
)
def test_it_matches_the_training_pipeline(height, width, side, crop, interpolation):
    rng = np.random.default_rng(0)
    picture = texture(rng, height, width, spread=60) + rng.normal(0, 10, (height, width, 3))
    picture = picture.clip(0, 255).astype(np.uint8)
    ours = prepare(picture, model(side, side, crop, interpolation))
    error = ours - as_in_training(picture, side, crop, interpolation).astype(float)
    exact = interpolation == "bicubic" and min(height, width) < 2 * side
    assert np.sqrt(np.mean(error**2)) < (0.1 if exact else 1.5)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("side", [120, 300, 1000])
def test_fine_stripes_shrink_to_grey(side, interpolation):
    stripes = np.zeros((side, side, 3), np.uint8)
    stripes[:, ::2] = 254
    inner = prepare(stripes, model(64, 64, 1, interpolation))[2:-2, 2:-2]
    assert np.abs(inner - 127.0).max() < 12


@given(
    st.tuples(*[st.integers(1, 500)] * 2),
    st.tuples(*[st.integers(1, 80)] * 2),
    st.floats(0.05, 1),
    st.sampled_from(INTERPOLATIONS),
)
def test_any_shape_gives_a_new_picture_of_the_same_colour(shape, size, crop, interpolation):
    picture = np.full((*shape, 3), (10, 120, 250), np.uint8)[:, ::-1]
    prepared = prepare(picture, model(*size, crop, interpolation))
    assert prepared.shape == (*size, 3)
    assert prepared.flags.c_contiguous
    assert not np.shares_memory(prepared, picture)
    assert (prepared == np.uint8([10, 120, 250])).all()


def decoded(picture):
    return Decoded(av.VideoFrame.from_ndarray(picture, "bgr24").reformat(format="yuv420p"))


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(
    ("height", "width", "side", "crop"),
    [(48, 64, 64, 1), (360, 640, 224, 0.875), (362, 204, 64, 0.95), (1080, 1920, 224, 0.875)],
)
def test_a_frames_planes_match_the_training_pipeline(height, width, side, crop, interpolation):
    frame = decoded(texture(np.random.default_rng(0), height, width, spread=40).astype(np.uint8))
    ours = prepare(frame.planes, model(side, side, crop, interpolation))
    error = ours - as_in_training(frame.full(), side, crop, interpolation).astype(float)
    assert np.sqrt(np.mean(error**2)) < 1.5


@given(
    st.tuples(*[st.integers(1, 300)] * 2),
    st.tuples(*[st.integers(1, 80)] * 2),
    st.tuples(*[st.floats(0, 0.49)] * 2, *[st.floats(0.5, 1)] * 2),
    st.sampled_from(["crop", "stretch", "pad"]),
)
def test_any_part_of_a_frames_planes_keeps_its_colour(shape, size, edges, fit):
    frame = decoded(np.full((*shape, 3), (30, 120, 230), np.uint8))
    prepared = prepare(frame.planes.cut(Region(*edges)), replace(model(*size, 0.9), fit=fit))
    assert prepared.shape == (*size, 3)
    np.testing.assert_allclose(
        prepared[(size[0] - 1) // 2, (size[1] - 1) // 2], (30, 120, 230), atol=4
    )
