"""`--gate objects` on scripted scenes."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

from edge.core.pictures import Region
from tests.support.scenes import SEEDS, Film, Thing, texture
from tests.support.weather import WEATHER

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", SEEDS)]

RED, YELLOW, BLUE = (30, 30, 220), (30, 200, 220), (220, 60, 30)


def begin(seed, **settings):
    film = Film(seed, 320, 240, **{"objects": True} | settings)
    film.hold(max(1, 3 / film.fps))
    return film


def play(film, seconds, paths):
    """Move each thing along its path: from a share of the time to a place."""
    for share in film.steps(seconds):
        film.standing = {thing: path(share) for thing, path in paths.items()}
        film.shoot()
    film.standing = {}


def across(y, backwards=False):
    return lambda share: (-0.2 + 1.4 * (1 - share if backwards else share), y)


def test_twenty_at_once(seed):
    film = begin(seed)
    things = [film.thing(str(n), 0.12) for n in range(20)]
    places = [(0.1 + 0.2 * (n % 5), 0.14 + 0.24 * (n // 5)) for n in range(20)]
    paths = {
        thing: lambda share, x=x, y=y: (x - 1 + min(2 * share, 1), y)
        for thing, (x, y) in zip(things, places, strict=True)
    }
    play(film, 5, paths)
    assert film.objects() == {thing.name: 1 for thing in things}


@pytest.mark.parametrize("apart", [0, 0.1])
@pytest.mark.parametrize("seconds", [2, 10])
def test_things_that_cross_stay_themselves(seed, apart, seconds):
    film = begin(seed)
    red, blue = film.thing("red", 0.25, RED), film.thing("blue", 0.2, BLUE)
    play(film, seconds, {red: across(0.5), blue: across(0.5 + apart, backwards=True)})
    film.hold(1)
    assert film.objects() == {"red": 1, "blue": 1}
    assert all(len({film.owner(view) for view in each.views}) == 1 for each in film.sightings)


def test_one_overtakes_another(seed):
    film = begin(seed)
    slow, quick = film.thing("slow", 0.25, RED), film.thing("quick", 0.25, YELLOW)
    play(film, 7, {slow: across(0.5), quick: lambda share: across(0.55)(3 * share - 1)})
    assert film.objects() == {"slow": 1, "quick": 1}


@pytest.mark.parametrize("post_px", [8, 30, 80])
@pytest.mark.parametrize("seconds", [2, 7])
def test_a_thing_that_passes_behind_a_post(seed, post_px, seconds):
    film = Film(seed, 320, 240, objects=True)
    post = np.s_[:, 160 - post_px // 2 : 160 + post_px // 2]
    film.world[post] = texture(film.rng, 240, 320, level=60)[post]

    def hide(picture):
        picture[post] = film.world[post]
        return picture

    film.overlay = hide
    film.hold(1)
    play(film, seconds, {film.thing("a", 0.25): across(0.5)})
    film.hold(3)
    assert film.objects() == {"a": 1}


def test_others_pass_in_front_of_a_parked_thing(seed):
    film = begin(seed)
    parked = film.thing("parked", 0.35, RED)
    film.enter(parked)
    film.hold(5, parked)
    for name, colour in [("a", YELLOW), ("b", BLUE)]:
        play(film, 2, {parked: lambda _: (0.5, 0.5), film.thing(name, 0.2, colour): across(0.55)})
    film.hold(1, parked)
    film.leave(parked)
    film.hold(3)
    assert film.objects() == {"parked": 1, "a": 1, "b": 1}


def test_a_second_bird_lands_against_the_first(seed):
    film = begin(seed)
    first, second = film.thing("first", 0.2, RED), film.thing("second", 0.2, YELLOW)
    film.enter(first)
    film.hold(1, first)
    path = {second: lambda share: (0.63, min(-0.1 + 3 * share, 0.5, 3 - 3.1 * share))}
    play(film, 6, path | {first: lambda _: (0.5, 0.5)})
    film.leave(first)
    film.hold(3)
    assert film.objects() == {"first": 1, "second": 1}


def test_a_like_thing_in_the_place_of_one_that_was_snatched_away(seed):
    film = begin(seed)
    for _ in range(2):
        film.hold(1, film.thing("a", 0.3, RED))
        film.hold(1)
    assert film.objects() == {"a": 2}


def test_the_box_the_crop_and_the_times(seed):
    film = begin(seed, region=Region(0.2, 0.2, 1, 1))
    film.hold(2, film.thing("a", 0.3), (0.6, 0.7))
    [sighting] = film.sightings
    view = sighting.views[0]
    assert astuple(view.box) == pytest.approx(film.boxes[-1]["a"], abs=0.015)
    height, width = view.pixels().shape
    assert height == pytest.approx(width, abs=2)
    assert 1.05 * 72 < width < 1.3 * 72
    assert sighting.began == pytest.approx(1)
    assert sighting.began < view.frame.timestamp <= sighting.ended
    assert film.gate.boxes.keys() == {sighting.id}


@pytest.mark.parametrize(
    ("settings", "seen"),
    [
        ({}, {"small", "large"}),
        ({"min_area": 0.02}, {"large"}),
        ({"max_area": 0.02}, {"small"}),
        ({"min_area": 0.0003}, {"tiny", "small", "large"}),
        ({"ignore": [[(0, 0.4), (1, 0.5), (1, 1), (0, 1)]]}, {"small"}),
        ({"ignore": [[(0, 0), (1, 0), (1, 1), (0, 1)]]}, set()),
    ],
)
def test_sizes_and_areas_to_ignore(seed, settings, seen):
    film = begin(seed, **settings)
    sizes = {"tiny": (0.035, 0.1), "small": (0.1, 0.3), "large": (0.35, 0.75)}
    play(film, 4, {film.thing(name, size): across(y) for name, (size, y) in sizes.items()})
    film.hold(1)
    assert film.objects() == dict.fromkeys(seen, 1)


@pytest.mark.parametrize("objects", [False, True], ids=["on", "objects"])
@pytest.mark.parametrize("weather", WEATHER)
def test_weather_is_no_visit_and_hides_none(seed, weather, objects):
    film = Film(seed, 480, 270, objects=objects)
    film.overlay = WEATHER[weather](film)
    film.hold(10)
    assert film.sightings == []
    film.visit(film.thing("a", 0.3), y=0.6)
    film.hold(2.5)
    assert film.objects() == {"a": 1}


@pytest.mark.parametrize("objects", [False, True], ids=["on", "objects"])
@pytest.mark.parametrize("step_s", [1, 5, 600])
def test_a_time_lapse(seed, step_s, objects):
    film = Film(seed, 320, 240, fps=1 / step_s, objects=objects)
    film.light = lambda time_s: 1 + 0.2 * np.sin(time_s / step_s)
    red, yellow, blue = (
        film.thing(*x) for x in [("r", 0.3, RED), ("y", 0.3, YELLOW), ("b", 0.2, BLUE)]
    )
    for thing in [
        None,
        None,
        red,
        None,
        None,
        None,
        yellow,
        yellow,
        yellow,
        yellow,
        None,
        blue,
        red,
        None,
    ]:
        film.shoot(thing)
    assert film.objects() == {"r": 2, "y": 1, "b": 1}


def test_a_hard_shadow_that_stays_is_no_thing(seed):
    film = begin(seed)
    shade = cv2.circle(np.ones((240, 320, 3), np.float32), (160, 120), 50, (0.6,) * 3, -1)
    film.light = lambda time_s: shade
    film.hold(4)
    assert film.objects() == {}


@pytest.mark.parametrize(
    ("path", "direction"),
    [
        (across(0.5), "right"),
        (across(0.5, backwards=True), "left"),
        (lambda share: (0.4 + 0.3 * share, -0.2 + 1.4 * share), "down"),
        (lambda share: (0.5, 1.2 - 0.6 * np.sin(np.pi * share)), "up"),
        (lambda share: (0.5 + 0.01 * (share > 0.1), 0.5), None),
    ],
    ids=["right", "left", "slanting", "there and back", "fidgeting"],
)
def test_the_direction(seed, path, direction):
    film = begin(seed)
    play(film, 1.5, {film.thing("a", 0.25): path})
    assert film.objects() == {"a": 1}
    assert film.sightings[0].direction == direction


def test_a_thing_that_grows_as_it_leaves_is_shown_whole(seed):
    film = begin(seed)
    pixels = film.thing("", 0.6).pixels
    for share in film.steps(2):
        side = round(15 * 12**share)
        film.shoot(Thing("a", cv2.resize(pixels, (side, side))), (0.5, 0.1 * 13**share))
    assert film.objects() == {"a": 1}
    assert film.sightings[0].direction == "down"
    assert all(view.box.bottom < 1 for view in film.sightings[0].views)


def test_a_soft_shadow_neither_joins_two_things_nor_widens_their_boxes(seed):
    film = begin(seed)
    things = {film.thing("a", 0.2, RED): 0.3, film.thing("b", 0.2, BLUE): 0.6}
    ground, (down, right) = film.world, np.indices((240, 320), np.float32)
    for share in film.steps(1.5):
        y = 1.4 * share - 0.2
        shade = 1 - 0.4 * np.exp(-(((down - 240 * y) / 25) ** 2) - ((right - 144) / 70) ** 2)
        film.world = ground * shade[..., None]
        film.standing = {thing: (x, y) for thing, x in things.items()}
        film.shoot()
    assert film.objects() == {"a": 1, "b": 1}
    assert all(x.views[0].box.right - x.views[0].box.left < 0.2 for x in film.sightings)


def test_what_passes_in_the_first_frame_leaves_no_ghost(seed):
    film = Film(seed, 320, 240, objects=True)
    film.world[90:150, :70] = texture(film.rng, 60, 70, level=200, spread=90)
    film.move(Thing("van", texture(film.rng, 100, 100, 110, 10)), 0.15, -0.2, 0.3)
    film.hold(2)
    assert film.objects() == {}


def test_like_things_that_come_as_one_and_draw_apart_after_its_event(seed):
    film = begin(seed)
    first, second = (film.thing(name, 0.2, RED) for name in ("first", "second"))
    play(film, 1.5, {first: lambda _: (0.3, 0.5), second: lambda _: (0.17, 0.5)})
    assert len(film.sightings) == 1
    paths = {first: lambda x: (0.3 + 0.6 * x, 0.5), second: lambda x: (0.17 + 0.45 * x, 0.5)}
    play(film, 2.4, paths)
    assert sum(film.objects().values()) == 2
