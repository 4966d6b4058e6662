"""A checkout scale under the default gate: hands, large items, and a region that is redrawn."""

from functools import partial

import cv2
import numpy as np
import pytest

from edge.core.pictures import Region
from tests.support.scenes import SEEDS, Film, Thing, texture

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", SEEDS)]

SKIN = (120, 150, 205)


def scale(seed, **settings):
    """A plain platter on a dark counter, with a hand that reaches in as far as `film.hand`."""
    film = Film(seed, **settings)
    film.world = texture(film.rng, film.height, film.width, level=175, spread=4)
    film.world[:, :16] = film.world[:, -16:] = 80
    film.hand = None

    def with_hand(picture):
        if film.hand is not None:
            x = round(film.hand * film.width)
            cv2.rectangle(picture, (-1, 50), (x, 70), SKIN, -1)
            cv2.circle(picture, (x, 60), 18, SKIN, -1)
        return picture

    film.overlay = with_hand
    return film


def reach(film, start, stop, item, carries):
    for share in film.steps(0.5):
        film.hand = start + share * (stop - start)
        film.shoot(item, (film.hand + 0.1 if carries else 0.5, 0.5))


@pytest.mark.parametrize("rest_s", [1, 4])
def test_a_hand_brings_each_item_and_fetches_it(seed, rest_s):
    film, untouched = scale(seed), set()
    film.hold(1)
    for name, size in [("small", 0.35), ("large", 0.8)]:
        item = film.thing(name, size)
        reach(film, -0.4, 0.4, item, carries=True)
        film.hold(0.6, item)
        reach(film, 0.4, -0.2, item, carries=False)
        film.hold(rest_s, item)
        untouched |= set(range(len(film.truth) - rest_s * film.fps - 2, len(film.truth)))
        reach(film, -0.2, 0.4, item, carries=False)
        film.hold(0.6, item)
        reach(film, 0.4, -0.5, item, carries=True)
        film.hold(0.5)
    assert film.votes() == {"small": 1, "large": 1}
    assert {frame.index for frame, _ in film.events} <= untouched


def test_a_busy_till_with_a_large_item_in_the_first_frame(seed):
    film = scale(seed)
    first = Thing("first", texture(film.rng, 110, 110, spread=70))
    film.hold(1, first)
    film.leave(first, 0.4)
    for name in "ab":
        film.hold(1)
        film.visit(film.thing(name, 0.9))
        assert film.gate.fault is None
    votes = film.votes()
    assert votes.pop("first", 0) <= 1
    assert votes == {"a": 1, "b": 1}


@pytest.mark.parametrize("rest_s", [1, 4])
def test_plain_items_that_fill_the_view(seed, rest_s):
    film = scale(seed)
    film.hold(1)
    for name, level in [("grey", 140), ("black", 25)]:
        film.visit(Thing(name, np.full((300, 300, 3), level, np.float32)), rest_s)
        film.hold(1)
    assert film.votes() == {"grey": 1, "black": 1}


@pytest.mark.parametrize("level", [25, 140])
def test_a_plain_box_that_slides_over_the_scale_is_not_learnt_as_the_scale(seed, level):
    """Its last step in looks like dimmer light. Where it ends at the rim, it looks like a ghost."""
    film = scale(seed)
    film.world[:, 14:17] = film.world[:, -17:-14] = 30
    film.hold(1)
    for left in [*(film.steps(0.5) - 1), *[0] * film.fps, *film.steps(2), *[1] * film.fps]:
        box = round(left * film.width), 0, film.width, film.height
        film.overlay = partial(cv2.rectangle, rec=box, color=(level,) * 3, thickness=-1)
        film.shoot()
    film.votes()
    [(frame, _)] = film.events
    assert frame.picture.std() < 5  # The box fills the view.


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("region", [Region(0, 0, 0.2, 0.2), Region(0.5, 0.5, 0.501, 0.501)])
def test_a_new_region_that_shows_little_or_none_of_the_item(seed, region):
    film = Film(seed)
    film.hold(0.6)
    item = film.thing("a")
    film.hold(1, item)
    film.change(region=region)
    film.hold(1, item)
    assert film.votes() == {"a": 1}


@pytest.mark.parametrize(
    ("objects", "rest_s", "settings"),
    [
        (False, 1, {"region": Region(0.2, 0.1, 0.8, 0.9)}),
        (False, 4, {"region": Region(0.4, 0.4, 0.6, 0.6)}),
        (False, 0.1, {"region": Region(0.1, 0, 1, 1)}),
        (True, 1, {"region": Region(), "min_area": 0.001}),
        (True, 4, {"ignore": [[(0, 0), (1, 0), (1, 0.2), (0, 0.2)]]}),
    ],
)
def test_new_settings_do_not_count_what_is_in_view_again(seed, objects, rest_s, settings):
    film = Film(seed, 320, 240, objects=objects, region=Region(0.1, 0.1, 0.9, 0.9))
    film.hold(0.6)
    item = film.thing("a")
    film.enter(item)
    film.hold(rest_s, item)
    visits = set(film.gate.boxes)
    film.change(**settings)
    film.hold(1, item)
    assert set(film.gate.boxes) == visits
    film.leave(item)
    film.hold(1)
    film.visit(film.thing("b"))
    assert film.votes() == {"a": 1, "b": 1}
