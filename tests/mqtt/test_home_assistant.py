"""The manual's entities and automation in a real Home Assistant, which needs its own Python.

python3.13 -m venv /tmp/ha && /tmp/ha/bin/pip install homeassistant paho-mqtt
HOME_ASSISTANT_PYTHON=/tmp/ha/bin/python pytest tests/mqtt/test_home_assistant.py
"""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.support.servers import wait_for

ROOT = Path(__file__).resolve().parents[3]
PYTHON = os.environ.get("HOME_ASSISTANT_PYTHON")
LABEL, VISIT = "sensor.feeder_label", "event.feeder_visit"

pytestmark = pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set")


class House:
    def __init__(self, journal):
        self._journal = journal

    @property
    def lines(self):
        return [json.loads(line) for line in self._journal.read_text().split("\n")[:-1]]

    @property
    def messages(self):
        return [line["message"] for line in self.lines if "message" in line]

    def last(self, entity):
        return {line.get("entity"): line for line in self.lines}.get(entity, {})

    def wait_until(self, entity, state):
        wait_for(lambda: self.last(entity).get("state") == state)


@contextmanager
def home_assistant(folder, broker):
    manual = (ROOT / "docs/home-assistant.md").read_text(encoding="utf-8")
    automation = yaml.safe_load(re.search(r"```yaml\n(alias:.*?)```", manual, re.DOTALL)[1])
    (folder / "configuration.yaml").touch()
    script = ROOT / "tests/support/home_assistant.py"
    command = [PYTHON, "-I", script, folder, str(broker.port), json.dumps(automation)]
    with (folder / "journal").open("w") as journal:
        process = subprocess.Popen(command, stdout=journal)
    try:
        yield House(folder / "journal")
    finally:
        process.kill()
        process.wait()


def test_from_a_camera_to_a_sensor_and_an_automation(tmp_path, broker, watcher, start):
    device = start(broker.config(device="feeder"))
    with home_assistant(tmp_path, broker) as house:
        watcher.wait_until("homeassistant/status", "online")
        house.wait_until(VISIT, "unknown")
        house.wait_until("sensor.feeder_tracker", "warming up")

        device.see("jay", times=3)
        house.wait_until(LABEL, "jay")
        house.wait_until("sensor.feeder_confidence", "75.0")
        wait_for(lambda: house.messages == ["A jay, 75 % sure"] * 3)

        device.connected["camera"] = False
        house.wait_until(VISIT, "unavailable")
        device.connected["camera"] = True
        house.wait_until(LABEL, "jay")

        for label, state in (("é" * 300, "é" * 255), ("{{ 7 }}<b>",) * 2, (None, "unsure")):
            device.see(label)
            house.wait_until(LABEL, state)
            assert house.last(VISIT)["attributes"]["label"] == label
        assert house.last(VISIT)["attributes"]["event_type"] == "unsure"
        assert len(house.messages) == 3

        device.close()
        house.wait_until(LABEL, "unavailable")
