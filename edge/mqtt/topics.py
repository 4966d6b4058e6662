"""Where each message goes. Labels travel only in payloads, so no label can break a topic."""

import hashlib
import re
from dataclasses import dataclass

from edge.config.mqtt import MqttConfig

MAX_LEVEL_LETTERS = 64
# Some brokers send no retained message to a wildcard. So each camera also leaves its prior's topic
# in one of these slots, which a newcomer can ask for by name. AWS IoT allows 50 subscriptions.
PRIOR_SLOTS = 16


def level(name: str) -> str:
    """`name` as one level of a topic, in the letters that Home Assistant allows in an id.

    A name that has to change gets a digest of itself, so that it stays apart from others.

    >>> level("feeder"), level("a/b#")
    ('feeder', 'a_b_-7314e130')
    """
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:MAX_LEVEL_LETTERS]
    if plain and plain == name:
        return name
    return f"{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class Topics:
    """One device's topics."""

    config: MqttConfig

    @property
    def device(self) -> str:
        return f"{self.config.prefix}/{level(self.config.device)}"

    @property
    def device_id(self) -> str:
        return level(self.device.replace("/", "_"))

    @property
    def availability(self) -> str:
        return f"{self.device}/availability"

    @property
    def teach(self) -> str:
        return f"{self.device}/teach"

    @property
    def classify(self) -> str:
        return f"{self.device}/classify"

    @property
    def home_assistant_status(self) -> str:
        return f"{self.config.discovery_prefix}/status"

    def camera(self, camera: str, leaf: str) -> str:
        return f"{self.device}/{level(camera)}/{leaf}"

    def discovery(self, camera: str) -> str:
        return f"{self.config.discovery_prefix}/device/{self.device_id}/{level(camera)}/config"

    def prior(self, group: str, camera: str) -> str:
        return f"{self._group(group)}/{level(self.config.device)}/{level(camera)}"

    def prior_slot(self, group: str, slot: int) -> str:
        return f"{self.config.prefix}/fleet-index/{level(group.casefold())}/{slot}"

    def all_priors(self, group: str) -> str:
        return f"{self._group(group)}/+/+"

    def _group(self, group: str) -> str:
        return f"{self.config.prefix}/fleet/{level(group.casefold())}"
