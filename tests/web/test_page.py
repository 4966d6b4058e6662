"""The live page, in Chromium."""

from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest

from edge.web import camera_view
from tests.support.browser import DESKTOP, PHONE, holding, new_page
from tests.support.events import HOSTILE_LABELS, make_camera, make_event, make_frame, make_status

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page


def picture_of(width_px, index=0):
    return make_frame(index, np.zeros((width_px // 2, width_px, 3), np.uint8))


def test_it_follows_the_run_with_nothing_from_outside(run, page, monkeypatch):
    server = run.serve()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.url)
    expect(page.locator("#link")).to_have_text("No new picture")
    expect(page.locator("#no-picture")).to_be_visible()
    expect(page.locator(".figures dd")).to_have_text(["29.5", "7", "300", "40", "3", "0"])
    expect(page.locator("#state, #trust")).to_have_text(["adapting", "80%"])
    expect(page.locator("#estimate")).to_contain_text("the model was trained on leads")
    expect(page.locator("#bars b").first).to_have_text("22%")
    expect(page.locator("#chart polygon")).to_have_count(8)

    for index, width_px in enumerate([200, 400]):
        server.show("camera", picture_of(width_px, index))
        expect(page.locator("#picture")).to_have_js_property("width", width_px)

    monkeypatch.setattr(
        camera_view, "time", SimpleNamespace(monotonic=lambda: 1e9)
    )  # Nothing ages.
    server.show("camera", picture_of(400, 2))
    server.send(make_event(3, raw_index=1))
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#caption")).to_have_text("=1+1 · 75%")
    expect(page.locator(".pair bdi")).to_have_text(["a/b#", "=1+1"])
    expect(page.locator("#verdict")).to_contain_text("Knowing this site changed the decision")
    expect(page.locator("#visits img")).to_have_js_property("naturalWidth", 64)
    server.send(make_event(None, raw_index=2))
    expect(page.locator("#visits .label")).to_have_text(["no label", "=1+1"])

    with page.expect_response(lambda response: "span=24h" in response.url and response.ok):
        page.click("text=24 h")
    assert all(url.startswith(server.url) for url in asked)


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_hostile_labels_stay_text_and_inside_the_screen(run, browser, viewport):
    names = ["<b>a&b#</b>", "w" * 48]
    run.status = make_status(*(make_camera(run.prior, name) for name in names))
    server = run.serve()
    server.show(names[0], picture_of(1920))
    for index in range(len(HOSTILE_LABELS)):
        server.send(make_event(index, raw_index=0, camera=names[0]))
    # Without the content security policy, which would hide a fault in the script.
    with new_page(browser, viewport, bypass_csp=True) as page:
        page.goto(server.url)
        expect(page.locator("#picture")).to_be_visible()
        expect(page.locator("#visits .label")).to_have_text(HOSTILE_LABELS[::-1])
        expect(page.locator("#bars bdi")).to_have_text(HOSTILE_LABELS)
        expect(page.locator("#legend bdi")).to_have_text(HOSTILE_LABELS)
        expect(page.locator(".pair bdi")).to_have_text([HOSTILE_LABELS[0], HOSTILE_LABELS[-1]])
        expect(page.locator("#cameras button")).to_have_text(names)
        assert page.locator("body script, bdi *, button *").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def test_each_camera_has_its_own_view(run, page):
    run.status = make_status(make_camera(run.prior, "belt"), make_camera(run.prior[::-1], "scale"))
    server = run.serve()
    server.show("belt", picture_of(200))
    server.show("scale", picture_of(400))
    server.send(make_event(3, camera="belt"))
    page.goto(server.url)
    expect(page.locator("#adapted")).to_have_text("=1+1")
    page.click("button:text('scale')")
    expect(page.locator("#picture")).to_have_js_property("width", 400)
    expect(page.locator("#bars bdi")).to_have_text(HOSTILE_LABELS[::-1])
    expect(page.locator("#visits li")).to_have_count(0)
    expect(page.locator("#adapted")).to_have_text("–")


def test_it_says_what_is_wrong_and_recovers_by_itself(run, page):
    server, healthy, alert = run.serve(), run.status, page.locator("#alert")
    server.show("camera", picture_of(200))
    page.goto(server.url)
    expect(picture := page.locator("#picture")).to_be_visible()
    place = picture.bounding_box()
    run.status = make_status(
        make_camera(run.prior, connected=False, fault="it is not plugged in"), lost={"jsonl": 12}
    )
    expect(alert).to_contain_text("“camera” is not connected: it is not plugged in")
    expect(alert).to_contain_text("The jsonl output has lost 12.")
    assert picture.bounding_box() == place
    run.status = make_status(make_camera(run.prior), stalled=True)
    expect(page.locator("#link")).to_have_text("Stalled")
    server.close()
    expect(alert).to_contain_text("The device is not answering. The figures on show are old")
    expect(page.locator(".figures")).to_have_css("opacity", "0.4")
    expect(picture).to_be_visible()
    expect(picture).to_have_css("filter", "grayscale(1)")
    with closing(run.serve(urlsplit(server.url).netloc, token="new")):
        expect(alert).to_contain_text("refuses the token")
    run.status = healthy
    run.serve(urlsplit(server.url).netloc).show("camera", picture_of(200))
    expect(alert).to_be_hidden()
    expect(page.locator("#picture")).to_be_visible()


def test_a_picture_that_has_stopped_coming_is_not_called_live(run, page, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(camera_view, "time", clock)
    server, word = run.serve(), page.locator("#link")
    server.show("camera", picture_of(200))
    page.goto(server.url)
    expect(word).to_have_text("Live")
    with holding(page, "picture.jpg"):
        expect(word).to_have_text("No new picture")
    expect(word).to_have_text("Live")
    clock.monotonic = lambda: 60
    expect(word).to_have_text("No new picture")
    expect(page.locator("#picture")).to_have_css("filter", "grayscale(1)")


def test_a_browser_gives_the_token_as_a_password(run, page):
    server = run.serve(token="s3cret")
    server.show("camera", picture_of(200))
    page.goto(server.url.replace("//", "//me:s3cret@"))
    expect(page.locator("#picture")).to_be_visible()
