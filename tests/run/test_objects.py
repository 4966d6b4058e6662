"""`edge run --gate objects`, from a video file to its events."""

import json
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest

from edge.core.pictures import Region
from tests.support.runs import BLUE, RED, edge, plain, read_events, write_video
from tests.support.scenes import texture


def run(model, video, folder, *flags):
    output = folder / "events.jsonl"
    said = edge("run", "--model", model, "--source", video, "--output", output, *flags)
    return read_events(output), said


def two_visitors():
    for index in range(60):
        picture = plain((90, 90, 90), 120, 160)
        if index >= 15:
            picture[20:50, 20:50] = RED
        if index >= 18:
            picture[70:100, 100:140] = BLUE
        yield picture


def test_each_object_is_classified_by_itself(colours, tmp_path):
    video = write_video(tmp_path / "two.avi", two_visitors())
    events, _ = run(colours, video, tmp_path, "--gate", "objects")
    assert [(each["label"], each["began"]) for each in events] == [("red", 1.0), ("blue", 1.2)]
    assert events[1]["box"] == pytest.approx([100 / 160, 70 / 120, 140 / 160, 100 / 120], abs=0.02)


def test_without_a_gate_the_box_is_the_region(colours, tmp_path):
    video = write_video(tmp_path / "one.avi", [plain(RED)])
    [event], _ = run(colours, video, tmp_path, "--gate", "off")
    assert (event["box"], event["began"]) == (list(astuple(Region())), event["time"])


def test_a_source_that_is_too_short_says_so(colours, tmp_path):
    events, said = run(colours, write_video(tmp_path / "short.avi", [plain(RED)] * 5), tmp_path)
    assert events == []
    assert "too short to gate" in said


def test_an_unusable_view_is_reported_once(colours, tmp_path):
    rng = np.random.default_rng(0)
    pictures = (texture(rng, 120, 160, spread=60).astype(np.uint8) for _ in range(150))
    events, said = run(colours, write_video(tmp_path / "wild.avi", pictures), tmp_path)
    assert len(events) <= 1
    assert said.count("the view is unusable") == 1


def score(shared, model, video, folder):
    run(model, video, folder, "--gate", "objects")
    scorer, truth = shared / "bench" / "score_visits.py", video.with_suffix(".json")
    assert json.loads(truth.read_text())["objects"]
    subprocess.run([sys.executable, scorer, folder / "events.jsonl", truth], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("clip", ["highway", "fall", "carpark"])
def test_real_footage(shared, colours, tmp_path, clip):
    score(shared, colours, shared / "data" / "footage" / f"{clip}.mp4", tmp_path)


def test_each_vehicle_of_a_motorway_goes_down_and_is_whole(shared, colours, tmp_path):
    video = shared / "data" / "footage" / "motorway.mp4"
    events, _ = run(colours, video, tmp_path, "--gate", "objects")
    assert 23 <= sum(event["direction"] == "down" for event in events) <= 26
    assert sum(event["box"][3] > 0.99 for event in events) <= 3


@pytest.mark.slow
def test_a_shaking_yard_in_the_snow(shared, colours, tmp_path):
    maker, video = shared / "bench" / "make_yard_video.py", tmp_path / "yard.avi"
    flags = ["--visitors", "10", "--shake", "4", "--weather", "snow"]
    subprocess.run([sys.executable, maker, video, *flags], check=True)
    score(shared, colours, video, tmp_path)
