"""A till that asks for decisions, and names them, over HTTP and over MQTT."""

import base64
import json
import signal
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from edge.assembly import open_pipeline
from edge.config.loading import load_config
from edge.core.limits import MAX_REQUEST_BYTES
from edge.core.records import Frame
from tests.support.broker import Broker, Watcher
from tests.support.loop import SourceDouble, looping
from tests.support.runs import BLUE, GREEN, RED, ask, edge, plain, running, teach, write_photos
from tests.support.servers import free_port, listening, wait_for

pytestmark = pytest.mark.slow

COLOURS = {"red": RED, "green": GREEN, "blue": BLUE}


def png(colour):
    return cv2.imencode(".png", plain(colour))[1].tobytes()


@contextmanager
def till(model, folder, *flags):
    port = free_port()
    options = "--gate", "request", "--web", port, "--history", folder / "h", "--threads", 1
    with running("run", *flags, "--model", model, *options):
        wait_for(lambda: listening(port))
        yield port


class ScaleDouble(SourceDouble):
    """A live camera over a scale, on which `colour` lies."""

    colour = (0, 0, 0)

    def frames(self):
        while not self.closed.wait(0.002):
            times = time.monotonic(), time.time(), time.perf_counter()
            yield Frame(0, plain(self.colour), *times)


def test_each_of_200_names_lands_on_its_own_item(colours, monkeypatch):
    scale, port, sold = ScaleDouble([], live=True), free_port(), {}
    monkeypatch.setattr("edge.run.camera.open_source", lambda *_: scale)
    config = load_config(None, model=colours, source="0", gate="request", web=str(port), threads=1)
    with open_pipeline(config) as (pipeline, _), looping(pipeline):
        for number, item in enumerate(np.random.default_rng(0).choice(list(COLOURS), 200).tolist()):
            scale.colour = COLOURS[item]
            status, event = ask(port, f"/classify?key={number}", "POST")
            assert (status, event["label"]) == (200, item)
            assert teach(port, event["id"], item) == 200
            sold[event["id"]] = item
        stored = ask(port, "/events?limit=1000")[1]["events"]
        scale.fault = "it is not plugged in"
        assert ask(port, "/classify", "POST")[0] == 503
    assert {event["id"]: event["taught_label"] for event in stored} == sold
    assert len(sold) == 200


def test_a_key_outlasts_a_kill_and_bad_requests_store_nothing(colours, tmp_path):
    with till(colours, tmp_path) as port:
        first = ask(port, "/classify?key=sale-1", "POST", png(RED))
    with till(colours, tmp_path) as port:
        assert ask(port, "/classify", "POST", png(BLUE), **{"Idempotency-Key": "sale-1"}) == first
        too_long = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
        refusals = [
            ask(port, "/classify?camera=other", "POST", png(RED)),
            ask(port, "/classify?kye=1", "POST", png(RED)),
            ask(port, "/classify", "POST", b"words"),
            ask(port, "/classify", "POST", **too_long),
            ask(port, "/classify", "POST"),
        ]
        assert [status for status, _ in refusals] == [404, 400, 400, 413, 503]
        assert all(answer["error"] for _, answer in refusals)
        assert ask(port, "/healthz")[0] == 200
        assert ask(port, "/counts")[1]["total"] == 1
    assert (first[0], first[1]["label"]) == (200, "red")


def test_the_same_over_mqtt(colours, tmp_path):
    with Broker(tmp_path) as broker, Watcher(broker) as watcher:
        config = tmp_path / "edge.yaml"
        config.write_text(f"mqtt: {{host: 127.0.0.1, port: {broker.port}, device: till}}")
        with till(colours, tmp_path, config):
            watcher.wait_until("edge/till/availability", "online")
            request = json.dumps({"key": 7, "picture": base64.b64encode(png(BLUE)).decode()})
            for count, payload in enumerate([request, request, "", '{"picture": "?"}', "[]"], 1):
                watcher.publish("edge/till/classify", payload)
                wait_for(lambda n=count: len(watcher.texts("edge/till/classify/result")) == n)
            first, again, *refused = watcher.objects("edge/till/classify/result")
    assert first == again == {"key": "7", "ok": True, "event": watcher.objects("edge/+/+/event")[0]}
    assert (first["event"]["label"], len(watcher.texts("edge/+/+/event"))) == ("blue", 1)
    assert [(x["ok"], bool(x["error"])) for x in refused] == [(False, True)] * 3


def test_events_that_waited_for_the_broker_are_sent_after_a_restart(colours, tmp_path):
    def run(name):
        photos = write_photos(tmp_path / name, [COLOURS[name]] * 3)
        edge("run", config, "--model", colours, "--source", photos)

    with Broker(tmp_path, "persistence true") as broker, Watcher(broker, name="keeper") as watcher:
        config = tmp_path / "edge.yaml"
        config.write_text(f"history: h\nmqtt: {{host: 127.0.0.1, port: {broker.port}}}")
        run("red")
        watcher.sync()
        broker.stop(signal.SIGTERM)
        run("green")
        broker.start()
        run("blue")
        wait_for(lambda: len(watcher.texts("edge/+/+/event")) >= 9)
        labels = [event["label"] for event in watcher.objects("edge/+/+/event")]
    assert labels == ["red"] * 3 + ["green"] * 3 + ["blue"] * 3
