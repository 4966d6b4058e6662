"""Scripted scenes, each filmed with three backgrounds. GATE_SEEDS sets another number."""

import math

import cv2
import numpy as np
import pytest

from edge.core.pictures import Region
from tests.support.scenes import SEEDS, Film, Thing, make_gate, texture

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", SEEDS)]


@pytest.fixture
def film(seed):
    film = Film(seed)
    film.hold(1)
    return film


def two_more_visits(film):
    for name in "yz":
        film.visit(film.thing(name))
        film.hold(0.6)
    return film.votes()


@pytest.mark.parametrize(
    ("width", "height", "fps"), [(160, 120, 5), (160, 120, 60), (640, 360, 10), (90, 160, 25)]
)
def test_one_event_a_visit_at_any_size_and_rate(seed, width, height, fps):
    film = Film(seed, width, height, fps)
    film.hold(0.5)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_the_event_comes_soon_after_it_settles_and_shows_it_at_rest(film):
    thing = film.thing("a")
    film.enter(thing)
    arrived_s = film.time_s - 1 / film.fps
    film.hold(8, thing)
    [(frame, chosen_s)] = film.events
    assert arrived_s - 0.01 <= frame.time_s <= chosen_s <= arrived_s + 0.6


def test_it_waits_for_the_focus(film):
    thing = film.thing("a")
    film.enter(thing)
    for blur in (7, 7, 7, 5, 5, 3, 3):
        film.shoot(thing, blur=blur)
    blurred = range(len(film.truth) - 7, len(film.truth))
    film.hold(1, thing)
    [(frame, _)] = film.events
    assert frame.index not in blurred


def test_a_small_thing(seed):
    film = Film(seed, 320, 240)
    film.hold(1)
    film.visit(film.thing("a", size=0.07))
    film.hold(1)
    assert film.votes() == {"a": 1}


@pytest.mark.parametrize(("fps", "seconds", "size"), [(5, 1.2, 0.2), (15, 0.5, 0.4), (30, 6, 0.4)])
def test_something_that_never_stops_is_shown_near_the_centre(seed, fps, seconds, size):
    film = Film(seed, fps=fps)
    film.hold(1)
    film.move(film.thing("car", size), -0.2, 1.2, seconds)
    film.hold(1)
    assert film.votes() == {"car": 1}
    assert film.events[0][0].time_s - 1 == pytest.approx(seconds / 2, abs=0.2 * seconds + 1 / fps)


def test_a_belt_that_never_stops_with_two_items_in_view(film):
    things = [film.thing(str(n), 0.3) for n in range(6)]
    for travel in 4.3 * film.steps(9):
        places = {thing: (travel - 0.2 - 0.55 * n, 0.5) for n, thing in enumerate(things)}
        central = min(places, key=lambda thing: abs(places[thing][0] - 0.5))
        at, film.standing = places.pop(central), places
        film.shoot(central, at)
    assert film.votes() == {thing.name: 1 for thing in things}


@pytest.mark.parametrize("rest_s", [0.3, 5])
def test_identical_items_back_to_back(film, rest_s):
    pixels = film.thing("", 0.7).pixels
    for name in "abc":
        film.visit(Thing(name, pixels), rest_s)
    assert film.votes() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("rest_s", [1, 5])
def test_an_item_swapped_for_another_in_place(film, rest_s):
    film.hold(rest_s, film.thing("a", colour=(30, 30, 220)))
    film.hold(rest_s, film.thing("b", colour=(30, 200, 220)))
    film.hold(1)
    assert film.votes() == {"a": 1, "b": 1}


def test_items_that_fill_a_tight_region(film):
    film.gate = make_gate(region=Region(0.35, 0.3, 0.65, 0.7))
    film.hold(1)
    plain = Thing("plain", np.full((100, 100, 3), (125, 130, 140), np.float32))
    for thing, rest_s in [(film.thing("a", 0.8), 1), (plain, 1), (film.thing("b", 0.8), 5)]:
        film.visit(thing, rest_s)
        film.hold(0.6)
    assert two_more_visits(film) == {"a": 1, "plain": 1, "b": 1, "y": 1, "z": 1}


