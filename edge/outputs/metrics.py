"""The run's counters for Prometheus. The number of series does not grow with the model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import get_args, get_type_hints

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge.core.records import CameraStatus, Event, RunStatus, TrackerStatus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PRIOR_CLASSES = 10
COUNTED_CLASSES = 100  # a camera; more than most sites see, and few enough for any Prometheus
TRACKER_STATES = get_args(get_type_hints(TrackerStatus)["state"])

OTHER = ("other", "other")

_Class = tuple[str, str]  # its index and its label
_Reading = tuple[str, str, Callable[[CameraStatus], float]]
_COUNTERS: tuple[_Reading, ...] = (
    ("frames", "Frames read and used", lambda c: c.frames),
    ("frames_dropped", "Live frames that a newer one replaced", lambda c: c.dropped),
    ("frames_skipped", "Unreadable frames, and scores that were not finite", lambda c: c.skipped),
    ("reconnects", "Times that the camera was opened again", lambda c: c.reconnects),
    ("events", "Decisions", lambda c: c.events),
    ("events_changed", "Events whose label the prior changed", lambda c: c.changed),
    ("events_rejected", "Decisions rejected as unsure or unknown", lambda c: c.rejected),
    ("ignored", "Sightings of nothing of interest", lambda c: c.ignored),
    ("solves", "Estimates of the prior", lambda c: c.tracker.solves),
    ("solves_failed", "Estimates of the prior that failed", lambda c: c.tracker.failed_solves),
)
_GAUGES: tuple[_Reading, ...] = (
    ("camera_connected", "1 while the camera gives frames", lambda c: c.connected),
    ("view_usable", "0 while the gate cannot use the picture", lambda c: not c.view_fault),
    ("frames_per_second", "Over the last few seconds", lambda c: c.frames_per_s),
    ("tracker_trust", "How far the prior is applied, from 0 to 1", lambda c: c.tracker.trust),
    ("tracker_memory_decisions", "Decisions that the prior rests on", lambda c: c.tracker.memory),
)


class Metrics:
    """`count` is called by the loop, and `render` from any thread."""

    def __init__(self, status: Callable[[], RunStatus]) -> None:
        self._status = status
        self._decided: dict[str, Counter[_Class]] = defaultdict(Counter)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count(self, event: Event) -> None:
        if event.label is not None:
            counts, key = self._decided[event.camera], (str(event.index), event.label)
            counts[key if key in counts or len(counts) < COUNTED_CLASSES else OTHER] += 1

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield GaugeMetricFamily("edge_uptime_seconds", "Since the run began", status.uptime_s)
        yield GaugeMetricFamily("edge_stalled", "1 if the loop has stopped turning", status.stalled)
        lost = CounterMetricFamily("edge_lost", "What an output lost", labels=["output"])
        for output, count in status.lost.items():
            lost.add_metric([output], count)
        yield lost
        yield CounterMetricFamily("edge_fleet_ignored", "Unusable priors", status.fleet_ignored)
        for kind, readings in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, meaning, read in readings:
                family = kind(f"edge_{name}", meaning, labels=["camera"])
                for camera in status.cameras:
                    family.add_metric([camera.name], read(camera))
                yield family
        yield _states(status.cameras)
        yield from self._by_class(status.cameras)

    def _by_class(self, cameras: Sequence[CameraStatus]) -> Iterator[Metric]:
        keys = ["camera", "index", "label"]  # the index tells namesakes apart
        prior = GaugeMetricFamily("edge_prior", "Share of each likeliest class", labels=keys)
        decided = CounterMetricFamily("edge_class_events", "Decisions by class", labels=keys)
        for camera in cameras:
            for index, label, share in camera.likeliest(PRIOR_CLASSES):
                prior.add_metric([camera.name, str(index), label], share)
            for key, count in list(self._decided.get(camera.name, Counter()).items()):
                decided.add_metric([camera.name, *key], count)
        yield from (prior, decided)


def _states(cameras: Sequence[CameraStatus]) -> Metric:
    keys = ["camera", "state"]
    family = GaugeMetricFamily("edge_tracker_state", "1 for the present state", labels=keys)
    for camera in cameras:
        for state in TRACKER_STATES:
            family.add_metric([camera.name, state], state == camera.tracker.state)
    return family
