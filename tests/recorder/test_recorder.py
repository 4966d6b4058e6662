import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from edge.recorder import Recorder, reconsidering, writer
from edge.store.history import (
    History,
    HistoryUnavailableError,
    classes,
    namings,
    queries,
    second_looks,
)
from tests.support.disk import room_for
from tests.support.history import BIRDS, add, ids, listed, new_history, patience, seen_event, totals
from tests.support.models import colour_model
from tests.support.runs import BLUE, GREEN, RED, edge, plain, write_photos
from tests.support.servers import wait_for

PURPLE = (200, 0, 190)


@pytest.fixture(autouse=True)
def _patient():
    with patience():
        yield


@pytest.fixture
def recorder(tmp_path):
    with closing(Recorder.for_review(new_history(tmp_path, BIRDS))) as recorder:
        yield recorder


def send(recorder, *arguments, **changes):
    recorder.send(event := seen_event(BIRDS, *arguments, picture=plain(RED), **changes))
    return event


def test_an_event_can_be_fetched_and_named_as_soon_as_it_was_sent(recorder):
    event = send(recorder)
    with recorder.changing() as history:
        namings.teach(history, event.id, "fox")
    assert recorder.event_fields(event.id) == event.to_dict()
    assert (recorder.holds(event.id), recorder.holds("x"), recorder.event_fields("x")) == (
        True,
        False,
        None,
    )
    assert queries.picture(history, event.id).startswith(b"\xff\xd8")


def test_a_full_disk_is_reported_and_outlasted(recorder):
    before = send(recorder).id
    with recorder.changing() as history:
        namings.teach(history, before, "jay")
    with room_for(1000):
        send(recorder)
        with pytest.raises(HistoryUnavailableError), recorder.changing():
            namings.teach(history, before, "fox")
    assert (recorder.lost, bool(recorder.fault)) == (1, True)
    after = send(recorder).id
    recorder.flush()
    assert (ids(history), recorder.fault) == ([before, after], None)
    assert queries.one(history, before)["taught_label"] == "jay"


def test_an_event_that_cannot_be_stored_costs_no_other(recorder):
    first = send(recorder)
    recorder.send(replace(first, id="x", frame=replace(first.frame, taken_at=datetime.min)))
    last = send(recorder)
    recorder.flush()
    assert (ids(recorder.history), recorder.lost) == ([first.id, last.id], 1)


def test_a_live_run_never_waits_for_a_held_file_and_counts_what_did_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "QUEUE_BYTES", 100_000)
    history = new_history(tmp_path, BIRDS)
    with closing(Recorder(history, writer.Writer(history, lossless=False))) as recorder:
        with closing(sqlite3.connect(history.database.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            sent = [send(recorder).id for _ in range(20)]
        recorder.flush()
        assert 0 < recorder.lost < 20
        assert ids(history) == sent[: -recorder.lost]


def test_only_unsettled_events_follow_the_lessons_however_old_they_are(tmp_path, monkeypatch):
    monkeypatch.setattr(reconsidering, "EVENTS_A_TURN", 4)
    history = new_history(tmp_path, BIRDS)
    settled = add(history, 0, look=12)
    foxes = [add(history, None, look=12) for _ in range(14)]
    for index in (0, 1, 2) * 3:
        namings.teach(history, add(history, index), BIRDS[index])
    with closing(Recorder.for_review(history)) as recorder, recorder.changing():
        step = namings.name(history, [namings.Name(event, "fox") for event in foxes[-4:]])
    with closing(History.existing(tmp_path, writable=True)) as history:
        assert ids(history, label="fox") == foxes
        oldest = queries.one(history, foxes[0])
        assert (oldest["label"], oldest["best_by"], oldest["needs_review"]) == (
            None,
            "suggestion",
            True,
        )
        assert queries.one(history, settled)["best_by"] == "model"
        classes.set_retired(history, "fox", True)
        Recorder.for_review(History(tmp_path)).close()
        assert totals(history)["fox"] == 14
        classes.set_retired(history, "fox", False)
        namings.undo(history, step.revision)
        Recorder.for_review(History(tmp_path)).close()
        assert "fox" not in totals(history)


def test_a_till_that_never_stops_teaching_does_not_starve_the_old_events(tmp_path, monkeypatch):
    monkeypatch.setattr(reconsidering, "EVENTS_A_TURN", 2)
    history = new_history(tmp_path, BIRDS)
    oldest, *_ = [add(history, None, look=12) for _ in range(8)]
    for index in (0, 1, 2) * 3:
        namings.teach(history, add(history, index), BIRDS[index])
    for _ in range(4):
        namings.teach(history, add(history, None, look=12), "fox")
    read_state = second_looks.state

    def state_after_one_more_lesson(history):
        namings.teach(history, add(history, 0), "robin")
        return read_state(history)

    monkeypatch.setattr(second_looks, "state", state_after_one_more_lesson)
    with closing(Recorder(history, reconsiderer=reconsidering.Reconsiderer(history, None, True))):
        wait_for(lambda: queries.one(history, oldest)["best_label"] == "fox")


@pytest.mark.slow
def test_a_new_model_names_what_had_no_label_even_without_lessons(colours, tmp_path):
    old, new = write_photos(tmp_path / "old", [RED]), write_photos(tmp_path / "new", [BLUE])
    edge("run", "--model", colours, "--source", old, "--history", tmp_path, "--reject-below", 0.999)
    other = colour_model(tmp_path / "other", size=16)
    edge("run", "--model", other, "--source", new, "--history", tmp_path)
    with closing(History.existing(tmp_path)) as history:
        assert totals(history) == {"red": 1, "blue": 1}


@pytest.mark.slow
@pytest.mark.parametrize("finished_by", ["the run", "a review"])
def test_a_new_model_scores_the_old_pictures_again(colours, tmp_path, monkeypatch, finished_by):
    noise = np.random.default_rng(0).integers(0, 9, (24, 3))
    photos = write_photos(tmp_path / "old", [RED, GREEN, BLUE, PURPLE] * 6 + noise)
    keep = "--history", tmp_path / "h", "--reject-below", 0.8
    edge("run", "--model", colours, "--source", photos, *keep)
    with closing(History.existing(tmp_path / "h", writable=True)) as history:
        events = ids(history)
        for event, label in zip(events, ["red", "green", "blue", "plum"] * 4, strict=False):
            namings.teach(history, event, label)
    other, new = colour_model(tmp_path / "other", size=16), write_photos(tmp_path / "new", [RED])
    with monkeypatch.context() as patch:
        if finished_by == "a review":
            patch.setattr(reconsidering.Reconsiderer, "_rescore_some", lambda _: False)
        edge("run", "--model", other, "--source", new, *keep)
    if finished_by == "a review":
        Recorder.for_review(History(tmp_path / "h")).close()
    with closing(History.existing(tmp_path / "h")) as history:
        assert {x["id"] for x in queries.similar(history, events[-1], 6)} == set(events[3::4])
        assert [x["best_by"] for x in listed(history, label="plum")] == ["person"] * 4 + [
            "suggestion"
        ] * 2
