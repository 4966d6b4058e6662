"""Drawing on a running camera's picture, in Chromium, from a laptop and a phone at once."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from edge.config.outputs import WebConfig
from edge.config.watching import Watching
from edge.run.areas import DrawnAreas, Regions
from edge.web.server import WebServer
from tests.support.browser import PHONE, holding, slow_down
from tests.support.events import HOSTILE_LABELS, make_camera, make_frame, make_status
from tests.support.history import new_history, running_site
from tests.support.runs import RED, ask

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

LEFT = [(0.1, 0.1), (0.4, 0.1), (0.1, 0.9)]
RIGHT = [(0.9, 0.1), (0.6, 0.1), (0.9, 0.9)]


@pytest.fixture
def site(run, tmp_path):
    """The real areas of two cameras, which are test doubles."""
    cameras = [SimpleNamespace(name=name, settings=Watching()) for name in ("belt", "scale")]
    status = make_status(*(make_camera(run.prior, camera.name) for camera in cameras))
    with closing(new_history(tmp_path)) as history:
        areas = DrawnAreas(history, cameras, {camera.name: camera.settings for camera in cameras})
        served = WebConfig(address="127.0.0.1:0"), HOSTILE_LABELS, Regions(cameras), lambda: status
        with closing(WebServer(*served, None, areas)) as server:
            for camera in cameras:
                server.show(camera.name, make_frame())
            yield SimpleNamespace(url=server.url, areas=areas)


@pytest.fixture
def tabs(new_tab, site):
    pages = new_tab(site.url), new_tab(site.url, PHONE, has_touch=True)
    for page in pages:
        expect(page.locator("#draw-ignore")).to_be_enabled()
        slow_down(page)
    return pages


def point(page, x, y):
    box = page.locator("#areas").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def draw_area(page, corners):
    page.click("#draw-ignore")
    for corner in corners:
        page.mouse.click(*point(page, *corner))
    page.click("text=Finish the area")


def drag_region(page, *ends):
    page.click("#draw-region")
    for end, act in zip(ends, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(*point(page, *end))
        act()


def says(page, text):
    expect(page.locator("#drawing-help")).to_contain_text(text)


def ignored(site, camera="belt"):
    areas = site.areas.get(camera)["ignore"]
    return [[(round(x, 1), round(y, 1)) for x, y in corners] for corners in areas]


def test_areas_from_two_screens_are_both_kept_and_can_be_had_back(site, tabs):
    laptop, phone = tabs
    with holding(phone, "areas", "PUT"):
        with phone.expect_request(lambda request: request.method == "PUT"):
            draw_area(phone, RIGHT)
        draw_area(laptop, LEFT)
        says(laptop, "Saved")
    says(phone, "Saved")
    assert ignored(site) == [LEFT, RIGHT]
    assert min(x.bounding_box()["width"] for x in phone.locator("#view button").all()) > 50

    phone.locator("text=Watch everything").dblclick()
    expect(phone.locator(".ignored")).to_have_count(0)
    phone.reload()
    phone.click("text=Undo")
    says(phone, "Undone")
    assert ignored(site) == [LEFT, RIGHT]
    phone.click("text=Remove area 1")
    says(phone, "Saved")
    assert ignored(site) == [RIGHT]
    laptop.click("text=Undo")
    says(laptop, "Not saved. The areas have been changed elsewhere")
    assert ignored(site) == [RIGHT]


def test_each_camera_keeps_its_areas_through_a_slow_save_and_a_failed_load(site, tabs):
    laptop, phone = tabs
    with holding(laptop, "areas.*belt", "PUT"):
        draw_area(laptop, LEFT)
        laptop.click("#cameras >> text=scale")
        draw_area(laptop, RIGHT)
    says(laptop, "Saved")
    assert (ignored(site), ignored(site, "scale")) == ([LEFT], [RIGHT])

    phone.route("**/areas?camera=scale", lambda route: route.abort())
    with phone.expect_event("requestfailed"):
        phone.click("#cameras >> text=scale")
    expect(phone.locator("#picture")).to_be_visible()
    expect(phone.locator("#draw-ignore")).to_be_disabled()
    phone.unroute("**/areas?camera=scale")
    draw_area(phone, LEFT)
    says(phone, "Saved")
    assert (ignored(site), ignored(site, "scale")) == ([LEFT], [RIGHT, LEFT])


def test_drawing_in_a_real_run_and_what_a_restart_shows(new_tab, colours, tmp_path):
    with running_site(colours, history=tmp_path / "h") as site:
        site.show_camera(RED)
        page = new_tab(f"http://127.0.0.1:{site.port}/")
        expect(page.locator("#today")).to_contain_text("red")
        expect(page.locator("#meaning")).to_contain_text("Not enough seen yet")
        drag_region(page, (0.75, 0.75), (0.25, 0.5))
        says(page, "Saved")
        region = ask(site.port, "/areas")[1]["region"]
        assert region == pytest.approx([0.25, 0.5, 0.75, 0.75], abs=0.01)
        box = page.locator("#region").bounding_box()
        assert (box["x"], box["y"]) == pytest.approx(point(page, 0.25, 0.5), abs=2)
        for last, outcome in (("ArrowRight", "almost no size"), ("ArrowDown", "Saved")):
            page.locator("#draw-ignore").press("Enter")
            for key in ("Space", "ArrowRight", "Space", last, "Space", "Enter"):
                page.keyboard.press(key)
            says(page, outcome)
            expect(page.locator("#draw-ignore")).to_be_focused()
        expect(page.locator("#blind")).to_be_hidden()
        draw_area(page, [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)])
        expect(page.locator("#blind")).to_be_visible()
    with running_site(colours, history=tmp_path / "h") as site:
        page.goto(f"http://127.0.0.1:{site.port}/")
        expect(page.locator("#adapted")).to_have_text("red")
        expect(page.locator("#region, .ignored")).to_have_count(3)
