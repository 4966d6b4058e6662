import shutil
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.outputs import recording
from edge.outputs.recording import ScoreRecorder
from edge.outputs.threaded import ThreadedSink
from edge.store.scores import ScoreSet, model_arrays
from tests.support.disk import room_for
from tests.support.events import make_event, make_frame
from tests.support.servers import wait_for

LABELS = ("a", "b", "c")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(recording, "PART_ROWS", 10)


def recording_to(path, labels, calibration=None, training_prior=None):
    return ScoreRecorder(path, model_arrays(labels, calibration or {}, training_prior))


def send(recorder, numbers, classes=3, camera="camera", file=None):
    for number in numbers:
        event = make_event(frame=make_frame(number, file=file), camera=camera)
        recorder.send(replace(event, logits=np.full(classes, number, np.float32)))


def test_each_run_keeps_the_recordings_before_it(tmp_path):
    for rows in (1, 2, 3):
        with closing(recording_to(tmp_path / "s.npz", LABELS)) as recorder:
            send(recorder, range(rows))
    kept = {path.name: len(ScoreSet.load(path).logits) for path in tmp_path.iterdir()}
    assert kept == {"s-1.npz": 1, "s-2.npz": 2, "s.npz": 3}


def test_rows_of_several_cameras_and_parts_make_one_plain_npz(tmp_path, small_parts):
    recorder = recording_to(tmp_path / "s.npz", LABELS, {"bias": np.ones(3)}, np.array([2, 1, 1]))
    send(recorder, range(15), camera="in")
    send(recorder, range(15, 25), camera="the yard", file="mésange.jpg")
    recorder.close()
    recorder.close()
    assert [path.name for path in tmp_path.iterdir()] == ["s.npz"]
    with np.load(tmp_path / "s.npz") as arrays:
        assert arrays["logits"].tolist() == [[number] * 3 for number in range(25)]
        assert arrays["frames"].tolist() == list(range(25))
        assert arrays["times"] == pytest.approx(np.arange(25) / 15)
        assert arrays["cameras"].tolist() == ["in"] * 15 + ["the yard"] * 10
        assert arrays["files"].tolist() == [""] * 15 + ["mésange.jpg"] * 10
    scores = ScoreSet.load(tmp_path / "s.npz")
    assert (scores.classes, scores.calibration["bias"].tolist()) == (LABELS, [1, 1, 1])
    assert scores.training_prior.tolist() == [0.5, 0.25, 0.25]


@pytest.mark.slow
def test_memory_does_not_hold_the_recording(tmp_path):
    recorder = recording_to(tmp_path / "s.npz", [str(k) for k in range(5_000)])
    tracemalloc.start()
    send(recorder, range(2_000), classes=5_000)
    recorder.close()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "s.npz").stat().st_size / 5


def test_a_run_that_never_closed_leaves_a_readable_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "PART_EVERY_S", 0)
    send(recording_to(tmp_path / "s.npz", LABELS), range(4))
    [folder] = tmp_path.iterdir()
    restarted = recording_to(tmp_path / "s.npz", LABELS)
    send(restarted, [9])
    restarted.close()
    scores = ScoreSet.load(folder)
    assert (scores.frames.tolist(), scores.files) == ([0, 1, 2, 3], None)
    assert ScoreSet.load(tmp_path / "s.npz").frames.tolist() == [9]


def test_rows_that_meet_a_full_disk_are_counted_and_the_rest_are_kept(tmp_path, small_parts):
    recorder = recording_to(tmp_path / "s.npz", LABELS)
    with room_for(100):
        send(recorder, range(20))
    send(recorder, range(20, 35))
    recorder.close()
    assert recorder.lost == 20
    assert ScoreSet.load(tmp_path / "s.npz").frames.tolist() == list(range(20, 35))


def test_with_no_room_to_join_the_parts_they_and_the_earlier_file_stay(tmp_path, small_parts):
    (tmp_path / "s.npz").write_text("earlier")
    recorder = recording_to(tmp_path / "s.npz", LABELS)
    send(recorder, range(100))
    with room_for(3_000):
        recorder.close()
    [folder] = tmp_path.glob("*.parts")
    assert len(ScoreSet.load(folder)) == 100
    assert (tmp_path / "s.npz").read_text() == "earlier"


def test_a_run_with_no_decision_writes_nothing(tmp_path, caplog):
    recording_to(tmp_path / "s.npz", LABELS).close()
    assert not list(tmp_path.iterdir())
    assert "Nothing was recorded" in caplog.text


@pytest.mark.parametrize("name", ["file/s.npz", "."])
def test_a_path_that_cannot_work_is_refused_at_the_start(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        recording_to(tmp_path / name, LABELS)


def test_rows_reach_the_disk_with_their_date_while_no_event_comes(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.outputs.threaded.TICK_S", 0.01)
    with closing(ThreadedSink(recording_to(tmp_path / "s.npz", LABELS), lossless=True)) as sink:
        send(sink, range(3))
        wait_for(sink._idle)
        monkeypatch.setattr(recording, "PART_EVERY_S", 0)
        [part] = wait_for(lambda: list(tmp_path.glob("*.parts/0*.npz")))
        assert ScoreSet.load(part.parent).timestamps == pytest.approx([time.time()] * 3, abs=600)


def test_a_deleted_folder_costs_only_the_rows_that_were_in_it(tmp_path, small_parts):
    recorder = recording_to(tmp_path / "runs" / "s.npz", LABELS)
    send(recorder, range(15))
    shutil.rmtree(tmp_path / "runs")
    send(recorder, range(15, 25))
    recorder.close()
    assert ScoreSet.load(tmp_path / "runs" / "s.npz").frames.tolist() == list(range(10, 25))
    assert recorder.lost == 10
