"""The loop, on the real engine and tracker, with doubles for sources and sinks."""

from contextlib import closing
from dataclasses import replace
from itertools import count, repeat

import numpy as np
import pytest

from edge import PriorTracker
from edge.classifier import Classifier
from edge.core.errors import RunError
from edge.decide.decider import Decider
from edge.run.camera import Camera
from edge.run.monitor import Monitor
from edge.run.pipeline import Pipeline
from tests.support.loop import SinkDouble, SourceDouble, looping
from tests.support.models import COLOURS
from tests.support.runs import BLUE, GREEN, NEAR_TIE, RED
from tests.support.servers import wait_for


@pytest.fixture(params=[False, True], ids=["one at a time", "overlapped"])
def assemble(colours, request):
    classifier = Classifier.open(colours)
    folder = classifier.folder
    with closing(classifier.open_backend("onnxruntime", 2, recorded=request.param)) as backend:

        def assemble(*sources, **options):
            cameras = [
                Camera(f"c{n}", each, Decider(folder.labels, **options), folder.preprocessing)
                for n, each in enumerate(sources)
            ]
            return Pipeline(cameras, backend, [events := SinkDouble()]), events

        yield assemble


def tamper(monkeypatch, backend, change):
    submit, calls = backend.submit, count()

    def changed(ticket):
        return lambda fusion: change(next(calls), ticket(fusion))

    monkeypatch.setattr(backend, "submit", lambda pictures: [*map(changed, submit(pictures))])


@pytest.mark.parametrize("method", ["auto", "naive", "em"])
@pytest.mark.parametrize("spans", [(50, 5), ("50s", "5s")])
def test_the_loop_decides_as_a_replay_of_its_scores_does(assemble, method, spans):
    options = {"method": method, "window": spans[0], "solve_every": spans[1]}
    mix = np.random.default_rng(0).choice(3, 200, p=[0.7, 0.2, 0.1])
    pipeline, events = assemble(SourceDouble([(RED, NEAR_TIE, BLUE)[k] for k in mix]), **options)
    pipeline.run()
    tracker = PriorTracker(3, **options)
    replayed = [tracker.step(event.logits, event.frame.time_s) for event in events]
    assert [event.frame.index for event in events] == list(range(200))
    assert [(e.index, e.raw_index) for e in events] == [(d.index, d.raw_index) for d in replayed]
    assert [e.confidence for e in events] == pytest.approx(
        [d.confidence for d in replayed], abs=1e-4
    )
    assert any(event.index != event.raw_index for event in events)


def test_after_teaching_the_engine_decides_as_the_decider_does_in_numpy(assemble):
    colours = [
        (RED, NEAR_TIE, BLUE, (200, 0, 200))[k] for k in np.random.default_rng(0).choice(4, 60)
    ]
    pipeline, events = assemble(SourceDouble(colours))
    ours, twin, expected = pipeline.cameras[0].decider, Decider(COLOURS), []

    def teach_both():
        for event in events[len(expected) :]:
            expected.append(
                twin.step(event.logits, event.observation.embedding, event.frame.time_s)
            )
            if label := {(200, 0, 200): "purple", NEAR_TIE: "red"}.get(colours[event.frame.index]):
                ours.learner.teach(event.id, event.observation, label)
                twin.teach(expected[-1], label)

    pipeline.chores.append(teach_both)
    pipeline.run()
    assert [(e.index, e.label) for e in events] == [(d.index, d.label) for d in expected]
    assert [e.confidence for e in events] == pytest.approx(
        [d.confidence for d in expected], abs=1e-3
    )
    assert (3, "purple") in {(event.index, event.label) for event in events}


def test_the_decision_is_the_engines_own(assemble, monkeypatch):
    pipeline, events = assemble(SourceDouble([RED]))
    tamper(monkeypatch, pipeline.backend, lambda _, s: replace(s, top_indices=np.array([2, 1, 0])))
    pipeline.run()
    assert (events[0].label, events[0].raw_label) == ("blue", "red")


def test_scores_that_are_not_finite_are_counted_and_enter_no_window(assemble, monkeypatch, caplog):
    pipeline, events = assemble(SourceDouble([RED] * 4))
    spoil = lambda n, s: replace(s, logits=s.logits * np.nan) if n == 1 else s  # noqa: E731
    tamper(monkeypatch, pipeline.backend, spoil)
    pipeline.run()
    [status] = Monitor(pipeline.cameras, "").status().cameras
    assert [event.frame.index for event in events] == [0, 2, 3]
    assert (status.frames, status.skipped, status.tracker.decisions) == (4, 1, 3)
    assert "not finite" in caplog.text


def test_each_camera_has_its_own_prior(assemble):
    sources = [SourceDouble([colour] * 60 + [NEAR_TIE]) for colour in (RED, GREEN)]
    pipeline, events = assemble(*sources)
    pipeline.run()
    assert {e.camera: e.label for e in events if e.frame.index == 60} == {
        "c0": "red",
        "c1": "green",
    }


def test_a_stalled_camera_holds_up_no_other(assemble):
    pipeline, events = assemble(SourceDouble([], live=True), SourceDouble([RED] * 50))
    with looping(pipeline):
        wait_for(lambda: len(events) == 50)
    assert all(camera.source.closed.is_set() for camera in pipeline.cameras)


def test_the_newest_live_frame_wins_and_the_rest_are_counted(assemble, monkeypatch):
    pipeline, events = assemble(SourceDouble([RED] * 30, live=True))
    counts = pipeline.cameras[0].counts
    tamper(monkeypatch, pipeline.backend, lambda _, s: wait_for(lambda: counts.frames == 30) and s)
    with looping(pipeline):
        wait_for(lambda: events and events[-1].frame.index == 29)
    assert len(events) <= 2 + pipeline.backend.ahead
    assert counts.dropped == 30 - len(events)


def test_a_duration_window_empties_while_a_live_scene_is_quiet(assemble):
    source = SourceDouble([RED], live=True)
    pipeline, _ = assemble(source, method="naive", window="0.3s", solve_every=1)
    tracker = pipeline.cameras[0].decider.tracker
    with looping(pipeline):
        wait_for(lambda: tracker.status.decisions and np.ptp(tracker.prior) == 0)


def test_a_busy_camera_does_not_keep_a_quiet_ones_window_from_emptying(assemble):
    sources = SourceDouble([RED], live=True), SourceDouble(repeat(BLUE))
    pipeline, _ = assemble(*sources, method="naive", window="0.3s", solve_every=1)
    tracker = pipeline.cameras[0].decider.tracker
    with looping(pipeline):
        wait_for(lambda: tracker.status.decisions and np.ptp(tracker.prior) == 0)


def test_a_failing_source_ends_the_run_after_what_it_gave(assemble):
    def failing():
        yield from [RED] * 3
        raise RunError("the card was pulled")

    pipeline, events = assemble(SourceDouble(failing()), SourceDouble([], live=True))
    with pytest.raises(RunError, match="pulled"):
        pipeline.run()
    assert len(events) == 3
