"""What Home Assistant needs to show a camera as a device, with no YAML on its side."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from edge.mqtt.topics import Topics, level

MAX_STATE_LETTERS = 255  # Home Assistant discards a longer state
COUNT_OF = "Count of "

Entities = Mapping[str, Mapping[str, str]]

# No user's text goes into a template. It arrives in `value_json`, where it stays text.
_REASON = "value_json.reason | default('unsure')"
_LABEL = (
    f"{{{{ {_REASON} if value_json.label is none else value_json.label[:{MAX_STATE_LETTERS}] }}}}"
)
_DETAILS = (
    "'id': value_json.id, 'time': value_json.time, 'label': value_json.label,"
    " 'confidence': value_json.confidence, 'raw_label': value_json.raw_label,"
    " 'direction': value_json.direction"
)
_EVENT_TYPE = "'event_type': 'unsure' if value_json.label is none else 'classified'"


def discovery_payload(
    topics: Topics, camera: str, *, alone: bool, counted: Iterable[str], earlier: Entities
) -> str:
    """One camera's entities, in the device form of discovery (Home Assistant 2024.11 on).

    An `earlier` entity that is gone is listed by its platform alone, which removes it.
    """
    name = topics.config.device if alone else f"{topics.config.device} {camera}"
    components = {
        key: {"unique_id": topics.camera(camera, key), "qos": 1, **entity}
        for key, entity in (_entities(topics, camera) | _extras(topics, camera, counted)).items()
    }
    return json.dumps(
        {
            "device": {"identifiers": [topics.camera(camera, "")], "name": name, "model": "edge"},
            "origin": {"name": "edge", "sw_version": version("edge")},
            "availability": [
                {"topic": topics.availability},
                {"topic": topics.camera(camera, "availability")},
            ],
            "availability_mode": "all",
            "components": {key: {"platform": x["platform"]} for key, x in earlier.items()}
            | components,
        }
    )


def entities_in(payload: bytes) -> Entities:
    """Those of a discovery message that an earlier run left with the broker."""
    with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return {
            key: {"platform": str(entity["platform"]), "name": str(entity["name"])}
            for key, entity in json.loads(payload)["components"].items()
            if "name" in entity
        }
    return {}


def counted_in(entities: Entities) -> list[str]:
    names = (entity["name"] for entity in entities.values())
    return [name.removeprefix(COUNT_OF) for name in names if name.startswith(COUNT_OF)]


def _entities(topics: Topics, camera: str) -> dict[str, dict[str, Any]]:
    last, status = topics.camera(camera, "last"), topics.camera(camera, "status")
    return {
        # A sensor's state does not change when the same class comes twice. An event entity's does.
        "visit": {
            "platform": "event",
            "name": "Visit",
            "state_topic": topics.camera(camera, "event"),
            "event_types": ["classified", "unsure"],
            "value_template": _as_json(f"{_EVENT_TYPE}, {_DETAILS}"),
        },
        "label": _sensor(
            "Label",
            last,
            _LABEL,
            json_attributes_topic=last,
            json_attributes_template=_as_json(_DETAILS),
        ),
        "confidence": _sensor(
            "Confidence",
            last,
            "{{ (value_json.confidence * 100) | round(1) }}",
            unit_of_measurement="%",
            state_class="measurement",
        ),
        "tracker": _sensor(
            "Tracker", status, "{{ value_json.tracker }}", entity_category="diagnostic"
        ),
    }


def _extras(topics: Topics, camera: str, counted: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The counts start again with each run, which Home Assistant's statistics allow for."""
    counts, rising = topics.camera(camera, "counts"), {"state_class": "total_increasing"}
    extras = {"count": _sensor("Count", counts, "{{ value_json.events }}", **rising)}
    for label in counted:
        template = f"{{{{ value_json.classes.get('{level(label)}', 0) }}}}"
        extras[f"count_{level(label)}"] = _sensor(COUNT_OF + label, counts, template, **rising)
    if topics.config.pictures:
        topic = topics.camera(camera, "picture")
        extras["picture"] = {"platform": "image", "name": "Latest crop", "image_topic": topic}
    return extras


def _sensor(name: str, topic: str, template: str, **more: str) -> dict[str, Any]:
    return dict(platform="sensor", name=name, state_topic=topic, value_template=template, **more)


def _as_json(fields: str) -> str:
    return "{{ {" + fields + "} | tojson }}"
