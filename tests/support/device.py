"""A real MQTT output, with a test double in place of the loop that feeds it."""

from itertools import count

import numpy as np

from edge.core.records import TrackerStatus
from edge.mqtt import Mqtt
from tests.support.events import make_camera, make_event, make_frame, make_status

LABELS = ("jay", "robin", "wren")


class Device:
    """Tests set `connected`, `stalled`, `tracker` and `prior`, and call `see`."""

    def __init__(
        self,
        config,
        labels=LABELS,
        cameras=("camera",),
        *,
        lossless=False,
        tracker=None,
        prior=None,
    ):
        self.connected = dict.fromkeys(cameras, True)
        self.stalled = False
        self.tracker = tracker or TrackerStatus("warming up", 0, 0, 0, 0, 0)
        self.prior = np.full(len(labels), 1 / len(labels)) if prior is None else np.array(prior)
        self._numbers, self._labels = count(), labels
        self.sink = Mqtt(config, labels, cameras, self._status, lossless)
        self.close = self.sink.close

    def see(self, label="jay", camera="camera", times=1):
        """Send events, numbered from 0 in `frame`. A label of None is a rejected decision."""
        for _ in range(times):
            frame = make_frame(next(self._numbers))
            index = None if label is None else 0
            self.sink.send(make_event(index, 1, (label, "robin"), frame, camera))

    def _status(self):
        cameras = (
            make_camera(self.prior, name, self._labels, connected=connected, tracker=self.tracker)
            for name, connected in self.connected.items()
        )
        return make_status(*cameras, stalled=self.stalled)
