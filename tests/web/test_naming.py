"""The Events and Classes views, in Chromium. Nothing that a person did may be lost."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from edge.store.history import namings
from tests.support.browser import PHONE, holding, slow_down
from tests.support.events import HOSTILE_LABELS, make_frame
from tests.support.history import BIRDS, START, add, ids, listed
from tests.web.conftest import reviewing, write_photo

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

NOTHING = "nothing of interest"


@pytest.fixture
def site(tmp_path):
    with reviewing(tmp_path / "history", BIRDS) as site:
        yield site


def fill(site, count, index=0, **changes):
    """The ids of so many new events, in the order of the grid."""
    return [add(site.history, index, hours, **changes) for hours in range(count)][::-1]


def names(site):
    """Each event's given name, in the order of the grid."""
    return [event["taught_label"] for event in listed(site.history)][::-1]


def cards(page):
    return page.locator("#grid [aria-pressed]")


def says(page, text):
    expect(page.locator("#said")).to_contain_text(text)


def two_slow_tabs(new_tab, site, *viewport, **options):
    pages = new_tab(site.url, *viewport, **options), new_tab(site.url)
    for page in pages:
        expect(cards(page).first).to_be_focused()
        slow_down(page)
    return pages


def select_range(page, first, last):
    cards(page).nth(first).click()
    cards(page).nth(last).click(modifiers=["Shift"])


def type_name(page, name):
    page.keyboard.press("n")
    page.keyboard.type(f"{name}\n")


def test_a_naming_on_its_way_does_not_join_the_next(new_tab, site):
    fill(site, 32)
    page, other = two_slow_tabs(new_tab, site)
    with holding(page, "namings", "POST"):
        select_range(page, 0, 29)
        type_name(page, "fox")
        cards(page).nth(31).click()
        page.keyboard.press("x")
        expect(page.locator("#grid .label")).to_have_text(["fox"] * 30 + ["robin", NOTHING])
    says(page, f"Named 1 event “{NOTHING}”")
    assert names(site) == ["fox"] * 30 + [None, NOTHING]
    other.keyboard.press("u")
    says(other, "There is nothing to undo")

    page.reload()
    expect(cards(page).first).to_be_focused()
    page.keyboard.type("uu")
    says(page, "Undone: Named 30 events “fox”")
    assert names(site) == [None] * 32
    page.keyboard.press("y")
    says(page, "Redone: Named 30 events “fox”")
    assert names(site) == ["fox"] * 30 + [None] * 2


@pytest.mark.parametrize("count", [3, 70], ids=["all loaded", "more than are loaded"])
def test_an_older_tab_neither_replaces_nor_undoes_a_name(new_tab, site, count):
    fill(site, count)
    older, page = two_slow_tabs(new_tab, site)
    with holding(older, "events[?]"):
        type_name(page, "fox")
        says(page, "Named 1 event")
        older.keyboard.press("a")
        expect(older.locator("#selected")).to_have_text(f"{count} selected")
        older.keyboard.press("Enter")
    says(older, f"Confirmed {count - 1} events")
    expect(cards(older).first).to_contain_text("fox")
    assert names(site) == ["fox"] + ["robin"] * (count - 1)
    older.keyboard.press("u")
    says(older, "Undone")
    assert names(site) == ["fox"] + [None] * (count - 1)


def test_a_range_keeps_its_named_events_until_the_person_says_otherwise(new_tab, site):
    fill(site, 10)
    page, other = two_slow_tabs(new_tab, site)
    select_range(other, 1, 7)
    type_name(other, "owl")
    says(other, "Named 7 events")
    page.click("#refresh")
    expect(page.locator("#grid .label:text-is('owl')")).to_have_count(7)
    select_range(page, 0, 8)
    type_name(page, "fox")
    says(page, "Named 2 events “fox”. 7 events keep the names that they have.")
    assert names(site) == ["fox", *["owl"] * 7, "fox", None]
    page.click("text=Replace")
    says(page, "Named 7 events “fox”")
    assert names(site) == ["fox"] * 9 + [None]


def test_a_double_tap_on_cancel_undoes_nothing(new_tab, site):
    fill(site, 12)
    page, other = two_slow_tabs(new_tab, site, PHONE, has_touch=True)
    cards(page).nth(0).tap()
    page.tap("#confirm")
    says(page, "Confirmed 1 event")
    cards(page).nth(1).tap()
    undo, cancel = (page.locator(name).bounding_box() for name in ("#undo", "text=Cancel"))
    for _ in range(2):
        page.touchscreen.tap(cancel["x"] + cancel["width"] / 2, cancel["y"] + cancel["height"] / 2)
    assert page.locator("#undo").bounding_box() == undo
    expect(other.locator("#grid .note").first).to_have_text("✓ confirmed")
    says(page, "Confirmed 1 event")
    assert names(site) == ["robin"] + [None] * 11


def test_a_name_that_was_not_saved_stays_on_show_and_can_be_sent_again(new_tab, site):
    fill(site, 2)
    page = new_tab(site.url)
    expect(cards(page).first).to_be_focused()
    page.route("**/namings", lambda route: route.abort(), times=1)
    page.keyboard.type("x\n")
    says(page, "Confirmed 1 event")
    expect(page.locator(".failure")).to_contain_text("Not saved: the naming of 1 event")
    page.click("text=Try again")
    says(page, "Named 1 event")
    assert names(site) == [NOTHING, "robin"]


