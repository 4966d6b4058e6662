"""What commit d1e7faf stored opens whole, and its lessons still decide."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support import runs
from tests.support.runs import BLUE, RED, plain, read_events, write_photos

PURPLE, YELLOW = (200, 0, 190), (0, 200, 210)


@pytest.fixture(autouse=True)
def _site(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("d1e7faf"), tmp_path, dirs_exist_ok=True)
    write_photos(tmp_path / "new", [PURPLE, YELLOW, RED, BLUE])
    monkeypatch.chdir(tmp_path)


def run(*flags):
    said = runs.edge("run", "--model", "model", "--source", "new", "--output", "e.jsonl", *flags)
    assert "Warning" not in said
    return said, read_events("e.jsonl")


def listed(*flags):
    said = runs.edge("history", "history", "--format", "jsonl", *flags)
    return [json.loads(line) for line in said.splitlines() if line.startswith("{")]


def test_its_model_folder_decides_with_its_calibration():
    _, events = run()
    assert [event["label"] for event in events[2:]] == ["red", "blue"]
    assert all("novelty" in event for event in events)  # which needs the calibration's examples


def test_its_state_resumes():
    shown = runs.edge("prior", "state")
    assert "44.60%  red" in shown
    assert "2.93%  Plum" in shown
    said, _ = run("--state", "state", "--history", "history")
    assert "resumes after 43 decisions" in said
    assert "after 46 decisions" in runs.edge("prior", "state")


def test_its_history_lists_every_event_as_it_was():
    then, now = read_events("events.jsonl"), listed()
    for old, new in zip(then, now, strict=True):
        if "taken_at" not in old:  # it was shown in the zone of whoever asked
            del old["at"]
        assert {field: new[field] for field in old} == old


def test_its_history_gives_the_same_counts():
    assert listed("--by", "day") == read_events("counts.jsonl")


def test_a_photo_that_it_stored_is_not_counted_again():
    *_, last = then = read_events("events.jsonl")
    Path("later").mkdir()
    for name in (last["file"], "later/0004.png"):
        runs.cv2.imwrite(name, plain(BLUE if name == last["file"] else RED))
        os.utime(name, (last["time"], last["time"]))
    runs.edge("run", "--model", "model", "--source", "later", "--history", "history")
    assert sorted(x["file"] for x in listed()) == sorted(
        [*(x["file"] for x in then), "later/0004.png"]
    )


def test_its_lessons_decide_and_its_drawn_region_applies():
    halves = plain(RED)
    halves[:, 32:] = BLUE
    runs.cv2.imwrite("new/0004.png", halves)
    said, events = run("--history", "history")
    assert "Lessons in the history: 14." in said
    by_file = {Path(event["file"]).stem: event for event in events}
    if yellow := by_file.pop("0001", None):  # It is announced unless it is surely of no interest.
        assert (yellow["label"], yellow["top"][0]["label"]) == (None, "nothing of interest")
    assert [event["label"] for event in by_file.values()] == ["Plum", "red", "blue", "blue"]
