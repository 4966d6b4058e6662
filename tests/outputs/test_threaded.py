import threading

import numpy as np
import pytest

from edge.core import losses
from edge.core.losses import Losses
from edge.core.records import Pixels
from edge.outputs import threaded
from edge.outputs.threaded import ThreadedSink
from tests.support.events import make_event, make_frame
from tests.support.servers import wait_for

QUARTER_OF_THE_QUEUE = np.zeros(threaded.QUEUE_BYTES // 4 - 2**16, np.uint8)


class SinkDouble:
    """Notes what it is given, while `going` is set."""

    name = "double"
    lost = 0

    def __init__(self):
        self.got, self.going, self.closed = [], threading.Event(), False

    def send(self, event):
        self.going.wait()
        if event.index is None:
            raise ValueError("a fault in the sink")
        self.got.append(event.frame.index)

    def close(self):
        self.closed = True


@pytest.fixture
def sink():
    sink = SinkDouble()
    yield sink
    sink.going.set()


def send_large(runner, count):
    for index in range(count):
        runner.send(make_event(frame=make_frame(index, QUARTER_OF_THE_QUEUE)))


def test_live_events_past_the_queues_bytes_are_dropped_and_counted(sink, caplog):
    runner = ThreadedSink(sink, lossless=False)
    send_large(runner, 10)
    sink.going.set()
    runner.close()
    assert (sink.got, runner.lost, sink.closed) == ([0, 1, 2, 3], 6, True)
    assert caplog.messages == ["Cannot write the double output: it cannot keep up. Lost so far: 1."]


def test_events_wait_without_their_pictures_if_the_sink_wants_none(sink):
    runner = ThreadedSink(sink, lossless=False, pixels=Pixels.NONE)
    send_large(runner, 1000)
    sink.going.set()
    runner.close()
    assert sink.got == list(range(1000))


def test_recorded_input_waits_and_loses_nothing_even_if_larger_than_its_queue(sink):
    runner = ThreadedSink(sink, lossless=True)
    sender = threading.Thread(target=send_large, args=[runner, 50])
    sender.start()
    sender.join(0.2)
    assert sender.is_alive()
    sink.going.set()
    sender.join()
    runner.close()
    assert (sink.got, runner.lost) == (list(range(50)), 0)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_stuck_sink_holds_up_neither_the_loop_nor_the_exit(sink, monkeypatch, lossless):
    monkeypatch.setattr(threaded, "STUCK_S", 0.05)
    monkeypatch.setattr(threaded, "LIVE_DRAIN_S", 0.05)
    runner = ThreadedSink(sink, lossless)
    send_large(runner, 10)
    runner.close()
    runner.close()
    assert (sink.got, runner.lost) == ([], 10)


def test_a_fault_in_the_sink_costs_one_event(sink, caplog):
    sink.going.set()
    sink.lost = 5
    runner = ThreadedSink(sink, lossless=True)
    runner.send(make_event(None))
    runner.send(make_event(frame=make_frame(1)))
    runner.close()
    assert (sink.got, runner.lost) == ([1], 6)
    assert "a fault in the sink" in caplog.text


def test_frames_reach_only_a_viewer_and_in_order_with_events(sink):
    sink.going.set()
    blind = ThreadedSink(sink, lossless=True)
    blind.show("camera", make_frame())
    blind.close()
    sink.show = lambda camera, frame: sink.got.append(camera)
    runner = ThreadedSink(sink, lossless=True)
    runner.show("belt", make_frame())
    runner.send(make_event())
    wait_for(lambda: len(sink.got) == 2)
    runner.close()
    assert (sink.got, blind.lost) == (["belt", 0], 0)


def test_a_fault_that_comes_and_goes_is_reported_once_in_a_while(caplog, monkeypatch):
    caplog.set_level("INFO", "edge")
    counter = Losses("it")
    for _ in range(100):
        counter.add("full")
        counter.delivered()
    monkeypatch.setattr(losses, "QUIET_S", 0)
    counter.add("full", 5)
    assert caplog.messages == [
        "Cannot write it: full. Lost so far: 1.",
        "Writing it again. Lost so far: 1.",
        "Cannot write it: full. Lost so far: 105.",
    ]
