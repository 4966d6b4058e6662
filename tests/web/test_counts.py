"""The Counts view against `edge history`, for a camera whose zone is not the browser's."""

import csv
import io
import random
from collections import Counter
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from edge.store.history import namings
from edge.store.history.clock import Reading
from edge.store.history.rows import Entry
from tests.support.history import BIRDS, JPEG, add, seen_event
from tests.support.runs import edge
from tests.web.conftest import reviewing

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

CAMERA_ZONE, BROWSER_ZONE = ZoneInfo("Pacific/Auckland"), "America/Los_Angeles"
BEGIN = datetime(2023, 1, 1, tzinfo=timezone.utc)
SHORT_DAY, LONG_DAY = "2024-09-29", "2024-04-07"  # Summer time began and ended on these.


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Three years of events, with one every half hour around both changes of the clock."""
    draw = random.Random(0)
    moments = [BEGIN + timedelta(days=draw.uniform(0, 3 * 365)) for _ in range(1_500)]
    for day in (SHORT_DAY, LONG_DAY):
        eve = datetime.fromisoformat(f"{day}T00:10+00:00") - timedelta(1)
        moments += [eve + timedelta(minutes=30 * step) for step in range(96)]
    events = [
        seen_event(
            BIRDS,
            draw.choice([0, 0, 1, 2, None]),
            camera=draw.choice(["gate", "pond"]),
            start=moment.replace(microsecond=0).astimezone(zone_at(moment)),
            direction=draw.choice(["left", "right", None]),
        )
        for moment in moments
    ]
    with reviewing(tmp_path_factory.mktemp("history"), BIRDS) as site:
        site.history.store([Entry.of(event, JPEG, Reading.take(), 0) for event in events])
        site.events = events
        yield site


def zone_at(moment):
    """A camera writes an offset, and no zone's name."""
    return timezone(moment.astimezone(CAMERA_ZONE).utcoffset())


@pytest.fixture
def exported(site, tmp_path):
    """The bytes of the file that `edge history` writes with these options."""

    def export(*options):
        path = tmp_path / "exported.csv"
        edge("history", site.history.folder, *options, "-o", path, "--force")
        return path.read_bytes()

    return export


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def downloaded(page):
    with page.expect_download() as download:
        page.click("text=Download CSV")
    return download.value.path().read_bytes()


def lists_exactly(page, count):
    expect(page.locator("#select-all")).to_have_text(f"Select all {count:,}")


def test_totals_and_downloads_are_those_of_edge_history(new_tab, site, exported):
    page = new_tab(f"{site.url}#view=counts", timezone_id=BROWSER_ZONE, locale="en-US")
    events = rows(exported())
    days = events[0]["at"][:10], events[-1]["at"][:10]
    expect(page.locator("#summary")).to_have_text("1,692 events from {} to {}".format(*days))
    assert downloaded(page) == exported("--by", "week")
    expected = []
    for label, count in Counter(event["best_label"] for event in events).most_common():
        own = [event for event in events if event["best_label"] == label]
        ways = [sum(event["direction"] == way for event in own) for way in ("left", "right")]
        seen = [event["at"][:16].replace("T", " ") for event in (own[0], own[-1])]
        expected += [label or "no label", *map(str, [count, *ways]), *seen]
    expect(page.locator("#totals td")).to_have_text(expected)

    page.get_by_label("Camera").select_option("pond")
    page.get_by_label("Direction").select_option("left")
    page.get_by_label("From").fill("2024-01-03")  # It is a Wednesday, so the first week is cut.
    options = ["--camera", "pond", "--direction", "left", "--since", "2024-01-03"]
    page.click("text=By week")
    assert downloaded(page) == exported(*options, "--by", "week")
    for label, choice in (("jay", ["--label", "jay"]), ("no label", ["--unlabelled"])):
        data = exported(*options, *choice)
        link = page.locator("#totals tr", has_text=label).locator("a").nth(1)
        expect(link).to_have_text(str(len(rows(data))))
        link.click()
        lists_exactly(page, len(rows(data)))
        assert downloaded(page) == data
        page.go_back()
    bar = page.locator("#columns a").first
    count = int(bar.get_attribute("title").split()[-1])
    bar.click()
    lists_exactly(page, count)


@pytest.mark.parametrize(("day", "hours"), [(SHORT_DAY, 23), (LONG_DAY, 25)])
def test_a_day_is_the_cameras_day(new_tab, site, exported, day, hours):
    page = new_tab(f"{site.url}#view=counts", timezone_id=BROWSER_ZONE)
    page.get_by_label("From").fill(day)
    page.get_by_label("To", exact=True).fill(day)
    moments = [event.frame.taken_at for event in site.events]
    by_hour = Counter(moment.hour for moment in moments if moment.date().isoformat() == day)
    assert by_hour.total() >= 2 * hours
    expect(page.locator("#summary")).to_have_text(f"{by_hour.total()} events on {day}")
    options = ["--since", day, "--until", (datetime.fromisoformat(day) + timedelta(1)).isoformat()]
    assert downloaded(page) == exported(*options, "--by", "hour")
    page.click("summary")
    figures = page.locator("#groups td:nth-child(2) a")
    expect(figures).to_have_text([str(by_hour[hour]) for hour in sorted(by_hour, reverse=True)])
    third_hour = sorted(by_hour)[2]  # The long day has this hour twice.
    figures.nth(-3).click()
    lists_exactly(page, by_hour[third_hour])
    page.go_back()
    page.click("#summary a")
    lists_exactly(page, by_hour.total())
    assert downloaded(page) == exported(*options)


def test_counts_keep_up_and_a_class_keeps_its_colour(new_tab, tmp_path):
    with reviewing(tmp_path, BIRDS) as site:
        first = add(site.history, 0)
        page = new_tab(f"{site.url}#view=counts")
        swatch = page.locator("#totals tr", has_text="robin").locator(".swatch")
        colour = swatch.get_attribute("style")
        for hours in (9_000, 9_001):
            add(site.history, 2, hours)
        expect(page.locator("#totals .name")).to_have_text(["jay", "robin"])
        expect(page.locator("#summary")).to_have_text("3 events from 2026-05-03 to 2027-05-13")
        namings.teach(site.history, first, "jay")
        add(site.history, 0)
        page.reload()
        expect(page.locator("#agreement")).to_contain_text("Of the 1 event that you named")
        expect(page.locator("#agreement")).to_contain_text("was right for 0")
        assert swatch.get_attribute("style") == colour
