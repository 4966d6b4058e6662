"""The templates, rendered by Jinja as Home Assistant renders them, on what is really published."""

import json

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support.broker import retained


def states(watcher):
    device = watcher.objects("homeassistant/#")[-1]
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    return {
        key: jinja.from_string(entity["value_template"]).render(
            value_json=watcher.objects(entity["state_topic"])[-1]
        )
        for key, entity in device["components"].items()
        if "value_template" in entity
    }


@pytest.mark.parametrize(
    ("label", "state", "event_type"),
    [
        ("jay", "jay", "classified"),
        ('"{{ 7 * 7 }}" <b>', '"{{ 7 * 7 }}" <b>', "classified"),
        ("é" * 300, "é" * 255, "classified"),
        (None, "unsure", "unsure"),
    ],
    ids=["plain", "markup", "long", "rejected"],
)
def test_each_entity_reads_its_topic(broker, watcher, start, label, state, event_type):
    device = start(broker.config())
    device.see(label)
    device.close()
    watcher.sync()
    rendered = states(watcher)
    visit = json.loads(rendered.pop("visit"))
    assert (visit["event_type"], visit["label"]) == (event_type, label)
    assert visit["id"] == watcher.objects("edge/+/+/event")[0]["id"]
    counts = [rendered.pop(key) for key in list(rendered) if key.startswith("count")]
    assert counts == (["1", "1"] if label else ["0"])
    assert rendered == {"label": state, "confidence": "75.0", "tracker": "warming up"}


def test_the_image_entity_gets_the_latest_crop_and_every_entity_its_own_qos(broker, watcher, start):
    device = start(broker.config(pictures=True))
    device.see("jay")
    device.close()
    watcher.sync()
    entities = watcher.objects("homeassistant/#")[-1]["components"]
    assert "JFIF" in watcher.texts(entities["picture"]["image_topic"])[-1]
    assert {entity["qos"] for entity in entities.values()} == {1}


def test_cameras_share_no_id_and_name_availability_topics_that_exist(broker, watcher, start):
    start(broker.config(device="a_b"), cameras=("c", "d")).close()
    start(broker.config(device="a"), cameras=("b_c",)).close()
    watcher.sync()
    devices = watcher.objects("homeassistant/#")
    assert [each["device"]["name"] for each in devices] == ["a_b c", "a_b d", "a"]
    assert len({entity["unique_id"] for d in devices for entity in d["components"].values()}) == 15
    for topic in (each["topic"] for device in devices for each in device["availability"]):
        assert watcher.texts(topic)[:2] == ["online", "offline"]


def run_once(start, config, *seen, **keys):
    device = start(config, **keys)
    for label in seen:
        device.see(label)
    device.close()


def components(broker):
    [payload] = retained(broker, "homeassistant/#").values()
    return json.loads(payload)["components"]


def test_count_sensors_outlast_a_restart_unless_their_class_has_gone(broker, start):
    run_once(start, broker.config(), "jay", "wren")
    run_once(start, broker.config(), "robin", labels=("jay", "robin"))
    entities = components(broker)
    assert [entities[f"count_{x}"]["name"] for x in ("jay", "robin")] == [
        "Count of jay",
        "Count of robin",
    ]
    assert entities["count_wren"] == {"platform": "sensor"}
    counts = json.loads(retained(broker)["edge/shed/camera/counts"])
    assert counts == {"events": 1, "classes": {"jay": 0, "robin": 1}}


def test_no_picture_leaves_unless_asked_for_and_an_earlier_one_is_taken_back(broker, start):
    run_once(start, broker.config(), "jay")
    assert "picture" not in components(broker)
    assert "edge/shed/camera/picture" not in retained(broker)
    run_once(start, broker.config(pictures=True), "jay")
    assert "edge/shed/camera/picture" in retained(broker)
    run_once(start, broker.config(), "jay")
    assert components(broker)["picture"] == {"platform": "image"}
    assert "edge/shed/camera/picture" not in retained(broker)
