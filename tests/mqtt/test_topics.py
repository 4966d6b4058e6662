import re

from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.topics import level
from tests.support.broker import retained

AWKWARD = ("<script>", "a/b#", "a/b+", "../x", "=1+1", "$SYS", "{{ 7 * 7 }}", "\0", "é" * 40_000)


@given(st.lists(st.text(st.sampled_from("a_/+#é \0"), max_size=3) | st.text(), unique=True))
def test_levels_are_plain_and_stay_apart(names):
    levels = [level(name) for name in names]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,73}", each) for each in levels)
    assert len(set(levels)) == len(names)


def test_a_plain_name_is_kept_and_another_is_as_the_manual_says():
    assert (level("Feeder_2-b"), level("a/b#")) == ("Feeder_2-b", "a_b_-7314e130")


def test_awkward_labels_cameras_and_devices_stay_text(broker, watcher, start):
    device = start(broker.config(device="+/#"), labels=AWKWARD, cameras=AWKWARD)
    for name in AWKWARD:
        device.see(name, camera=name)
    device.close()
    watcher.sync()
    events = watcher.objects("edge/+/+/event")
    assert [(event["camera"], event["label"]) for event in events] == [(x, x) for x in AWKWARD]
    assert len(retained(broker, "homeassistant/device/+/+/config")) == len(AWKWARD)
    assert all(re.fullmatch(r"[A-Za-z0-9_/-]+", each.topic) for each in watcher.messages)