def test_a_bird_that_fidgets_and_dozes_for_a_minute(film):
    bird = film.thing("bird")
    film.enter(bird)
    while film.time_s < 60:
        pose = np.rot90(bird.pixels, film.rng.integers(4))
        at = 0.5 + film.rng.uniform(-0.06, 0.06, 2)
        film.hold(
            film.rng.choice([0.07, 0.2, 0.6, 4.5], p=[0.5, 0.3, 0.15, 0.05]),
            Thing("bird", pose.copy()),
            at,
        )
    film.leave(bird)
    film.hold(1)
    assert film.votes() == {"bird": 1}


def test_something_in_the_first_frame_leaves(seed):
    film = Film(seed)
    first = film.thing("first")
    film.hold(2, first)
    film.leave(first)
    film.hold(1)
    votes = two_more_visits(film)
    assert votes.pop("first", 0) <= 1  # it is seen as it moves off
    assert votes == {"y": 1, "z": 1}


def test_others_pass_a_parked_thing_which_leaves_much_later(film):
    parked = film.thing("parked", colour=(30, 30, 220))
    film.enter(parked)
    film.hold(5, parked)
    film.standing = {parked: (0.5, 0.5)}
    film.visit(film.thing("a", colour=(220, 200, 30)), y=0.75)
    film.light = lambda time_s: max(0.5, 1 - (time_s - 8) / 30)
    film.hold(20)
    film.standing = {}
    film.leave(parked)
    film.hold(1)
    assert two_more_visits(film) == {"parked": 1, "a": 1, "y": 1, "z": 1}


LIGHTS = {
    "dusk": lambda time_s: 1.3 * math.exp(-time_s / 10),
    "flicker": lambda time_s: 1 + 0.15 * math.sin(2 * math.pi * 6.1 * time_s),
    "hunting exposure": lambda time_s: 1.2 + 0.5 * math.sin(2 * time_s),
    "exposure steps": lambda time_s: (1, 1.5, 0.7)[int(time_s / 1.3) % 3],
}


@pytest.mark.parametrize("light", LIGHTS)
def test_changing_light_is_no_visit_and_hides_none(seed, light):
    film = Film(seed)
    film.light = LIGHTS[light]
    film.hold(6)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_heavy_noise_that_sets_in_at_once(film):
    film.set_noise(25)
    film.hold(10)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_lights_switched_on(seed):
    film = Film(seed)
    film.light = lambda time_s: 0.25
    film.hold(2)
    lamp = np.linspace(0.6, 1.5, film.width, dtype=np.float32)[:, None] * np.float32([0.8, 1, 1.1])
    film.light = lambda time_s: lamp
    film.hold(1)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_lights_switched_on_in_a_black_room(seed):
    film = Film(seed)
    film.light = lambda time_s: 0
    film.hold(2)
    film.light = lambda time_s: 1
    film.hold(4)
    votes = two_more_visits(film)
    assert votes.pop(None, 0) <= 1  # it cannot be told from an item that fills the region
    assert votes == {"y": 1, "z": 1}


def test_a_soft_shadow_passes(film):
    across = np.linspace(0, 1, film.width, dtype=np.float32)[:, None]
    for centre in 2 * film.steps(3) - 0.5:
        shade = 1 - 0.3 * np.exp(-(((across - centre) / 0.2) ** 2))
        film.light = lambda time_s, shade=shade: shade
        film.shoot()
    assert two_more_visits(film) == {"y": 1, "z": 1}


