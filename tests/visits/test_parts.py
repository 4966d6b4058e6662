"""Finding, following and choosing, each by itself."""

import cv2
import numpy as np
import pytest

from edge.core.pictures import Region
from edge.core.records import Frame
from edge.visits.boxes import Box
from edge.visits.choose import ObjectChooser
from edge.visits.detection import Detection
from edge.visits.direction import Traffic
from edge.visits.find.causes import Cause, Patch
from edge.visits.find.scene import WARM_UP_S, Scene
from edge.visits.find.segmentation import foreground, patches
from edge.visits.finder import Search
from edge.visits.follow import Follower
from edge.visits.grid import Grid
from edge.visits.track import Track, Visit
from tests.support.scenes import texture

STEP_S = 0.1
GRID = Grid(Region(), 200, 100)
RED, BLUE = (30, 30, 220), (220, 60, 30)


def detection(left, top=40, colour=RED, side=20):
    box, mask = Box(left, top, left + side, top + side), np.ones((side, side), bool)
    return Detection(GRID, box, mask, np.full((side, side, 3), colour, np.float32))


def frame(index, picture=None):
    picture = np.zeros((100, 200, 3), np.uint8) if picture is None else picture
    return Frame(index, picture, index * STEP_S, 5 + index * STEP_S, 0)


def test_the_scene_gives_a_box_for_a_thing_and_none_for_light_or_shake():
    empty = texture(np.random.default_rng(0), 100, 200).astype(np.uint8)
    scene = Scene(empty, GRID, Search())
    assert scene.update(empty, WARM_UP_S) == []
    assert scene.update(cv2.convertScaleAbs(empty, alpha=1.3), STEP_S) == []
    assert scene.update(np.roll(empty, 3, axis=1), STEP_S) == []
    visited = empty.copy()
    visited[30:50, 60:90] = RED
    assert [each.box for each in scene.update(visited, STEP_S)] == [Box(60, 30, 90, 50)]


@pytest.mark.parametrize(("between", "things"), [(10, 1), (0, 2)])
def test_a_dim_band_joins_two_bright_parts_and_a_gap_does_not(between, things):
    difference, level = np.zeros((40, 60), np.float32), np.ones((40, 60), np.float32)
    difference[10:30, 10:44] = 100
    difference[10:30, 25:29] = between
    found = patches(foreground(difference, 20 * level, 8 * level), min_box_cells=36)
    assert len(list(found)) == things


def test_the_follower_keeps_two_things_apart_as_they_pass():
    follower, visits = Follower(), set()
    for step in range(30):
        seen = [detection(10 + 5 * step), detection(170 - 5 * step, 62, BLUE)]
        for track in follower.update(frame(step), seen, STEP_S):
            visits.add((track.visit.id, track.box.top))
    assert len(visits) == 2
    assert all(track.confirmed for track in follower.tracks)


def test_the_follower_confirms_nothing_that_is_somewhere_new_in_each_frame():
    follower = Follower()
    for step, left in enumerate([10, 150, 60, 120, 20, 170]):
        tracks = follower.update(frame(step), [detection(left, side=8)], STEP_S)
        assert not any(track.confirmed for track in tracks)


def test_the_chooser_takes_the_sharpest_frame_when_the_thing_leaves():
    sharp = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
    seen = detection(90)
    track, chooser = Track(Visit("a", 5.0), seen, seen.box, confirmed=True), ObjectChooser(2**20)

    def update(index, blur, tracks):
        return chooser.update(frame(index, cv2.blur(sharp, (blur, blur))), tracks, STEP_S)

    for index, blur in enumerate([9, 5, 1, 5, 9]):
        assert update(index, blur, [track]) == []
    [sighting] = update(5, 1, [])
    assert (sighting.id, sighting.views[0].frame.index) == (track.visit.id, 2)
    assert (sighting.began, sighting.ended) == pytest.approx((5.0, 5.4))


@pytest.mark.parametrize(
    ("right", "cause"), [((0.6, 0.6, 0.6), Cause.LIGHT), ((0.5, 0.9, 1.5), Cause.THING)]
)
def test_a_soft_patch_is_light_only_if_it_has_one_colour(right, cause):
    background = np.full((90, 120, 3), 100, np.float32)
    gains = np.ones_like(background)
    gains[20:70, 20:60], gains[20:70, 60:100] = (0.6, 0.6, 0.6), right
    image = background * cv2.GaussianBlur(gains, (0, 0), 7)
    mask, threshold = np.zeros((90, 120), bool), np.full((90, 120), 12, np.float32)
    mask[17:73, 17:103] = True
    assert Patch(mask, image, background, threshold, mask & False).cause(moving=False) is cause


@pytest.mark.parametrize("ground", [(60, 170, 70), (230, 170, 120), (40, 40, 40)])
def test_a_flake_is_weather_over_any_colour_and_a_red_speck_is_not(ground):
    background, mask = np.full((24, 24, 3), ground, np.float32), np.zeros((24, 24), bool)
    mask[10:14, 8:16] = True

    def cause(colour):
        image = np.where(mask[..., None], (background + np.float32(colour)) / 2, background)
        threshold, restless = np.full(mask.shape, 8, np.float32), np.zeros_like(mask)
        return Patch(mask, image, background, threshold, restless).cause(moving=True)

    assert cause((255, 255, 255)) is Cause.WEATHER
    assert cause(RED) is Cause.THING


def test_a_road_at_45_degrees_keeps_one_pair_of_directions_beside_another_road():
    traffic, degrees = Traffic(), [131, 133, 137, 180, -44, 136, 3]
    found = [traffic.direction(np.exp(1j * np.radians(each))) for each in degrees]
    assert found == ["down", "down", "down", "left", "up", "down", "right"]
