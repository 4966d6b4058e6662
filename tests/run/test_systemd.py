import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from edge.run.systemd import Notifier
from tests.support.servers import program

UNIT = Path(__file__).resolve().parents[2] / "deploy/edge.service"


@pytest.fixture(params=["notify", "@edge-test-"])
def received(request, tmp_path, monkeypatch):
    """Listens as systemd does, on a file or an abstract socket. Returns what has come since."""
    monkeypatch.chdir(tmp_path)  # a socket's whole path must be short
    address = f"{request.param}{uuid.uuid4().hex}"
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.delenv("WATCHDOG_USEC", raising=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address.replace("@", "\0"))

        def drain():
            messages = []
            with suppress(BlockingIOError):
                while True:
                    messages.append(listener.recv(100, socket.MSG_DONTWAIT).decode())
            return messages

        yield drain


def test_without_a_watchdog_only_readiness_and_stopping_are_sent(received):
    notifier = Notifier()
    notifier.ready()
    notifier.alive()
    notifier.stopping()
    assert received() == ["READY=1", "STOPPING=1"]


def test_the_watchdog_is_fed_four_times_in_its_deadline(received, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "60000000")
    notifier = Notifier()
    for now_s in range(60):
        with monkeypatch.context() as clock:
            clock.setattr("time.monotonic", lambda now_s=now_s: now_s)
            notifier.alive()
    assert received() == ["WATCHDOG=1"] * 4


def test_a_manager_that_does_not_read_blocks_nothing(received, caplog):
    notifier = Notifier()
    for _ in range(5000):
        notifier.ready()
    assert caplog.text.count("Cannot notify systemd") == 1


def test_outside_a_service_nothing_happens(monkeypatch, caplog):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    Notifier().ready()
    assert caplog.text == ""


@pytest.mark.parametrize(("typo", "accepted"), [("WatchdogSec", True), ("WatchdogSecs", False)])
def test_systemd_accepts_the_unit(tmp_path, typo, accepted):
    """It also checks that the program exists, and only warns of a key that it does not know."""
    text = UNIT.read_text().replace("/opt/edge/bin/edge", sys.executable)
    (tmp_path / UNIT.name).write_text(text.replace("WatchdogSec", typo))
    command = [program("systemd-analyze"), "verify", tmp_path / UNIT.name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0 and UNIT.name not in result.stderr) == accepted, result.stderr
