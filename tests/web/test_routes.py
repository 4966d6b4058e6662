"""The routes that only the page needs: originals, areas, and events by their ids."""

import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support.events import make_frame
from tests.support.history import START, add, running_site
from tests.support.runs import RED, ask
from tests.web.conftest import reviewing, write_photo

TRIANGLE = [[0, 0], [0.5, 0], [0, 0.5]]


def test_an_original_is_served_bounded_and_only_while_it_is_the_same_photo(tmp_path):
    files = tuple(write_photo(tmp_path / f"{colour}.jpg", colour) for colour in ("red", "blue"))
    (clip := tmp_path / "clip.mp4").touch()
    known = {"file": files[1], "files": (*files, str(clip)), "taken_at": START}
    frame = replace(make_frame(), timestamp=Path(files[1]).stat().st_mtime, **known)
    with reviewing(tmp_path / "history") as site:
        path = f"/events/{add(site.history, frame=frame)}/originals"

        def photo(name):
            status, body = ask(site.port, f"{path}/{name}")
            return cv2.imdecode(np.frombuffer(body, np.uint8), 1) if status == 200 else status

        assert photo("0.jpg").shape == (256, 2560, 3)
        assert photo("1.jpg?small=1").shape == (24, 240, 3)
        assert [photo(f"{n}.jpg").mean((0, 1)).argmax() for n in (0, 1)] == [2, 0]
        assert [photo(name) for name in ("2.jpg", "3.jpg", "-1.jpg", "red.jpg")] == [404] * 4
        assert ask(site.port, f"/events/{add(site.history)}/originals/0.jpg")[0] == 404
        os.utime(files[1], (0, 0))  # The card has been copied again.
        assert photo("1.jpg").shape == (256, 2560, 3)
        write_photo(files[0], "green", datetime(2026, 6, 1))  # Another card is in its place.
        assert photo("0.jpg") == 404
        Path(files[0]).unlink()
        assert photo("0.jpg") == 404


def test_a_change_of_areas_is_refused_if_it_is_stale_or_has_no_size(colours):
    with running_site(colours) as site:

        def put(**body):
            return ask(site.port, "/areas", "PUT", body)[0]

        seen = ask(site.port, "/areas")[1]
        assert put(ignore=[TRIANGLE], replaces=seen) == 200
        assert put(ignore=[], replaces=seen) == 409
        assert put(region=[0, 0, 0.5, 1], replaces={"region": seen["region"]}) == 200
        assert put(ignore=[], replaces=[]) == 400
        assert put(ignore=[TRIANGLE, [[0, 0], [0.5, 0.5], [1, 1]]]) == 400
        assert put(region=[0.5, 0, 0.50001, 1]) == 400
        assert ask(site.port, "/areas")[1] == {"region": [0, 0, 0.5, 1], "ignore": [TRIANGLE]}


def test_a_deleted_event_leaves_the_live_view_too(colours):
    with running_site(colours) as site:
        gone, kept = (site.show_camera(RED).id for _ in range(2))
        assert ask(site.port, f"/events/{gone}", "DELETE")[0] == 200
        assert [x["id"] for x in ask(site.port, "/status")[1]["cameras"][0]["recent"]] == [kept]
        stored = ask(site.port, f"/events?ids={gone},{kept}")[1]["events"]
        assert [x["id"] for x in stored] == [kept]
        assert ask(site.port, f"/thumbnail.jpg?id={gone}")[0] == 404


@pytest.mark.parametrize(
    ("new", "status"),
    [("Jay", 409), ("Nothing of interest", 409), ("ROBIN", 200), ("redbreast", 200)],
)
def test_a_rename_can_be_told_not_to_merge(tmp_path, new, status):
    with reviewing(tmp_path, ("robin", "jay")) as site:
        body = {"old": "robin", "new": new, "merge": False}
        assert ask(site.port, "/classes/rename", "POST", body)[0] == status
