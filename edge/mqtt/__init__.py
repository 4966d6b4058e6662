"""Events, Home Assistant discovery and a fleet's priors, through an MQTT broker."""

from edge.mqtt.fleet import group_prior
from edge.mqtt.sink import Mqtt

__all__ = ["Mqtt", "group_prior"]
