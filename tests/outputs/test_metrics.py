import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from edge.outputs.metrics import Metrics
from tests.support.events import HOSTILE_LABELS, make_camera, make_event, make_status


def scrape(metrics, name):
    families = text_string_to_metric_families(metrics.render().decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_counters_are_given_by_camera_and_losses_by_output():
    cameras = (
        make_camera(np.ones(1), "a", ["only"]),
        make_camera(np.ones(1), "b", ["only"], dropped=2, connected=False),
    )
    metrics = Metrics(lambda: make_status(*cameras, lost={"jsonl": 4}))

    def values(name):
        return {tuple(one.labels.values()): one.value for one in scrape(metrics, name)}

    assert values("edge_frames_dropped_total") == {("a",): 7, ("b",): 2}
    assert values("edge_camera_connected") == {("a",): 1, ("b",): 0}
    assert values("edge_lost_total") == {("jsonl",): 4}
    assert values("edge_fleet_ignored_total") == {(): 0}
    states = values("edge_tracker_state")
    assert {key for key, value in states.items() if value} == {("a", "adapting"), ("b", "adapting")}


def test_hostile_labels_and_namesakes_read_back():
    labels = [*HOSTILE_LABELS, "x\nedge_stalled 1", "=1+1"]
    metrics = Metrics(lambda: make_status(make_camera(np.full(10, 0.1), labels=labels)))
    for index in range(len(labels)):
        metrics.count(make_event(index, labels=labels))
    for name in ("edge_prior", "edge_class_events_total"):
        found = [(one.labels["index"], one.labels["label"]) for one in scrape(metrics, name)]
        assert found == [(str(index), label) for index, label in enumerate(labels)]
    assert [one.value for one in scrape(metrics, "edge_stalled")] == [0]


def test_ten_thousand_classes_give_few_series_that_still_add_up():
    labels = [f"species {index}" for index in range(10_000)]
    prior = np.linspace(0, 2e-4, len(labels))
    metrics = Metrics(lambda: make_status(make_camera(prior, labels=labels)))
    for index in [*range(len(labels)), 0, None]:
        metrics.count(make_event(index, labels=labels))
    decided = scrape(metrics, "edge_class_events_total")
    assert (len(decided), decided[0].value, sum(one.value for one in decided)) == (101, 2, 10_001)
    assert scrape(metrics, "edge_prior")[0].labels["label"] == "species 9999"
    assert len(metrics.render().splitlines()) < 250
