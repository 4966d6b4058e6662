import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image

from edge.config.loading import load_config
from tests.support.runs import edge, read_events, refusal, visits, write_video
from tests.support.scores import changing, recording, saved

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(*arguments):
    return edge("tune", *arguments).partition("The plot is in")[0]


def tune(scores, *options):
    text = printed(saved(scores, "site.npz"), *options)
    return " ".join(text.replace("#", "").split()), yaml.safe_load(text)["tracker"]


@pytest.mark.parametrize("has_truth", [True, False])
def test_a_fast_changing_stream_gets_a_shorter_qp_window(has_truth):
    windows = []
    for every in (60, 1_200):
        scores = recording(changing(1_200, every))
        scores = scores if has_truth else replace(scores, labels=None)
        text, keys = tune(scores, "--method", "qp", "--solve-every", 10)
        assert ("This is not accuracy" in text) != has_truth
        windows.append(keys["window"])
    assert windows[0] < windows[1]


def test_the_later_part_has_no_say_in_the_choice():
    earlier = changing(300, 300)
    options = "--method", "naive", "--window", 20, "--window", 300, "--solve-every", 5
    steady, hectic = (
        tune(recording(np.r_[earlier, later]), *options)
        for later in (earlier, changing(300, 30, seed=1))
    )
    assert steady[1] == hectic[1] == {"method": "naive", "window": 300, "solve_every": 5}
    assert steady[0] != hectic[0]


def test_a_choice_that_does_harm_is_said_to():
    scores = recording(np.arange(400) % 20, frames=None, times=None)
    text, _ = tune(scores, "--method", "qp", "--window", 5)
    assert "The choice is worse: no adaptation would serve you better" in text
    assert "Their order was taken for the camera's" in text


def test_what_is_printed_is_a_config_and_the_plot_is_a_picture(tmp_path):
    scores = saved(recording(changing(200, 200)), "site.npz")
    text = printed(scores, "--window", "90s", "--solve-every", "5s", "--method", "em")
    (tmp_path / "site.yaml").write_text(f"model: m\nsource: 0\n{text}")
    tracker = load_config(tmp_path / "site.yaml").tracker
    assert (tracker.method, tracker.window, tracker.solve_every) == ("em", "90s", "5s")
    with Image.open("site-tune.png") as plot:
        assert plot.width > 500


@pytest.mark.parametrize("plot", ["p.png", "p.svg", "p.pdf"])
def test_only_a_plot_of_the_same_recording_is_replaced_unasked(plot):
    first, second = (saved(recording(np.arange(20) % 2, 2), f"{n}.npz") for n in (1, 2))
    options = "--method", "naive", "--window", 20, "--plot", plot
    edge("tune", first, *options)
    assert "--force" in refusal("tune", second, *options)
    edge("tune", first, *options)


def test_training_photos_have_no_say():
    digests = np.arange(100).astype(str)
    scores = recording(
        np.arange(100) % 2, 2, digests=digests, training_photos=frozenset(digests[:60])
    )
    text, _ = tune(scores, "--method", "naive", "--window", 20)
    assert "Left out: 60 of the 100 photos" in text
    assert "the earlier 20 photos" in text


def test_a_recorded_video_is_replayed_as_it_ran_and_tuned(colours, tmp_path):
    video = write_video(tmp_path / "belt.avi", visits(45 * 30))
    edge("run", "--model", colours, "--source", video, "--record", "s.npz", "--output", "e.jsonl")
    # With the run's own decisions for truth, a faithful replay makes no error.
    lines = [f"{e['frame']},{e['frame'] + 1},{e['label']}" for e in read_events("e.jsonl")]
    (tmp_path / "truth.csv").write_text("\n".join(lines))
    edge("evaluate", "s.npz", "--truth", "truth.csv", "--json", "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["methods"]["auto"]["accuracy"] == 1
    text = printed("s.npz", "--truth", "truth.csv")
    assert yaml.safe_load(text)["tracker"] == {"method": "auto", "window": 1000, "solve_every": 20}
    assert "qp and inverse were not tried" in text


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (19, "", "Too few visits"),
        (50, "--method qp", "needs a calibration"),
        (50, "--window 5m", "needs a recording with 'times'"),
        (50, "--window soon", "neither a whole number"),
        (50, "--plot p.doc", "must end in"),
    ],
)
def test_what_cannot_be_tuned_is_refused(rows, options, cause):
    scores = recording(np.arange(rows) % 2, calibration={}, times=None)
    assert cause in refusal("tune", saved(scores, "s.npz"), *options.split())
