"""Devices leave their priors with the broker, and a newcomer reads those of its group."""

import json
import logging
import re
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np
from paho.mqtt.client import MQTTMessage, topic_matches_sub

from edge.config.mqtt import MqttConfig
from edge.core.names import ClassNames
from edge.mqtt.connection import READ_TIMEOUT_S, BrokerConnection, BrokerError, tls_context
from edge.mqtt.priors import UnusablePriorError, decode, pool
from edge.mqtt.topics import PRIOR_SLOTS, Topics

log = logging.getLogger(__name__)

PRIOR_EXPIRY_S = 30 * 86_400  # The broker forgets a retired device, whatever its clock said.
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
    for message in connection.retained([wildcard]):
        heard = True
        yield message
    if heard:
        return
    named = []
    with suppress(BrokerError):  # its rules may be older than the slots
        for slot in connection.retained([topics.prior_slot(group, n) for n in range(PRIOR_SLOTS)]):
            with suppress(ValueError, RecursionError):
                named.append(str(json.loads(slot.payload)))
    plain = {topic for topic in named if re.fullmatch(r"[\w./-]{1,500}", topic)}
    if wanted := sorted(topic for topic in plain if topic_matches_sub(wildcard, topic)):
        yield from connection.retained(wanted)


def share_prior(config: MqttConfig, camera: str, prior: str) -> None:
    """It has its own connection, because a broker hangs up on a message over its size limit."""
    assert config.fleet
    topics, group = Topics(config), config.fleet.group
    topic = topics.prior(group, camera)
    slot = topics.prior_slot(group, zlib.crc32(topic.encode()) % PRIOR_SLOTS)
    with closing(BrokerConnection(config, tls_context(config))) as connection:
        codes = [
            connection.answer_to(
                connection.publish(where, what, retain=True, expiry_s=PRIOR_EXPIRY_S),
                time.monotonic() + READ_TIMEOUT_S,
            )
            for where, what in ((topic, prior), (slot, json.dumps(topic)))
        ]
    if codes[0].is_failure:  # Most brokers have no need of the slot, so its refusal is no fault.
        raise BrokerError(f"it refuses {topic} ({codes[0]})")
