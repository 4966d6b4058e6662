"""Decisions that are asked for, on the real loop, with a test double for the camera."""

import queue
import time
from contextlib import ExitStack, closing

import cv2
import pytest

from edge.classifier import Classifier
from edge.config.watching import Watching
from edge.core.errors import BusyError, InputError, NotFoundError, UnavailableError
from edge.core.limits import MAX_REQUEST_BYTES, MAX_WAITING_REQUESTS
from edge.core.records import Frame
from edge.decide.decider import Decider
from edge.run.camera import Camera
from edge.run.pipeline import Pipeline
from edge.run.requests import Requests
from edge.video.no_camera import NoCamera
from tests.support.loop import SinkDouble, SourceDouble, looping
from tests.support.runs import BLUE, GREEN, RED, plain
from tests.support.servers import wait_for


class CameraDouble(SourceDouble):
    """A live camera that gives a frame only when a test shows it one."""

    def __init__(self):
        super().__init__([], live=True)
        self._frames = queue.Queue()

    def show(self, colour, captured_s=None):
        times = time.monotonic(), time.time(), captured_s or time.perf_counter()
        self._frames.put(Frame(0, plain(colour), *times))

    def frames(self):
        yield from iter(self._frames.get, None)

    def close(self):
        self._frames.put(None)


@pytest.fixture
def serve(colours):
    classifier = Classifier.open(colours)
    folder = classifier.folder
    with ExitStack() as stack:

        def serve(source, gate="request"):
            settings = Watching(gate=gate)
            camera = Camera("scale", source, Decider(folder.labels), folder.preprocessing, settings)
            backend = stack.enter_context(closing(classifier.open_backend("onnxruntime", 1)))
            pipeline = Pipeline([camera], backend, [events := SinkDouble()])
            requests = Requests([camera], pipeline.feed)
            stack.enter_context(closing(requests))
            stack.enter_context(looping(pipeline))
            return requests.classify, camera, events

        yield serve


def png(colour):
    return cv2.imencode(".png", plain(colour))[1].tobytes()


@pytest.mark.parametrize(("gate", "labels"), [("request", ["blue"]), ("off", ["red", "blue"])])
def test_the_answer_is_of_the_next_frame_and_never_of_an_earlier_one(serve, gate, labels):
    classify, camera, events = serve(source := CameraDouble(), gate)
    before_s = time.perf_counter()
    answer = classify("scale")
    wait_for(lambda: camera._requests)
    source.show(RED, before_s)
    wait_for(lambda: camera.counts.frames and len(events) == len(labels) - 1)
    source.show(BLUE)
    assert answer.result()["label"] == "blue"
    assert [event.label for event in events] == labels
    assert events[-1].to_dict() == answer.result()


def test_a_picture_needs_no_camera(serve):
    classify, _, _ = serve(NoCamera())
    assert classify(picture=png(GREEN)).result()["label"] == "green"
    with pytest.raises(UnavailableError, match="send a picture"):
        classify().result()


def test_a_repeated_key_gets_the_first_answer_and_counts_once(serve):
    classify, camera, events = serve(NoCamera())
    answers = [classify(picture=png(colour), key="sale 1") for colour in (RED, BLUE)]
    assert answers[0].result() == answers[1].result() == classify(key="sale 1").result()
    assert classify(picture=png(BLUE), key="sale 2").result()["label"] == "blue"
    wait_for(lambda: camera.decider.tracker.status.decisions == 2)
    assert [event.label for event in events] == ["red", "blue"]


def test_a_request_that_got_no_frame_makes_no_late_event_and_may_be_repeated(serve, monkeypatch):
    classify, camera, events = serve(source := CameraDouble())
    with monkeypatch.context() as patch:
        patch.setattr("edge.run.requests.FRAME_TIMEOUT_S", 0.01)
        with pytest.raises(UnavailableError, match="gives no picture"):
            classify(key="sale 1").result()
    source.show(RED)
    wait_for(lambda: not camera._requests)
    again = classify(key="sale 1")
    wait_for(lambda: camera._requests)
    source.show(BLUE)
    assert [again.result()["label"]] == [event.label for event in events] == ["blue"]


def test_a_camera_that_is_down_is_refused_with_the_cause(serve):
    classify, _, _ = serve(source := CameraDouble())
    source.fault = "it is not plugged in"
    with pytest.raises(UnavailableError, match="No picture from scale: it is not plugged in"):
        classify().result()


def test_recorded_input_gives_one_frame_to_each_request(serve):
    classify, _, _ = serve(SourceDouble([RED, GREEN, BLUE, RED]))
    assert [classify().result()["label"] for _ in range(3)] == ["red", "green", "blue"]


def test_only_so_many_may_wait(serve, monkeypatch):
    monkeypatch.setattr("edge.run.requests.FRAME_TIMEOUT_S", 60)
    classify, camera, _ = serve(source := CameraDouble())
    answers = [classify() for _ in range(MAX_WAITING_REQUESTS)]
    with pytest.raises(BusyError):
        classify()
    wait_for(lambda: len(camera._requests) == MAX_WAITING_REQUESTS)
    source.show(RED)
    assert len({answer.result()["id"] for answer in answers}) == MAX_WAITING_REQUESTS


@pytest.mark.parametrize(
    ("asked", "error", "message"),
    [
        ({"camera": "scales"}, NotFoundError, "Did you mean 'scale'"),
        ({"key": ""}, InputError, "A key has"),
        ({"key": "k" * 201}, InputError, "A key has"),
        ({"picture": bytes(MAX_REQUEST_BYTES + 1)}, InputError, "over the limit"),
        ({"picture": b"not a picture"}, InputError, "JPEG, PNG"),
    ],
    ids=["camera", "empty key", "long key", "bytes", "text"],
)
def test_a_bad_request_makes_no_event(serve, asked, error, message):
    classify, _, events = serve(NoCamera())
    with pytest.raises(error, match=message):
        classify(**asked).result()
    assert events == []
