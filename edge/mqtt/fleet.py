"""A newcomer reads the priors that its group has left with the broker."""

import json
import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np
from paho.mqtt.client import MQTTMessage, topic_matches_sub

from edge.config.mqtt import MqttConfig
from edge.core.names import ClassNames
from edge.mqtt.connection import BrokerConnection, BrokerError, tls_context
from edge.mqtt.priors import UnusablePriorError, decode, pool
from edge.mqtt.topics import PRIOR_SLOTS, Topics

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 10.0
QUIET_S = 0.3  # for brokers that look up retained messages beside their other work
MAX_DEVICES = 500  # more would not change the pooled prior, and would only take memory


@dataclass
class Group:
    """What the broker holds for one group."""

    priors: dict[str, np.ndarray] = field(default_factory=dict)  # one a device
    ignored: Counter[str] = field(default_factory=Counter)  # by the kind of fault


def group_prior(
    config: MqttConfig, labels: Sequence[str], ignored: Counter[str] | None = None
) -> np.ndarray | None:
    """The prior to start from, or None, with the reason logged, for a cold start.

    The messages that could not be used are counted into `ignored`, by the kind of fault.
    """
    if config.fleet is None or not config.fleet.start:
        return None
    name = config.fleet.group
    try:
        group = read_group(config, name, labels)
    except BrokerError as error:
        log.warning("Starting without the prior of group %r. MQTT broker: %s.", name, error)
        return None
    if ignored is not None:
        ignored.update(group.ignored)
    if group.ignored:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(group.ignored.items()))
        log.warning("Messages ignored in group %r: %d (%s).", name, group.ignored.total(), kinds)
    if not group.priors:
        log.info("Group %r has no prior for these labels yet.", name)
        return None
    log.info("Starting from the prior of group %r. Devices pooled: %d.", name, len(group.priors))
    return pool(list(group.priors.values()))


def read_group(config: MqttConfig, name: str, labels: Sequence[str]) -> Group:
    """A device's cameras are averaged, so that having many does not give it more say."""
    digest, group = ClassNames(labels).digest, Group()
    cameras: Counter[str] = Counter()
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(labels), np.float32))
    with closing(BrokerConnection(config, tls_context(config))) as connection:
        for message in _priors(connection, Topics(config), name):
            try:
                prior = decode(message.payload, digest, len(labels))
            except UnusablePriorError as error:
                group.ignored[str(error)] += 1
                continue
            device = message.topic.split("/")[-2]
            if device in totals or len(totals) < MAX_DEVICES:
                totals[device] += prior
                cameras[device] += 1
    group.priors = {device: total / cameras[device] for device, total in totals.items()}
    return group


def _priors(connection: BrokerConnection, topics: Topics, group: str) -> Iterator[MQTTMessage]:
    """By wildcard or, from a broker that keeps retained messages from those, by the slots."""
    wildcard, heard = topics.all_priors(group), False
    for message in _retained(connection, [wildcard]):
        heard = True
        yield message
    if heard:
        return
    named = []
    with suppress(BrokerError):  # its rules may be older than the slots
        for slot in _retained(
            connection, [topics.prior_slot(group, n) for n in range(PRIOR_SLOTS)]
        ):
            with suppress(ValueError, RecursionError):
                named.append(str(json.loads(slot.payload)))
    plain = {topic for topic in named if re.fullmatch(r"[\w./-]{1,500}", topic)}
    if wanted := sorted(topic for topic in plain if topic_matches_sub(wildcard, topic)):
        yield from _retained(connection, wanted)


def _retained(connection: BrokerConnection, topics: list[str]) -> Iterator[MQTTMessage]:
    """MQTT does not mark the last retained message, but a later request is answered after it."""
    subscriptions = {topic: connection.subscribe(topic) for topic in topics}
    marker = connection.unsubscribe(f"{topics[0]}/end")
    busy_s = time.monotonic()
    deadline_s = busy_s + READ_TIMEOUT_S
    while time.monotonic() < min(deadline_s, busy_s + QUIET_S):
        connection.poll()
        while connection.received:
            if (message := connection.received.popleft()).retain:
                yield message
                busy_s = time.monotonic()
        if marker not in connection.answers:
            busy_s = time.monotonic()
    for topic, request in subscriptions.items():
        if request not in connection.answers:
            raise BrokerError("it does not answer")
        if connection.answers[request].is_failure:
            raise BrokerError(f"it refused to send {topic} ({connection.answers[request]})")
