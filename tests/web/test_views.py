"""Events, Counts and drawing, in Chromium, at both sizes."""

import re
from contextlib import closing

import pytest

from edge.config.outputs import WebConfig
from edge.recorder import Recorder
from edge.store.history import Filter, namings, queries
from edge.web.server import WebServer
from tests.support.browser import DESKTOP, PHONE, new_page
from tests.support.events import HOSTILE_LABELS, make_status
from tests.support.history import add, new_history, running_site
from tests.support.runs import RED, ask
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def page(browser, request):
    with new_page(browser, request.param) as page:
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") == request.param["width"]
        assert page.locator("body script, bdi *, td a *").count() == 0


@pytest.fixture
def history(page, tmp_path):
    """Under review: an event of each label, and then, newest, four unsure ones of one look."""
    with closing(Recorder.for_review(history := new_history(tmp_path))) as recorder:
        for index in range(len(HOSTILE_LABELS)):
            add(history, index, hours=6 * index, camera="ab"[index % 2])
        for hours in range(100, 104):
            add(history, None, hours, "a", look=12)
        config = WebConfig(address="127.0.0.1:0")
        with closing(WebServer(config, HOSTILE_LABELS, {}, make_status, recorder)) as server:
            page.goto(server.url)
            expect(page.locator("#grid li")).to_have_count(12)
            yield history


def names(history):
    return [event["taught_label"] for event in queries.page(history, Filter(), 5)[0]]


def test_filters_and_the_queue(page, history):
    labels = page.locator("#grid .label")
    expect(labels).to_have_text(["unsure"] * 4 + [*HOSTILE_LABELS[::-1]])
    page.select_option("#camera", "b")
    page.fill("#day", "2026-05-03")
    expect(labels).to_have_text(["=1+1", "a/b#"])
    page.select_option("#label", "=1+1")
    expect(labels).to_have_text(["=1+1"])
    page.click("#tabs >> text=Events")
    page.click("text=To review")
    expect(labels).to_have_text(["unsure"] * 4)


def test_naming_a_few_updates_the_rest_and_can_be_undone(page, history):
    cards = page.locator("#grid button")
    cards.nth(0).click()
    page.click("#similar")
    expect(page.locator("#events-note")).to_contain_text("look most like the first")
    cards.nth(0).click()
    cards.nth(2).click(modifiers=["Shift"])
    page.fill("#name", "<b>fox</b>")
    page.click("#name-form >> text=Name")
    expect(cards.nth(3)).to_contain_text("now looks like <b>fox</b>")
    cards.nth(3).click()
    page.click("text=Confirm <b>fox</b>")
    expect(cards.nth(3)).to_contain_text("named; was unsure")
    assert names(history) == ["<b>fox</b>"] * 4 + [None]
    page.click("#undo")
    page.click("#undo")
    expect(page.locator("#done")).to_contain_text("Undone for 3 events")
    assert names(history) == [None] * 5


def test_naming_by_keyboard_alone(page, history):
    done = page.locator("#done")
    for keys, said in [
        (["ArrowRight", "n", "o", "w", "l", "Enter"], "Named 1 event “owl”"),
        (["Space", "ArrowRight", "Space", "Enter"], "Named 2 events “owl”"),
        (["x"], "“nothing of interest”"),
        (["u"], "Undone for 1 event"),
    ]:
        for key in keys:
            page.keyboard.press(key)
        expect(done).to_contain_text(said)
        expect(page.locator("#grid li").nth(3)).to_contain_text(re.compile("owl|nothing"))
    assert names(history) == ["owl", "owl", "owl", None, None]
    page.locator("#grid button").nth(5).press("Enter")
    expect(page.locator("#grid .note").nth(5)).to_have_text("✓ confirmed")


def test_counts(page, history):
    namings.teach(history, queries.page(history, Filter(label="=1+1"), 1)[0][0]["id"], "a/b#")
    page.click("#tabs >> text=Counts")
    expect(page.locator("#counts-title")).to_have_text("12 events, by day")
    expect(page.locator("#columns > div")).to_have_count(5)  # only from the first event on
    expect(page.locator("#totals tr").nth(1).locator("td")).to_have_text(
        ["a/b#", "2", "2026-05-03 11:00", "2026-05-03 23:00"]
    )
    expect(page.locator("#agreement")).to_contain_text(
        "Of the 1 event that you named, the device had 0"
    )
    for by, columns in (("week", 2), ("hour", 4)):
        page.click(f"text=By {by}")
        expect(page.locator("#columns > div")).to_have_count(columns)


def test_drawing_by_pointer_and_by_keyboard(page, colours):
    def areas():
        return ask(site.port, "/areas")[1]

    with running_site(colours) as site:
        site.show_camera(RED)
        page.goto(f"http://127.0.0.1:{site.port}/")
        expect(page.locator("#today-bars")).to_contain_text("red")
        expect(page.locator("#meaning")).to_contain_text("Not enough seen yet")
        expect(page.locator("#trust")).to_be_hidden()
        expect(page.locator("#picture")).to_be_visible()
        page.click("#draw-region")
        box = page.locator("#areas").bounding_box()
        for share, act in ((0.75, page.mouse.down), (0.25, page.mouse.up)):
            page.mouse.move(box["x"] + share * box["width"], box["y"] + share * box["height"])
            act()
        expect(page.locator("#region")).to_be_visible()
        assert areas()["region"] == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=0.01)
        page.locator("#draw-ignore").press("Enter")
        for key in ("Space", "ArrowRight", "Space", "ArrowDown", "Space", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#areas .ignored")).to_have_count(1)
        assert len(areas()["ignore"][0]) == 3
        page.click("#clear-areas")
        wait_for(lambda: areas() == {"region": [0, 0, 1, 1], "ignore": []})
        page.click("#tabs >> text=Events")
        expect(page.locator("#not-kept")).to_be_hidden()