def test_suggestions_number_keys_and_look_alikes_by_keyboard_alone(new_tab, site):
    fill(site, 40, 1)
    for hours in range(-4, 0):
        add(site.history, None, hours, look=12)
    page = new_tab(site.url)
    expect(cards(page).first).to_be_focused()
    for _ in range(40):
        page.keyboard.press("ArrowRight")
    expect(cards(page).nth(40)).to_be_in_viewport(ratio=1)
    # The page scrolls to the focus when it is next drawn.
    scrolled_px = page.evaluate("new Promise(requestAnimationFrame).then(() => scrollY)")
    page.keyboard.press("s")
    expect(page.locator("#summary")).to_contain_text("look most like it")
    expect(cards(page).nth(1)).to_be_focused()
    type_name(page, "<b>fox</b>")
    expect(page.locator("#choices button").last).to_have_text("4<b>fox</b>")
    expect(page.locator("#known option[value='<b>fox</b>']")).to_have_count(1)
    page.keyboard.type("44")
    expect(cards(page).first).to_contain_text("<b>fox</b>suggested, ")
    page.go_back()
    expect(cards(page).nth(40)).to_be_focused()
    page.wait_for_function(f"() => scrollY === {scrolled_px}")

    page.keyboard.press("f")
    page.keyboard.type("<")
    expect(page.locator("#summary")).to_have_text(re.compile("^4 events"))
    page.keyboard.press("Escape")
    page.keyboard.type("a\n")
    says(page, "Confirmed 1 event")
    assert Counter(names(site)) == {None: 40, "<b>fox</b>": 4}


def test_an_open_event_shows_its_originals_and_can_be_named_or_deleted(new_tab, site, tmp_path):
    first, second = fill(site, 2)
    files = tuple(write_photo(tmp_path / f"{colour}.jpg", colour) for colour in ("red", "blue"))
    taken = START.replace(year=2027, second=7)
    frame = replace(make_frame(), file=files[0], files=files, taken_at=taken)
    add(site.history, frame=replace(frame, timestamp=Path(files[0]).stat().st_mtime))
    page = new_tab(site.url, PHONE)
    page.locator("#grid .open").first.click()
    expect(page.locator("#original")).to_have_js_property("naturalWidth", 2560)
    expect(page.locator("#facts")).to_contain_text("2027-05-03 05:00:07")
    expect(page.locator("#facts")).to_contain_text("blue.jpg")
    Path(files[1]).unlink()
    page.locator("#burst button").last.click()
    expect(page.locator("#large")).to_contain_text("This is the stored picture")

    box = page.locator("#large").bounding_box()
    for share, act in ((0.8, page.mouse.down), (0.2, page.mouse.up)):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 20)
        act()
    expect(page.locator("#event")).to_contain_text("2 of 3")
    page.click("#confirm")
    expect(page.locator("#event")).to_contain_text("3 of 3")
    page.click("text=Delete this event")
    page.click("dialog >> text=Cancel")
    assert second in ids(site.history)
    page.click("text=Delete this event")
    page.click("dialog .danger")
    expect(page.locator("#grid .label").last).to_have_text("Deleted")
    expect(page.locator("#event")).to_have_count(0)
    assert (ids(site.history)[0], names(site)) == (first, [None, "robin"])


def test_classes_are_renamed_merged_and_retired_and_keep_their_keys(new_tab, site):
    namings.teach(site.history, fill(site, 3)[0], "fox")
    page = new_tab(f"{site.url}#view=classes")

    def rename(old, new):
        page.click(f"[data-name='{old}'] >> text=Rename")
        page.keyboard.type(f"{new}\n")

    page.select_option("[data-name=fox] select", label="Key 9")
    rename("fox", "vulpes")
    expect(page.locator("[data-name=vulpes] option:checked")).to_have_text("Key 9")
    late = []  # The page hears of the new name before it hears that the renaming is done.
    page.route("**/rename", lambda route: late.append((route, route.fetch())), times=1)
    rename("vulpes", "vixen")
    while not late:
        page.wait_for_timeout(10)  # Playwright calls the route's handler only while it waits.
    page.wait_for_function("() => localStorage['edge.numbers'].includes('vixen')")
    late[0][0].fulfill(response=late[0][1])
    expect(page.locator("[data-name=vixen] option:checked")).to_have_text("Key 9")
    rename("robin", "JAY")
    expect(page.locator("dialog")).to_contain_text("There is a class called “jay” already")
    page.click("dialog .danger")
    expect(page.locator("[data-name=jay]")).to_contain_text("2 events")
    page.click("[data-name=jay] >> text=Retire")
    expect(page.locator("[data-name=jay]")).to_contain_text("Restore")
    page.click("[data-name=jay] a")
    expect(cards(page).first).to_be_focused()
    page.keyboard.press("9")
    says(page, "Named 1 event “vixen”")


def test_hostile_labels_stay_text_in_every_view(new_tab, tmp_path):
    with reviewing(tmp_path) as site:
        for index in range(len(HOSTILE_LABELS)):
            add(site.history, index, 6 * index, camera=("<b>a</b>", "w" * 48)[index % 2])
        # The content security policy is off, since it would hide a fault in the script.
        page = new_tab(site.url, PHONE, bypass_csp=True)
        expect(page.locator("#grid .label")).to_have_text(HOSTILE_LABELS[::-1])
        cards(page).first.click()
        for view, rows in (("Classes", "#classes li"), ("Counts", "#totals tr")):
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            page.click(f"#tabs >> text={view}")
            expect(page.locator(rows)).to_have_count(len(HOSTILE_LABELS))
        page.click("summary")
        page.click("#totals >> text==1+1")
        expect(page.locator("#grid .label")).to_have_text(["=1+1"])
