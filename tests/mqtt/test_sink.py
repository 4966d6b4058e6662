import signal
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from edge.config.mqtt import MqttConfig
from edge.mqtt.link import Link
from tests.support.broker import Broker, Watcher, retained
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

EVENTS = "edge/shed/camera/event"
DEVICE = "edge/shed/availability"


def frames(watcher):
    return [event["frame"] for event in watcher.objects(EVENTS)]


def test_a_run_that_ends_at_once_still_delivers_and_says_goodbye(broker, watcher, start):
    device = start(broker.config())
    device.see(times=50)
    device.close()
    watcher.sync()
    assert frames(watcher) == list(range(50))
    assert device.sink.lost == 0
    kept = retained(broker)
    assert kept[DEVICE] == kept["edge/shed/camera/availability"] == "offline"
    assert kept["edge/shed/camera/last"] == watcher.texts(EVENTS)[-1]
    assert EVENTS not in kept


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_broker_restart_loses_no_event_that_fitted_in_the_queue(tmp_path, start, caplog, how):
    with Broker(tmp_path, "persistence true") as broker, Watcher(broker, name="keeper") as watcher:
        broker.stop()  # saves the watcher's subscription, so that it misses nothing
        broker.start()
        device = start(broker.config(queue=200))
        watcher.wait_until(DEVICE, "online")
        broker.stop(how)
        device.see(times=230)
        assert device.sink.lost == 30
        broker.start()
        wait_for(lambda: len(frames(watcher)) >= 200)
        device.see()
        wait_for(lambda: 230 in frames(watcher))
        assert frames(watcher) == [*range(200), 230]
        assert device.sink.lost == 30
    assert caplog.text.count("the queue of 200 is full") == 1


def test_events_in_flight_when_the_broker_dies_are_sent_again(tmp_path, start):
    with Broker(tmp_path, "persistence true") as broker, Watcher(broker, name="keeper") as watcher:
        broker.stop()
        broker.start()
        device = start(broker.config())
        watcher.wait_until("edge/shed/camera/availability", "online")
        broker.freeze()
        device.see(times=40)
        wait_for(lambda: device.sink._outbox._taken)
        broker.stop(signal.SIGKILL)
        broker.start()
        wait_for(lambda: 39 in frames(watcher))
        assert frames(watcher) == list(range(40))


def test_nothing_overtakes_what_is_sent_again(tmp_path, start, monkeypatch):
    welcomed = Link._welcomed

    def welcomed_slowly(*arguments):
        """paho sends again only after this call, and a busy machine can hold it up as long."""
        welcomed(*arguments)
        time.sleep(0.2)

    monkeypatch.setattr(Link, "_welcomed", welcomed_slowly)
    with Broker(tmp_path, "persistence true") as broker, Watcher(broker, name="keeper") as watcher:
        broker.stop()
        broker.start()
        device = start(broker.config(discovery=False))
        wait_for(lambda: watcher.texts("edge/shed/camera/status"))
        broker.freeze()
        device.see()
        wait_for(lambda: device.sink._outbox._taken)
        broker.stop(signal.SIGKILL)
        wait_for(lambda: not device.sink._is_connected)
        device.see()
        broker.start()
        wait_for(lambda: len(frames(watcher)) >= 2)
        assert frames(watcher) == [0, 1]


def test_a_broker_that_is_absent_at_the_start_gets_the_events_later(broker, start, caplog):
    broker.stop()
    device = start(broker.config())
    device.see(times=3)
    wait_for(lambda: "Connection refused" in caplog.text)
    broker.start()
    wait_for(lambda: '"frame": 2' in retained(broker).get("edge/shed/camera/last", ""))
    device.close()
    assert device.sink.lost == 0
    assert caplog.text.count("Connection refused") == 1


@pytest.mark.parametrize("lossless", [False, True])
def test_with_no_broker_nothing_waits_and_every_event_is_counted(broker, start, caplog, lossless):
    broker.stop()
    device = start(broker.config(queue=5), lossless=lossless)
    device.see(times=8)
    device.close()
    assert device.sink.lost == 8
    assert "Events not delivered to MQTT at exit: 5" in caplog.text


