"""Scenes that are drawn plainly, and visitors that only their markings or timing tell apart."""

import cv2
import numpy as np
import pytest

from tests.support.scenes import SEEDS, Film, Thing

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", SEEDS)]

COLOURS = {"red": (30, 30, 220), "green": (30, 200, 30), "blue": (220, 40, 30)}
FLAT_SCENES = pytest.mark.parametrize(("level", "noise"), [(128, 0), (0, 3), (235, 2)])


def flat_film(seed, level, noise):
    film = Film(seed, fps=10, noise=noise)
    film.world[:] = level
    film.hold(1)
    return film


def solid(name, side=60):
    return Thing(name, np.full((side, side, 3), COLOURS[name], np.float32))


def patchwork(film, name):
    """All of these have much the same colours."""
    patches = film.rng.uniform(0, 255, (8, 8, 3)).astype(np.float32)
    return Thing(name, cv2.resize(patches, (60, 60), interpolation=cv2.INTER_NEAREST))


@FLAT_SCENES
@pytest.mark.parametrize("side", [60, 400], ids=["small", "filling the region"])
@pytest.mark.parametrize(("rest_s", "gap_s"), [(1, 1), (4, 1), (0.5, 0), (4, 0)])
def test_solid_things_that_pop_in(seed, level, noise, side, rest_s, gap_s):
    film = flat_film(seed, level, noise)
    for name in COLOURS:
        film.hold(rest_s, solid(name, side))
        if gap_s:
            film.hold(gap_s)
    film.hold(1)
    votes = film.votes()
    if (side, rest_s, gap_s) == (400, 4, 0):  # the same film as a camera turned four times
        assert votes.pop(None, 0) <= 1
    assert votes == dict.fromkeys(COLOURS, 1)


@pytest.mark.parametrize("rest_s", [0.5, 4])
def test_items_with_the_same_colours_and_no_gap(seed, rest_s):
    film = flat_film(seed, 235, 2)
    for name in "abc":
        film.hold(rest_s, patchwork(film, name))
    assert film.votes() == {"a": 1, "b": 1, "c": 1}


@FLAT_SCENES
def test_a_parked_thing_that_shuffles_is_no_knock_to_the_camera(seed, level, noise):
    film = flat_film(seed, level, noise)
    thing = patchwork(film, "a")
    for rest_s, across in [(4, 0.5), (1, 0.52), (1, 0.5), (4, 0.48), (1, 0.5), (1, 0.62)]:
        film.hold(rest_s, thing, (across, 0.5))
    film.hold(1)
    assert film.votes() == {"a": 1}


def test_a_thing_in_two_parts_that_stop_a_frame_apart_is_one_visit(seed):
    for first, second in [(0.3, 0.7), (0.7, 0.3)]:
        film = Film(seed, fps=30)
        film.hold(0.5)
        film.standing = {film.thing("a", 0.3): (first, 0.5)}
        film.shoot()
        film.hold(1, film.thing("b", 0.3), (second, 0.5))
        assert sum(film.votes().values()) == 1


def test_a_quick_car_does_not_take_the_event_of_a_slow_one(seed):
    film = Film(seed)
    film.hold(1)
    slow, quick = film.thing("slow", 0.25), film.thing("quick", 0.25)
    for time_s in 5 * film.steps(5):
        film.standing = {slow: (time_s / 3 - 0.1, 0.2)}
        film.shoot(quick, (1.1 - (time_s - 2.2) * 1.5, 0.8))
    assert film.votes() == {None: 1, "quick": 1}  # only the quick one is in the film's truth
    assert [frame.time_s - 1 for frame, _ in film.events] == pytest.approx([1.8, 2.6], abs=0.4)
