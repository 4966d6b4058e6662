import errno

import numpy as np
import pytest

from edge import PriorTracker
from edge.core.errors import InputError
from edge.store.state import SavedState, StateFolder
from tests.support.servers import wait_for

LABELS = ("red", "green", "blue")


def session(path, steps=0, model="one", start_s=0.0, **options):
    """Resume a tracker, show it `steps` of red, and save it."""
    state, tracker = StateFolder(path, model, LABELS, 600), PriorTracker(3, **options)
    state.load("camera", tracker, start_s)
    state.keep("camera", tracker)
    for step in range(steps):
        tracker.observe([4.0, 0, 0], start_s + step)
    state.save()
    state.close()
    return tracker


def test_a_restart_resumes(tmp_path):
    before, after = session(tmp_path, 50), session(tmp_path)
    assert after.status.decisions == 50
    assert np.array_equal(after.log_prior, before.log_prior)


@pytest.mark.parametrize("start_s", [0.0, 4e9])
def test_the_clock_may_be_anywhere_after_a_restart(tmp_path, start_s):
    session(tmp_path, 50, start_s=1.8e9, window="10m")
    assert session(tmp_path, 1, start_s=start_s, window="10m").prior[0] > 0.8


def test_a_changed_window_keeps_what_fits(tmp_path):
    session(tmp_path, 50, method="naive")
    assert session(tmp_path, 1, method="naive", window=20, solve_every=1).status.memory == 20


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-100]),
        lambda file: np.savez(file, other=[1]),
        lambda file: np.savez(file, **{**np.load(file), "version": 99}),
    ],
)
def test_unusable_state_is_set_aside_whole(tmp_path, caplog, damage):
    for number in (1, 2):
        session(tmp_path, 50)
        damage(file := tmp_path / "camera.state.npz")
        damaged = file.read_bytes()
        assert session(tmp_path).status.decisions == 0
        assert (tmp_path / f"camera.state.npz.aside-{number}").read_bytes() == damaged
    assert "starts cold" in caplog.text


def test_another_models_state_is_set_aside(tmp_path, caplog):
    session(tmp_path, 50)
    assert session(tmp_path, model="two").status.decisions == 0
    assert "another model" in caplog.text


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    first = StateFolder(tmp_path, "one", LABELS, 600)
    with pytest.raises(InputError, match="Another edge process"):
        session(tmp_path)
    first.close()
    assert session(tmp_path, 1).status.decisions == 1


def test_nothing_is_written_when_nothing_was_learnt(tmp_path):
    session(tmp_path, 5)
    inode = (tmp_path / "camera.state.npz").stat().st_ino
    session(tmp_path)
    assert (tmp_path / "camera.state.npz").stat().st_ino == inode


def test_a_failed_save_is_counted_and_tried_again(tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    state, tracker = StateFolder(tmp_path, "one", LABELS, 1e-6), PriorTracker(3)
    state.keep("camera", tracker)
    tracker.observe([4.0, 0, 0])
    with monkeypatch.context() as patch:
        patch.setattr(SavedState, "save", full)
        wait_for(lambda: state.save_if_due() or state.lost)
    wait_for(lambda: state.save_if_due() or (tmp_path / "camera.state.npz").exists())
    state.close()
    assert "No space left" in caplog.text


def test_a_prior_that_had_expired_stays_expired_after_a_restart(tmp_path):
    session(tmp_path, 50, window="10m")
    state, tracker = StateFolder(tmp_path, "one", LABELS, 600), PriorTracker(3, window="10m")
    state.load("camera", tracker, 0.0)
    state.keep("camera", tracker)
    tracker.advance(3_600.0)
    state.save()
    state.close()
    assert session(tmp_path, window="10m").prior == pytest.approx([1 / 3] * 3)


def test_a_reworded_label_keeps_the_state(tmp_path):
    session(tmp_path, 50)
    state, tracker = StateFolder(tmp_path, "one", ("crimson", *LABELS[1:]), 600), PriorTracker(3)
    assert state.load("camera", tracker, 0.0)
    assert tracker.status.decisions == 50
    state.close()
