import base64
import csv
import re

import numpy as np
import pytest

from edge.evaluation.measuring import replay
from tests.support.browser import DESKTOP, PHONE, new_page, open_browser
from tests.support.events import HOSTILE_LABELS
from tests.support.runs import edge
from tests.support.scores import changing, recording, saved, simulated

pytestmark = pytest.mark.slow

LABELS = (*HOSTILE_LABELS, r"$\broken{$", "bell\x07", " @SUM(A1)")


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    scores = saved(recording(changing(400, 100, len(LABELS), 4), LABELS), folder / "<i>.npz")
    edge("evaluate", scores, "--report", folder / "r.html", "--csv", folder / "classes.csv")
    return folder


def assert_whole_and_fitting(page, pictures):
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == pictures
    assert all(widths)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_page_stands_alone_and_labels_stay_text(browser, hostile, viewport):
    with new_page(browser, viewport) as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((hostile / "r.html").as_uri())
        assert page.inner_text("body").startswith("Adaptation helps")
        assert_whole_and_fitting(page, pictures=6)
        assert [url for url in fetched if not url.startswith("data:")] == [page.url]
        assert page.locator("script, i").count() == 0
        assert "<script>alert(1)</script>" in page.locator("td").all_inner_texts()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_plots_can_be_read_and_the_names_stay_in_view(browser, hostile, viewport):
    with new_page(browser, viewport) as page:
        page.goto((hostile / "r.html").as_uri())
        for address, width_px in page.evaluate(
            "[...document.images].map(x => [x.currentSrc, x.width])"
        ):
            svg = base64.b64decode(address.partition(",")[2]).decode()
            drawn_width = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
            smallest = min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg)))
            assert smallest * width_px / drawn_width > 10
        for box in page.locator(".scroll:visible").all():
            box.evaluate("box => box.scrollLeft = box.scrollWidth")
            name = box.locator("td").first.bounding_box()
            assert name["x"] == pytest.approx(box.bounding_box()["x"], abs=1)
        assert "auto: the default" in page.inner_text("main")


def test_no_label_is_a_formula_in_the_csv(hostile):
    with (hostile / "classes.csv").open(encoding="utf-8-sig", newline="") as file:
        labels = [row["label"] for row in csv.DictReader(file)]
    assert labels == ["'" * (label in ("=1+1", " @SUM(A1)")) + label for label in LABELS]


def test_a_thousand_classes_make_a_page_of_the_usual_length(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "COST_DECISIONS", 20)  # tracing memory is slow
    scores = simulated(np.arange(1_000), 1_000, separation=3.5, frames=15 * np.arange(1_000))
    options = "--solve-every", 500, "--report", tmp_path / "r.html"
    edge("evaluate", saved(scores, tmp_path / "s.npz"), *options)
    with new_page(browser) as page:
        page.goto((tmp_path / "r.html").as_uri())
        assert page.locator("details tbody tr").count() == 1_000
        assert page.evaluate("document.body.scrollHeight") < 7_000
    assert (tmp_path / "r.html").stat().st_size < 1_000_000
