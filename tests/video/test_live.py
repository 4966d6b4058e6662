"""The watchdog, over a test double of a camera that misbehaves on cue."""

import queue
import threading

import numpy as np
import pytest

from edge.core.errors import RunError
from edge.video import connection, freshness, live
from edge.video.capture import RefusedLoginError, opencv_pictures
from edge.video.freshness import FROZEN_S, Lag, Repeats
from edge.video.live import LiveSource
from edge.video.sources import open_source
from tests.support.runs import plain
from tests.support.servers import wait_for


class CaptureDouble:
    """Waits without limit, as a stuck driver does, for what the test puts in `script`."""

    def __init__(self):
        self.script = queue.Queue()
        self.released = False

    def isOpened(self):  # noqa: N802
        return True

    def read(self):
        step = self.script.get()
        if isinstance(step, Exception):
            raise step
        return step is not None, step

    def release(self):
        self.released = True


class CameraDouble:
    name, timed, recovers = "the double", False, True

    def __init__(self):
        self.captures = []

    def read(self):
        self.captures.append(CaptureDouble())
        yield from opencv_pictures(self.captures[-1])

    def send(self, number, *steps):
        wait_for(lambda: len(self.captures) > number)
        for step in steps:
            self.captures[number].script.put(step)


class Consumer:
    """Takes one frame each time that it is asked, on a thread, as the loop does."""

    def __init__(self, source):
        self.source, self._frames, self._taken = source, source.frames(), queue.Queue()

    def ask(self):
        threading.Thread(target=lambda: self._taken.put(next(self._frames, None))).start()

    def frame(self):
        return self._taken.get(timeout=60)


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setattr(connection, "CATCH_UP_S", 0)
    monkeypatch.setattr(live, "RETRIES_S", (0.001, 0.01))
    for limit in ("MAX_AGE_S", "HICCUP_S", "SILENCE_LIMIT_S", "OPENING_LIMIT_S"):
        monkeypatch.setattr(connection, limit, 100)  # Each test shortens its own.
    return CameraDouble()


@pytest.fixture
def consumer(camera):
    consumer = Consumer(LiveSource(camera))
    yield consumer
    consumer.source.close()
    for capture in camera.captures:
        capture.script.put(None)
    wait_for(lambda: all(capture.released for capture in camera.captures))


def first_frame(camera, consumer):
    consumer.ask()
    camera.send(0, plain(0))
    return consumer.frame()


def drain(capture):
    """Wait until the reader has dealt with all that it was sent."""
    wait_for(lambda: capture.script.empty() and capture.script.not_empty._waiters)


def test_the_newest_frame_wins_and_drops_are_counted(camera, consumer):
    first_frame(camera, consumer)
    camera.send(0, plain(1), plain(2), plain(3))
    drain(camera.captures[0])
    consumer.ask()
    frame = consumer.frame()
    assert (frame.index, frame.picture.max(), consumer.source.dropped) == (3, 3, 2)


def test_a_frame_that_waited_too_long_is_not_given(camera, consumer, monkeypatch):
    first_frame(camera, consumer)
    camera.send(0, plain(1))
    drain(camera.captures[0])
    monkeypatch.setattr(connection, "MAX_AGE_S", 0)
    assert consumer.source._readers[0]._newest is not None
    consumer.ask()
    wait_for(lambda: consumer.source._readers[0]._newest is None)
    consumer.source.close()
    assert consumer.frame() is None


@pytest.mark.parametrize("fault", [None, RuntimeError("rtsp://me:s3cr@cam"), np.zeros((4, 4))])
def test_a_fault_gives_a_new_connection_and_no_old_frame(camera, consumer, fault, caplog):
    first_frame(camera, consumer)
    camera.send(0, plain(1), fault)
    wait_for(lambda: camera.captures[0].released)
    consumer.ask()
    camera.send(1, plain(2))
    frame = consumer.frame()
    assert (frame.index, frame.picture.max()) == (2, 2)
    assert (consumer.source.reconnects, consumer.source.dropped) == (1, 1)
    assert "No picture from the double" in caplog.text
    assert "s3cr" not in caplog.text


