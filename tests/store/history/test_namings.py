from contextlib import closing

import numpy as np
import pytest

from edge.core.errors import InputError, StaleError
from edge.store.history import Filter, History, UnknownEventError, classes, counts, namings, queries
from edge.store.history.importing import import_lessons
from edge.store.history.lessons import Follower
from edge.store.history.namings import Name
from tests.support.history import BIRDS, add, ids, lessons_of, listed, new_history, totals


def given_names(history):
    return [event["taught_label"] for event in listed(history)]


def test_changes_come_back_in_order_and_a_repeat_changes_nothing(history):
    first, second, follower = add(history), add(history), Follower(history)
    follower.next_batch()
    for event, label in [(first, "Red_Fox"), (second, "red fox"), (first, "RED  FOX ")]:
        namings.teach(history, event, label)
    classes.rename(history, "red fox", "fox")
    namings.teach(history, second, None)
    taught, renamed, withdrawn = iter(follower.next_batch, None)
    assert [(x.id, x.label) for x in taught.lessons] == [(first, "Red_Fox"), (second, "Red_Fox")]
    assert taught.lessons[0].observation.decided == "robin"
    assert renamed.naming.renamed == {"Red_Fox": "fox"}
    assert [(x.id, x.label) for x in withdrawn.lessons] == [(second, None)]
    assert lessons_of(history) == {first: "fox"}


def test_only_the_lessons_in_use_are_read_at_the_start(history, monkeypatch):
    monkeypatch.setattr("edge.core.lessons.MAX_LESSONS", 4)
    events = [add(history) for _ in range(9)]
    for event, label in zip(events, ["fox", *["jay"] * 8], strict=True):
        namings.teach(history, event, label)
    assert list(lessons_of(history)) == [events[0], *events[-3:]]


def test_a_stale_naming_changes_nothing(history):
    first, second = add(history), add(history)
    namings.teach(history, first, "fox")
    with pytest.raises(StaleError, match="1 have been given another name"):
        namings.name(history, [Name(first, "robin", None), Name(second, "robin", None)])
    with pytest.raises(UnknownEventError):
        namings.name(history, [Name(second, "robin"), Name("absent", "robin")])
    assert given_names(history) == ["fox", None]
    for changed in (2, 0):  # A request that is repeated is not stale.
        names = [Name(first, "Blue tit", "fox"), Name(second, "blue_tit", None)]
        assert namings.name(history, names).changed == changed
    assert given_names(history) == ["Blue tit"] * 2


def test_a_step_is_undone_and_redone_whole_but_never_over_a_later_name(history):
    events = [add(history) for _ in range(3)]
    namings.teach(history, events[0], "owl")
    step = namings.name(history, [Name(event, "fox") for event in events])
    namings.teach(history, events[1], "dog")
    classes.rename(history, "fox", "Vulpes")
    undoing = namings.undo(history, step.revision)
    assert (given_names(history), undoing[1:]) == (["owl", "dog", None], (2, 1))
    assert namings.undo(history, step.revision).changed == 0
    namings.undo(history, undoing.revision)
    assert given_names(history) == ["Vulpes", "dog", "Vulpes"]


def test_all_that_match_are_named_as_they_were_shown(history):
    events = [add(history, index) for index in (0, 0, 2, None)]
    namings.teach(history, events[0], "owl")
    shown = counts.total(history, Filter())
    add(history, 0)
    step = namings.name_all(history, Filter(), None, *shown)
    assert given_names(history) == ["owl", "robin", "jay", None, None]
    namings.undo(history, step.revision)
    assert namings.name_all(history, Filter(), "fox", *shown)[1:] == (3, 1)
    shown = counts.total(history, Filter(label="fox"))
    namings.teach(history, events[1], None)
    with pytest.raises(StaleError):
        namings.name_all(history, Filter(label="fox"), "dog", *shown)


def test_too_many_classes_are_refused(history, monkeypatch):
    monkeypatch.setattr(namings, "MAX_LESSON_CLASSES", 2)
    events = [add(history) for _ in range(3)]
    namings.name(history, [Name(events[0], "a"), Name(events[1], "b")])
    with pytest.raises(InputError, match="2 classes"):
        namings.teach(history, events[2], "c")
    assert given_names(history) == ["a", "b", None]


def test_a_deleted_event_leaves_no_trace_and_does_not_come_again(tmp_path):
    jpeg = np.random.default_rng(0).bytes(9_000)
    with closing(new_history(tmp_path, BIRDS)) as history:
        namings.teach(history, kept := add(history), "jay")
        namings.teach(history, gone := add(history, jpeg=jpeg, camera="the door"), "a neighbour")
    with closing(new_history(tmp_path, BIRDS)) as history:
        follower = Follower(history)
        list(iter(follower.next_batch, None))
        namings.delete(history, [gone])
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        assert not any(x in stored for x in (jpeg[5_000:5_100], b"a neighbour", b"the door"))
        assert [(x.id, x.label) for x in follower.next_batch().lessons] == [(gone, None)]
        add(history, id=gone)
        assert (ids(history), totals(history)) == ([kept], {"jay": 1})
        assert queries.is_known(history, gone)


def test_a_second_till_takes_the_lessons_without_the_sales(history, tmp_path):
    events = [add(history) for _ in range(4)]
    namings.name(
        history, [Name(x, label) for x, label in zip(events, ["jay", "fig", "kiwi"], strict=False)]
    )
    classes.rename(history, "jay", "Garrulus")
    classes.set_retired(history, "kiwi", True)
    with closing(new_history(tmp_path / "second", BIRDS)) as second:
        own = add(second, 1)
        assert import_lessons(second, history) == (3, 0)
        assert lessons_of(second) == dict(zip(events, ["jay", "fig", "kiwi"], strict=False))
        assert (ids(second), totals(second)) == ([own], {BIRDS[1]: 1})
        assert counts.overview(second)["retired"] == ["kiwi"]
        namings.teach(history, events[1], None)
        namings.delete(history, [events[2]])
        assert import_lessons(second, history) == (0, 2)
        with pytest.raises(UnknownEventError):
            queries.picture(second, events[2])
        assert import_lessons(history, second) == (0, 0)
    with closing(History(tmp_path / "new")) as new:
        import_lessons(new, history)
    with closing(new_history(tmp_path / "new", BIRDS)) as new:
        assert lessons_of(new) == {events[0]: "Garrulus"}
        assert not queries.is_known(new, events[0])
        add(new, id=events[0])  # Its own file is read here too.
        assert totals(new) == {"Garrulus": 1}
        assert queries.one(new, add(new, 2))["label"] == "Garrulus"
