import errno

import numpy as np
import pytest

from edge import Decider
from edge.core.errors import InputError
from edge.store.state import SavedState, StateFolder
from tests.support.servers import wait_for

LABELS = ("red", "green", "blue")


def run_once(path, steps=0, model="one", start_s=0.0, **options):
    """Resume a tracker, show it `steps` of red, and save it."""
    state, decider = StateFolder(path, model, 600), Decider(LABELS, **options)
    state.load("camera", decider, start_s)
    state.keep("camera", decider)
    for step in range(steps):
        decider.tracker.observe([4.0, 0, 0], start_s + step)
    state.save()
    state.close()
    return decider.tracker


def test_a_restart_resumes(tmp_path):
    before, after = run_once(tmp_path, 50), run_once(tmp_path)
    assert after.status.decisions == 50
    assert np.array_equal(after.log_prior, before.log_prior)


@pytest.mark.parametrize("start_s", [0.0, 4e9])
def test_the_clock_may_be_anywhere_after_a_restart(tmp_path, start_s):
    run_once(tmp_path, 50, start_s=1.8e9, window="10m")
    assert run_once(tmp_path, 1, start_s=start_s, window="10m").prior[0] > 0.8


def test_a_changed_window_keeps_what_fits(tmp_path):
    run_once(tmp_path, 50, method="naive")
    assert run_once(tmp_path, 1, method="naive", window=20, solve_every=1).status.memory == 20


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
        run_once(tmp_path, 50)
        damage(file := tmp_path / "camera.state.npz")
        damaged = file.read_bytes()
        assert run_once(tmp_path).status.decisions == 0
        assert (tmp_path / f"camera.state.npz.aside-{number}").read_bytes() == damaged
    assert "starts cold" in caplog.text


def test_another_models_state_is_set_aside(tmp_path, caplog):
    run_once(tmp_path, 50)
    assert run_once(tmp_path, model="two").status.decisions == 0
    assert "another model" in caplog.text


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    first = StateFolder(tmp_path, "one", 600)
    with pytest.raises(InputError, match="Another edge process"):
        run_once(tmp_path)
    first.close()
    assert run_once(tmp_path, 1).status.decisions == 1


def test_nothing_is_written_when_nothing_was_learnt(tmp_path):
    run_once(tmp_path, 5)
    inode = (tmp_path / "camera.state.npz").stat().st_ino
    run_once(tmp_path)
    assert (tmp_path / "camera.state.npz").stat().st_ino == inode


def test_a_failed_save_is_counted_and_tried_again(tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    state, decider = StateFolder(tmp_path, "one", 1e-6), Decider(LABELS)
    state.keep("camera", decider)
    decider.tracker.observe([4.0, 0, 0])
    with monkeypatch.context() as patch:
        patch.setattr(SavedState, "save", full)
        wait_for(lambda: state.save_if_due() or state.lost)
    wait_for(lambda: state.save_if_due() or (tmp_path / "camera.state.npz").exists())
    state.close()
    assert "No space left" in caplog.text


def test_a_prior_that_had_expired_stays_expired_after_a_restart(tmp_path):
    run_once(tmp_path, 50, window="10m")
    state, decider = StateFolder(tmp_path, "one", 600), Decider(LABELS, window="10m")
    state.load("camera", decider, 0.0)
    state.keep("camera", decider)
    decider.tracker.advance(3_600.0)
    state.save()
    state.close()
    assert run_once(tmp_path, window="10m").prior == pytest.approx([1 / 3] * 3)


def test_a_reworded_label_keeps_the_state(tmp_path):
    run_once(tmp_path, 50)
    state, decider = StateFolder(tmp_path, "one", 600), Decider(("crimson", *LABELS[1:]))
    assert state.load("camera", decider, 0.0)
    assert decider.tracker.status.decisions == 50
    state.close()
