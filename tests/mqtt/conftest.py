from contextlib import ExitStack, closing

import pytest

from tests.support.broker import Broker, Watcher
from tests.support.device import Device


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def watcher(broker):
    with Watcher(broker) as watching:
        yield watching


@pytest.fixture
def start(monkeypatch):
    """Starts devices, which retry and report sooner than usual, and closes them afterwards."""
    monkeypatch.setattr("edge.mqtt.link.FIRST_RETRY_S", 0.02)
    monkeypatch.setattr("edge.mqtt.link.LONGEST_RETRY_S", 0.1)
    monkeypatch.setattr("edge.mqtt.sink.AVAILABILITY_EVERY_S", 0.05)
    monkeypatch.setattr("edge.mqtt.connection.QUIET_S", 0.02)
    with ExitStack() as devices:
        yield lambda *args, **keys: devices.enter_context(closing(Device(*args, **keys)))
