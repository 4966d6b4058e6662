"""`edge run` itself, with a broker and a stand-in for systemd's socket."""

import os
import socket
import subprocess
import sys

import pytest
from PIL import Image

from tests.support.broker import retained
from tests.support.models import colour_model
from tests.support.servers import free_port

pytestmark = pytest.mark.slow

PHOTOS = 220  # enough for a prior worth sharing


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return colour_model(tmp_path_factory.mktemp("model") / "colours")


@pytest.fixture
def command(tmp_path, model, broker):
    def make(device, source):
        config = tmp_path / f"{device}.yaml"
        mqtt = f"{{host: 127.0.0.1, port: {broker.port}, device: {device}, fleet: paints}}"
        config.write_text(f"model: {model}\nsource: {source}\nmqtt: {mqtt}\n")
        return [sys.executable, "-m", "edge", "run", config]

    return make


def photos(folder, colour, count):
    folder.mkdir()
    for number in range(count):
        Image.new("RGB", (32, 32), colour).save(folder / f"{number}.png")
    return folder


def test_a_recorded_run_delivers_and_its_prior_starts_a_newcomer(tmp_path, command, watcher):
    subprocess.run(command("old", photos(tmp_path / "red", "red", PHOTOS)), check=True)
    watcher.publish("edge/fleet/paints/odd/camera", "not a prior", retain=True)
    near_tie = photos(tmp_path / "tie", (120, 124, 0), 1)
    newcomer = subprocess.run(command("new", near_tie), check=True, capture_output=True, text=True)
    watcher.sync()
    frames = [event["frame"] for event in watcher.objects("edge/old/camera/event")]
    assert frames == list(range(PHOTOS))
    (first,) = watcher.objects("edge/new/camera/event")
    assert (first["raw_label"], first["label"]) == ("green", "red")
    assert "Starting from the prior of group 'paints'" in newcomer.stderr
    assert "Fleet messages ignored: 1." in newcomer.stdout
    assert watcher.texts("edge/fleet/paints/new/#") == []


def test_a_service_with_no_camera_stays_alive_and_leaves_its_will(command, broker, watcher):
    address = f"edge-test-{broker.port}"
    environment = os.environ | {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "400000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{address}")
        manager.settimeout(60)
        absent = f"rtsp://127.0.0.1:{free_port()}/camera"
        service = subprocess.Popen(command("shed", absent), env=environment)
        try:
            assert [manager.recv(100) for _ in range(3)] == [b"READY=1"] + [b"WATCHDOG=1"] * 2
            watcher.wait_until("edge/shed/availability", "online")
            watcher.wait_until("edge/shed/camera/availability", "offline")
        finally:
            service.kill()
            service.wait()
    watcher.wait_until("edge/shed/availability", "offline")
    assert retained(broker)["edge/shed/availability"] == "offline"