@pytest.mark.parametrize("pixels", [2, 15])
def test_a_bumped_camera(film, pixels):
    film.world = np.roll(film.world, (pixels // 2, pixels), (0, 1))
    film.hold(1)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_a_camera_turned_to_face_elsewhere(film):
    film.world = texture(film.rng, film.height, film.width)
    film.hold(4)
    votes = two_more_visits(film)
    assert votes.pop(None, 0) <= 1
    assert votes == {"y": 1, "z": 1}


@pytest.mark.parametrize("widths_per_s", [0.03, 0.1, 0.6])
def test_a_panning_camera_gives_no_stream_of_events_until_it_stops(film, widths_per_s):
    panorama = np.hstack([film.world, film.world[:, ::-1]])
    for pixels in 20 * widths_per_s * film.width * film.steps(20):
        shift = np.array([[1, 0, -pixels], [0, 1, 0]])
        size = film.width, film.height
        film.world = cv2.warpAffine(panorama, shift, size, borderMode=cv2.BORDER_WRAP)
        film.shoot()
    assert film.events == []
    assert film.gate.fault or widths_per_s < 0.1  # a slow pan is followed
    film.hold(3.2)
    assert film.gate.fault is None
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_leaves_in_the_wind_are_soon_ignored(film):
    calm, leaves = (
        film.world.copy(),
        texture(film.rng, 60, 60, level=np.array([50, 120, 70]), spread=45),
    )

    def blow(seconds):
        for _ in film.steps(seconds):
            gust = 2.5 * max(0, math.sin(film.time_s)) * math.sin(9 * film.time_s)
            film.world = calm.copy()
            film.world[:40, :40] = cv2.getRectSubPix(leaves, (40, 40), (30 + gust, 30))
            film.shoot()

    blow(40)
    film.events.clear()
    blow(20)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_a_visit_that_outlasts_a_reconnect_is_one_visit(film):
    thing = film.thing("a")
    film.enter(thing)
    film.hold(1, thing)
    film.time_s += 600
    film.light = lambda time_s: 0.7
    film.hold(1, thing)
    film.leave(thing)
    assert two_more_visits(film) == {"a": 1, "y": 1, "z": 1}


def test_no_frame_from_before_a_long_gap_is_chosen_after_it(film):
    film.enter(film.thing("a"))
    film.time_s += 600
    film.hold(1)
    assert two_more_visits(film) == {"y": 1, "z": 1}


def test_a_camera_that_comes_back_at_another_size(film):
    other = Film(1, 192, 108)
    other.gate, other.time_s = film.gate, film.time_s
    other.hold(1)
    assert two_more_visits(other) == {"y": 1, "z": 1}


def test_one_corrupt_frame_is_no_visit(film):
    film.shoot(film.thing("glitch"))
    film.hold(1)
    assert film.votes() == {}


def test_a_file_that_ends_during_a_visit(film):
    film.enter(film.thing("a"))
    assert film.events == []
    assert film.votes() == {"a": 1}
    assert film.gate.flush() == []


@pytest.mark.parametrize(
    ("region", "votes"), [(Region(0.2, 0.5, 0.8, 1), {"low": 1}), (Region(0, 0, 0.001, 0.001), {})]
)
def test_only_the_region_is_watched(film, region, votes):
    film.gate = make_gate(region=region)
    film.hold(1)
    film.visit(film.thing("high", 0.3), y=0.25)
    film.visit(film.thing("low", 0.3), y=0.75)
    assert film.votes() == votes
    assert all(frame.picture.shape == (120, 160, 3) for frame, _ in film.events)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 500), (75, 101)])
def test_black_white_and_static_do_not_leave_it_stuck(seed, height, width):
    film = Film(seed, width, height, noise=0)
    for _ in range(30):
        static = film.rng.uniform(0, 255, film.world.shape)
        film.world = [0 * static, 0 * static + 255, static][film.rng.integers(3)].astype("f4")
        film.hold(film.rng.choice([0.07, 0.5]))
    if min(height, width) > 50:
        film.world = texture(film.rng, height, width)
        film.hold(5)
        film.events.clear()
        assert two_more_visits(film) == {"y": 1, "z": 1}
