import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge.store.history import History, namings
from tests.support.runs import edge, read_events, refusal, write_photos

pytestmark = pytest.mark.slow

# In BGR. The model has no yellow, and takes it for green or red.
COLOURS = {"blue": (130, 100, 100), "green": (100, 130, 100), "red": (100, 100, 130)}
COLOURS["yellow"] = (40, 200, 200)
EVENTS = 150


@pytest.fixture(scope="module")
def site(colours, tmp_path_factory):
    """A run's folder, with each event and what it really showed."""
    folder, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    truth = rng.choice(list(COLOURS), EVENTS, p=[0.05, 0.1, 0.6, 0.25]).tolist()
    shades = np.array([COLOURS[name] for name in truth]) + rng.normal(0, 14, (EVENTS, 3))
    photos = write_photos(folder / "photos", shades.astype(int).tolist())
    outputs = {"--history": "h", "--record": "r.npz", "--output": "e.jsonl"}
    flags = [f"{flag}={folder / name}" for flag, name in outputs.items()]
    edge("run", "--model", colours, "--source", photos, *flags)
    return folder, list(zip(read_events(folder / "e.jsonl"), truth, strict=True))


@pytest.fixture
def events(site, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(site[0], tmp_path / "site"))
    return site[1]


def name(events):
    with closing(History.existing(Path("h"), writable=True)) as history:
        for event, truth in events:
            namings.teach(history, event["id"], truth)


def evaluate(*arguments):
    text = edge("evaluate", *arguments, "--json", "out.json", "--force")
    return " ".join(text.split()), json.loads(Path("out.json").read_text())


def accuracy(events, field="label"):
    return np.mean([event[field] == truth for event, truth in events])


def test_the_model_alone_with_the_prior_and_with_the_lessons(events):
    assert "has no named events" in refusal("evaluate", "h")
    name(events)
    text, found = evaluate("h", "--report", "r.html")
    methods = found["methods"]
    assert methods["none"]["accuracy"] == pytest.approx(accuracy(events, "raw_label"))
    assert methods["auto"]["accuracy"] == pytest.approx(accuracy(events), abs=0.01)
    assert found["lessons_gain"]["low"] > 0.1
    assert "On 150 events" in text
    assert "That is the method that ran" in text
    assert "with the lessons too" in Path("r.html").read_text()
    assert evaluate("r.npz", "--truth", "h")[1]["methods"]["none"]["accuracy"] == pytest.approx(
        methods["none"]["accuracy"]
    )


def test_the_reject_advice_is_for_the_device_with_its_lessons(events):
    name(events)
    text, found = evaluate("h")
    errors = {key: found["methods"][key]["error"]["value"] for key in ("auto", "lessons")}
    assert found["reject_curve"][0]["error"] == pytest.approx(errors["lessons"])
    assert errors["lessons"] < errors["auto"] - 0.1
    assert "Rejecting unsure decisions with auto and the lessons" in text


def test_no_event_gains_from_its_own_lesson(events):
    name([(event, f"only {n}") for n, (event, _) in enumerate(events[:20])])
    assert evaluate("h")[1]["methods"]["lessons"]["accuracy"] == 0


@pytest.mark.parametrize(("of_wrong", "of_right"), [(0.9, 0.1), (0.1, 0.9)])
def test_a_biased_choice_of_events_gives_ranges_that_hold_the_truth(
    events, colours, of_wrong, of_right
):
    chances = [of_right if event["label"] == truth else of_wrong for event, truth in events]
    chosen = np.random.default_rng(0).random(EVENTS) < chances
    name([events[n] for n in np.flatnonzero(chosen)])
    for arguments in (["h", "--report", "r.html"], ["r.npz", "--truth", "h"], [colours, "h"]):
        text, found = evaluate(*arguments)
        error = found["methods"]["auto"]["error"]
        assert error["low"] < 1 - accuracy(events) < error["high"]
        assert f"Of 150 events, {chosen.sum()} are named" in text
        assert found["verdict"]["answer"] != "hurts"
        assert "reject_below" not in text
        assert f"{100 * (1 - error['value']):.1f} %" not in found["verdict"]["summary"]
    assert "--named-at-random" in Path("r.html").read_text()
    assert "not the site's accuracy" in edge("tune", "h", "--method", "auto", "--window", 50)


def test_events_that_were_named_at_random_give_an_estimate(events):
    name(events[::2])
    text, found = evaluate("h", "--named-at-random")
    assert "On 75 events" in text
    assert found["methods"]["none"]["accuracy"] == pytest.approx(accuracy(events[::2], "raw_label"))


def test_merged_classes_are_judged_as_one(events):
    name(events)
    edge("classes", "h", "rename", "green", "red")
    merged = {"green": "red"}
    right = [merged.get(e["raw_label"], e["raw_label"]) == merged.get(x, x) for e, x in events]
    assert evaluate("h")[1]["methods"]["none"]["accuracy"] == pytest.approx(
        np.mean(right), abs=0.02
    )


def test_events_that_trained_or_calibrated_the_model_are_left_out(events, colours):
    known = [pair for pair in events if pair[1] != "yellow"]
    name(known[:40])
    edge("train", "h", "-o", "trained", "--backbone", colours)
    edge("calibrate", shutil.copytree(colours, "calibrated"), "h")
    assert "were used to train or calibrate" in refusal("evaluate", "trained", "h")
    name(known[40:])
    assert evaluate("trained", "h")[1]["scored"] == len(known) - 40
    assert "Left out:" in evaluate("h", "--model", "calibrated")[0]