def test_closing_gives_up_on_a_frozen_broker(broker, watcher, start, monkeypatch):
    monkeypatch.setattr("edge.mqtt.sink.CLOSE_TIMEOUT_S", 0.2)
    device = start(broker.config())
    watcher.wait_until(DEVICE, "online")
    broker.freeze()
    device.see(times=25)
    device.close()
    assert device.sink.lost == 25
    wait_for(lambda: "mqtt" not in [thread.name for thread in threading.enumerate()])


def test_recorded_input_waits_for_room_in_the_queue(broker, watcher, start):
    device = start(broker.config(queue=20), lossless=True)
    device.see(times=300)
    device.close()
    watcher.sync()
    assert frames(watcher) == list(range(300))


def test_a_camera_is_unavailable_on_its_own_or_when_the_loop_stalls(broker, watcher, start):
    device = start(broker.config(), cameras=("left", "right"))
    watcher.wait_until("edge/shed/left/availability", "online")
    device.connected["left"] = False
    watcher.wait_until("edge/shed/left/availability", "offline")
    assert watcher.texts("edge/shed/right/availability") == watcher.texts(DEVICE) == ["online"]
    device.stalled = True
    watcher.wait_until("edge/shed/right/availability", "offline")


def test_a_late_event_arrives_while_its_camera_is_available(broker, watcher, start):
    device = start(broker.config())
    device.connected["camera"] = False
    watcher.wait_until("edge/shed/camera/availability", "offline")
    device.see()
    wait_for(lambda: frames(watcher))
    before = watcher.messages[[each.topic for each in watcher.messages].index(EVENTS) - 1]
    assert (before.topic, before.payload) == ("edge/shed/camera/availability", b"online")


def test_a_broker_that_forgot_everything_is_told_again(broker, start):
    broker.stop()  # The first report must already count the event.
    start(broker.config()).see()
    broker.start()
    wait_for(lambda: "edge/shed/camera/last" in retained(broker))
    before = retained(broker)
    assert "homeassistant/device/edge_shed/camera/config" in before
    broker.stop(signal.SIGKILL)
    broker.start()
    wait_for(lambda: retained(broker) == before)


def test_discovery_is_sent_again_when_home_assistant_restarts(broker, watcher, start):
    start(broker.config(discovery_prefix="house"))
    watcher.wait_until(DEVICE, "online")
    watcher.publish("house/status", "online")
    wait_for(lambda: len(watcher.texts("house/device/#")) == 2)


def test_discovery_can_be_turned_off(broker, start):
    start(broker.config(discovery=False, prefix="farm/barn")).close()
    assert {topic.rsplit("/shed/")[0] for topic in retained(broker)} == {"farm/barn"}


def test_two_devices_with_one_name_are_told_so(broker, start, caplog):
    start(broker.config())
    start(broker.config())
    wait_for(lambda: "if another device is called 'shed', set mqtt.device" in caplog.text)


class DeafBrokerDouble(socketserver.BaseRequestHandler):
    """Accepts an MQTT 5 login, and acknowledges nothing after it."""

    def handle(self):
        self.request.recv(4096)
        self.request.sendall(bytes([0x20, 3, 0, 0, 0]))
        with suppress(OSError):
            while self.request.recv(4096):
                pass


def test_a_broker_that_never_acknowledges_does_not_stall_a_recorded_run(start, monkeypatch, caplog):
    monkeypatch.setattr("edge.mqtt.sink.ANSWER_TIMEOUT_S", 0.1)
    monkeypatch.setattr("edge.mqtt.connection.READ_TIMEOUT_S", 0.1)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), DeafBrokerDouble) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        device = start(
            MqttConfig(host="127.0.0.1", port=server.server_address[1], queue=5), lossless=True
        )
        device.see(times=50)
        device.close()
        server.shutdown()
    assert device.sink.lost == 50
    assert "it acknowledges nothing" in caplog.text
