import logging

import numpy as np
import pytest

from edge import Calibration, ClassRules, PriorTracker
from edge.core.records import TrackerStatus
from edge.mqtt import group_prior
from edge.mqtt.connection import BrokerConnection
from edge.priors import METHODS
from tests.support.broker import Broker, Watcher, retained
from tests.support.device import LABELS
from tests.support.fleet import FIRST, LATER, Fleet
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

LEARNT = TrackerStatus("adapting", 500, 1, 500, 25, 0)
JAYS, WRENS = [0.9, 0.1, 0.0], [0.0, 0.0, 1.0]


def test_a_newcomer_pools_its_group_and_counts_what_it_ignores(broker, watcher, start, caplog):
    caplog.set_level(logging.INFO)
    for name, group, labels, prior in (
        ("a", "feeders", LABELS, JAYS),
        ("b", "Feeders", LABELS, JAYS),
        ("c", "feeders", LABELS[::-1], WRENS),
        ("d", "ponds", LABELS, WRENS),
    ):
        start(broker.config(device=name, fleet=group), labels, tracker=LEARNT, prior=prior).close()
    watcher.publish("edge/fleet/feeders/e/camera", "not a prior", retain=True)
    watcher.publish("edge/fleet/feeders/f/camera", "x" * 2_000_000, retain=True)
    prior = group_prior(broker.config(fleet="feeders"), LABELS)
    np.testing.assert_allclose(prior, JAYS, atol=0.02)
    assert "'feeders': 3 (1 for other labels, 1 invalid, 1 oversized)" in caplog.text
    assert "Devices pooled: 2" in caplog.text


def test_many_cameras_give_a_wild_device_no_more_say(broker, start):
    for name, cameras, prior in (("a", "x", JAYS), ("b", "x", JAYS), ("c", "stuvwxyz", WRENS)):
        config = broker.config(device=name, fleet="feeders")
        start(config, cameras=tuple(cameras), tracker=LEARNT, prior=prior).close()
    assert group_prior(broker.config(fleet="feeders"), LABELS)[2] < 0.02


@pytest.mark.parametrize("fleet", [None, {"group": "feeders", "publish": False}])
def test_publishing_is_opt_in(broker, start, fleet):
    start(broker.config(fleet=fleet), tracker=LEARNT, prior=JAYS).close()
    assert retained(broker, "edge/fleet/#") == {}


@pytest.mark.parametrize("method", METHODS)
def test_a_newcomer_does_not_echo_the_prior_it_started_from(broker, start, method):
    labels = np.arange(300) % 3
    logits = 3 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(300, 3))
    tracker = PriorTracker(3, Calibration.fit(logits, labels), method, rules=ClassRules(start=JAYS))
    for _ in range(12):
        for _ in range(25):
            tracker.observe([0.0, 0.0, 5.0])
        if tracker.status.decisions in (25, 300):
            config = broker.config(fleet="feeders")
            start(config, tracker=tracker.status, prior=tracker.prior).close()
            shared = group_prior(config, LABELS)
            if tracker.status.decisions == 25 or method == "none":
                assert shared is None
            else:
                assert shared[2] > 0.75


def test_a_tracker_that_has_backed_off_shares_nothing(broker, start):
    blinded = TrackerStatus("backed off", 500, 0, 500, 25, 0)
    start(broker.config(fleet="feeders"), tracker=blinded, prior=WRENS).close()
    assert retained(broker, "edge/fleet/#") == {}


def test_a_prior_over_the_brokers_size_limit_does_not_hold_up_events(tmp_path, start):
    labels = [str(index) for index in range(1000)]
    with Broker(tmp_path, "max_packet_size 4000") as broker, Watcher(broker) as watcher:
        device = start(broker.config(fleet="feeders"), labels, tracker=LEARNT)
        device.see()
        wait_for(lambda: watcher.texts("edge/shed/camera/event"))
        assert watcher.texts("edge/fleet/#") == []


def test_starting_from_the_group_can_be_turned_off(broker, start):
    start(broker.config(fleet="feeders"), tracker=LEARNT, prior=JAYS).close()
    assert group_prior(broker.config(fleet={"group": "feeders", "start": False}), LABELS) is None


@pytest.mark.parametrize("fault", ["stop", "freeze"])
def test_without_a_broker_the_start_is_cold(broker, caplog, monkeypatch, fault):
    monkeypatch.setattr("edge.mqtt.connection.CONNECT_TIMEOUT_S", 0.2)
    getattr(broker, fault)()
    assert group_prior(broker.config(fleet="feeders"), LABELS) is None
    assert "Starting without the prior of group 'feeders'" in caplog.text


def test_a_newcomer_beats_a_cold_start_and_recovers_from_the_wrong_group(broker):
    """The short form of tools/check_fleet.py, on a simulated classifier's scores."""
    rng, classes = np.random.default_rng(0), 50
    labels = rng.integers(classes, size=6000)
    logits = 2.5 * (rng.normal(size=(len(labels), classes)) + 2.5 * np.eye(classes)[labels])
    fleet = Fleet(broker, logits, labels, [f"class {k}" for k in range(classes)], groups=2)
    assert fleet.publish(devices=10) == 10
    right = fleet.newcomers(per_group=4)
    assert right["own group"][:, :FIRST].mean() > right["cold"][:, :FIRST].mean() + 0.02
    assert right["wrong group"][:, LATER].mean() > right["cold"][:, LATER].mean() - 0.01


def test_a_newcomer_finds_its_group_where_wildcards_get_no_retained_message(
    broker, start, monkeypatch
):
    for name in "ab":
        start(broker.config(device=name, fleet="feeders"), tracker=LEARNT, prior=JAYS).close()
    subscribe = BrokerConnection.subscribe  # Mosquitto is made to act as AWS IoT does
    monkeypatch.setattr(
        BrokerConnection, "subscribe", lambda self, x: subscribe(self, x.replace("+", "none"))
    )
    np.testing.assert_allclose(group_prior(broker.config(fleet="feeders"), LABELS), JAYS, atol=0.02)
