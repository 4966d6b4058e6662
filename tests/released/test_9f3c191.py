"""The two promises: what commit 9f3c191 stored still opens, and what its manual shows runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import edge
from edge.assembly import open_pipeline
from edge.config.loading import load_config
from tests.support import runs
from tests.support.runs import BLUE, NEAR_TIE, RED, read_events, write_photos


@pytest.fixture(autouse=True)
def _site(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("9f3c191"), tmp_path, dirs_exist_ok=True)
    write_photos(tmp_path / "photos", [NEAR_TIE, RED, BLUE])
    monkeypatch.chdir(tmp_path)


def run(*flags):
    said = runs.edge("run", "--model", "model", "--source", "photos", "--output", "e.jsonl", *flags)
    assert "Warning" not in said
    return said, read_events("e.jsonl")


def test_its_model_folder_and_calibration_give_the_same_event():
    _, [event, *_] = run()
    then = json.loads(Path("event.json").read_text())
    for candidate in [then, *then["top"]]:
        candidate["confidence"] = pytest.approx(candidate["confidence"], abs=1e-4)
    assert {field: event[field] for field in then} == then
    assert {"id", "time", "file"} <= event.keys()


def test_its_state_resumes():
    assert "66.76%  red" in runs.edge("prior", "state")
    said, [event, *_] = run("--state", "state")
    assert "resumes after 80 decisions" in said
    assert (event["raw_label"], event["label"]) == ("green", "red")
    assert "after 83 decisions" in runs.edge("prior", "state")


def test_its_prior_file_starts_a_run():
    _, [event, *_] = run("--start-prior", "prior.json")
    assert (event["raw_label"], event["label"]) == ("green", "red")


def test_its_recording_is_evaluated_with_its_calibration():
    said = runs.edge("evaluate", "recording.npz", "--truth", "truth.csv", "--json", "report.json")
    methods = json.loads(Path("report.json").read_text())["methods"]
    assert (methods["none"]["accuracy"], methods["qp"]["accuracy"]) == pytest.approx((11 / 13, 1))
    assert "own calibration was used" in " ".join(said.split())


def test_the_example_of_its_readme():
    num_classes, logits = 3, [0.0, 2.0, 1.0]

    tracker = edge.PriorTracker(num_classes)
    decision = tracker.step(logits)

    assert (decision.index, tracker.status.decisions) == (1, 1)


def test_the_example_of_its_method_page():
    num_classes, expected_counts, time_s = 10, np.arange(10) + 1, 5.0
    labels = np.arange(200) % 10
    logits = 4 * np.eye(10)[labels] + np.random.default_rng(0).normal(size=(200, 10))
    frame_logits = 9 * np.eye(10)[3] + 8 * np.eye(10)[7]

    calibration = edge.Calibration.fit(logits, labels)
    tracker = edge.PriorTracker(
        num_classes,
        calibration,
        method="auto",
        window="12h",
        solve_every=20,
        rules=edge.ClassRules(start=expected_counts, impossible=[3], protected=[7]),
        reject_below=0.5,
    )
    decision = tracker.step(frame_logits, time_s)

    assert (decision.index, decision.raw_index) == (7, 3)
    assert decision.top[0] == (7, decision.confidence)
    assert tracker.observe(frame_logits, 6.0) == tracker.raw_index(frame_logits) == 3
    tracker.advance(7.0)
    resumed = edge.PriorTracker(num_classes, calibration, window="12h")
    resumed.restore(tracker.to_arrays(), 0.0)
    assert resumed.status.decisions == 2
    assert resumed.log_prior.shape == resumed.prior.shape == (10,)
    assert resumed.inverse_temperature == 1 / calibration.temperature
    with pytest.raises(edge.InputError):
        tracker.step([1.0], 8.0)


def test_the_example_of_its_architecture_page(capsys):
    Path("site.yaml").write_text("model: model\nsource: photos\ngate: yes\n")

    class Printer:
        name, lost = "printer", 0

        def send(self, event):
            print(event.to_dict())

        def close(self): ...

    with open_pipeline(load_config(Path("site.yaml"))) as (pipeline, monitor):
        pipeline.sinks.append(Printer())
        pipeline.run()

    assert capsys.readouterr().out.count("'raw_label'") == monitor.status().cameras[0].events == 3