def test_stuck_readers_are_left_behind_but_only_so_many(camera, consumer, monkeypatch, caplog):
    monkeypatch.setattr(connection, "SILENCE_LIMIT_S", 0.02)
    monkeypatch.setattr(connection, "OPENING_LIMIT_S", 0.02)
    consumer.ask()
    wait_for(lambda: "its driver is stuck" in caplog.text)
    wait_for(lambda: len(camera.captures) >= live.MAX_STUCK_READERS)  # A thread may start late.
    assert sum(not capture.released for capture in camera.captures) == live.MAX_STUCK_READERS
    assert caplog.text.count("stopped answering") == 1
    monkeypatch.setattr(connection, "SILENCE_LIMIT_S", 100)
    monkeypatch.setattr(connection, "OPENING_LIMIT_S", 100)
    stuck = len(camera.captures)
    for number in range(stuck):
        camera.send(number, plain(1))  # the old frame that a driver gives when it comes back
    camera.send(stuck, plain(2))
    assert consumer.frame().picture.max() == 2


def test_a_frame_after_a_hiccup_is_taken_for_a_backlog(camera, consumer, monkeypatch):
    first_frame(camera, consumer)
    camera.send(0, plain(1))
    drain(camera.captures[0])
    monkeypatch.setattr(connection, "HICCUP_S", -1000)
    monkeypatch.setattr(connection, "CATCH_UP_S", 100)
    camera.send(0, plain(2))
    drain(camera.captures[0])
    consumer.ask()
    assert consumer.frame().picture.max() == 1


def test_a_frozen_picture_is_not_given_again_after_a_reconnect(camera, consumer, monkeypatch):
    frozen, fresh = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    consumer.ask()
    camera.send(0, frozen)
    consumer.frame()
    monkeypatch.setattr(freshness, "FROZEN_S", 0)
    monkeypatch.setattr(freshness, "CHECKSUM_EVERY_S", 0)
    camera.send(0, frozen)
    wait_for(lambda: camera.captures[0].released)
    monkeypatch.setattr(freshness, "CHECKSUM_EVERY_S", 100)
    consumer.ask()
    camera.send(1, frozen)
    camera.send(2, fresh)
    assert consumer.frame().picture is fresh


def test_a_camera_that_cannot_recover_in_this_process_ends_the_run(camera):
    camera.recovers = False
    camera.read = lambda: (picture for picture in ())
    with pytest.raises(RunError, match="for its service to restart it") as end:
        list(LiveSource(camera).frames())
    assert end.value.exit_status == 1


def test_a_slow_exit_is_explained(camera, consumer, monkeypatch, caplog):
    first_frame(camera, consumer)
    drain(camera.captures[0])
    monkeypatch.setattr(connection, "QUIET_EXIT_S", 0)
    monkeypatch.setattr(connection, "OPEN_TIMEOUT_S", 0)
    with caplog.at_level("INFO", "edge"):
        connection._let_readers_finish()
    assert "for a camera that does not answer" in caplog.text


def test_an_absent_camera_is_waited_for_with_one_message(caplog, monkeypatch):
    waits_s = []
    source = open_source("/dev/v4l/by-id/no-such-camera?width=640&height=480&fps=30")

    def wait(seconds):
        waits_s.append(seconds)
        if len(waits_s) == 6:
            source.close()

    monkeypatch.setattr(source._closed, "wait", wait)
    assert list(source.frames()) == []
    assert waits_s == [0.25, 0.5, 1, 2, 2, 2]
    assert caplog.text.count("it is not plugged in") == 1


def test_a_refused_login_is_tried_again_only_after_minutes(camera, monkeypatch):
    waits_s, source = [], LiveSource(camera)

    def read():
        raise RefusedLoginError

    def wait(seconds):
        waits_s.append(seconds)
        if len(waits_s) == 5:
            source.close()

    camera.read = read
    monkeypatch.setattr(source._closed, "wait", wait)
    assert list(source.frames()) == []
    assert waits_s == [120, 300, 900, 1800, 1800]


@pytest.mark.parametrize(
    ("speed", "too_long"), [(1, False), (0.999, False), (0, False), (0.8, True)]
)
def test_lag_is_told_from_a_drifting_or_missing_clock(speed, too_long):
    lag = Lag()
    assert any(lag.is_too_long(now_s, speed * now_s) for now_s in range(20_000)) == too_long


def test_only_a_picture_with_detail_that_never_changes_is_frozen():
    def frozen(picture_at):
        repeats = Repeats()
        return any(repeats.is_frozen(t, picture_at(t)) for t in range(int(2 * FROZEN_S)))

    noise = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    assert frozen(lambda now_s: noise[0])
    assert not frozen(lambda now_s: noise[now_s // 10 % 2])
    assert not frozen(lambda now_s: plain(16))
