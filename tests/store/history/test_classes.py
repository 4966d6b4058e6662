from contextlib import closing

import pytest

from edge.core.errors import InputError
from edge.core.lessons import NOTHING
from edge.store.history import classes, namings, queries
from edge.store.history.clock import Reading
from edge.store.history.lessons import Follower
from edge.store.history.rows import Entry
from tests.support.history import BIRDS, add, lessons_of, new_history, seen_event, totals


def states(history):
    return {row["name"]: row["state"] for row in classes.listing(history)}


def naming_of(history):
    return Follower(history).next_batch().naming


def test_rename_merge_and_capitals(history):
    add(history, 0)
    namings.teach(history, taught := add(history, 2), "magpie")
    assert classes.rename(history, "ROBIN", "Robin") == ("robin", "Robin", False)
    assert classes.rename(history, "magpie", "robin") == ("magpie", "Robin", True)
    assert (totals(history), lessons_of(history)) == ({"Robin": 2}, {taught: "Robin"})
    assert classes.listing(history)[0] == {
        "name": "Robin",
        "state": "model",
        "events": 2,
        "lessons": 1,
    }
    assert naming_of(history).renamed == {"robin": "Robin", "magpie": "Robin"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("robbin", "x", "Did you mean 'robin'"),
        (NOTHING, "x", "of its own"),
        ("jay", " ", "some text"),
    ],
)
def test_a_rename_that_cannot_be_is_refused(history, old, new, said):
    with pytest.raises(InputError, match=said):
        classes.rename(history, old, new)


def test_an_event_that_was_decided_before_a_rename_is_stored_under_the_new_name(history):
    for old, new in [("robin", "x"), ("jay", "robin"), ("x", "jay")]:
        classes.rename(history, old, new)
    history.store([Entry.of(seen_event(BIRDS, 0), None, Reading.take(), 0)])
    assert totals(history) == {"jay": 1}


def test_retiring_leaves_totals_and_lessons_and_follows_a_rename(history):
    namings.teach(history, event := add(history), "kiwi")
    assert classes.set_retired(history, "KIWI", True) == "kiwi"
    classes.rename(history, "kiwi", "golden kiwi")
    assert (totals(history), lessons_of(history)) == ({"golden kiwi": 1}, {event: "golden kiwi"})
    assert (naming_of(history).retired, states(history)["golden kiwi"]) == (
        {"golden kiwi"},
        "retired",
    )
    classes.set_retired(history, "golden kiwi", False)
    assert (naming_of(history).retired, states(history)["golden kiwi"]) == (set(), "taught")


def test_a_reworded_manifest_renames_but_a_reordered_one_does_not(tmp_path):
    with closing(new_history(tmp_path, ["apple", "pear", "fig"])) as history:
        namings.teach(history, apple := add(history, 0), "apple")
        classes.rename(history, "fig", "black fig")
    with closing(new_history(tmp_path, ["Apfel", "pear", "Feige"])) as history:
        assert (totals(history), lessons_of(history)) == ({"Apfel": 1}, {apple: "Apfel"})
        assert set(states(history)) == {"Apfel", "pear", "black fig"}
    with closing(new_history(tmp_path, ["pear", "Apfel", "Feige"])) as history:
        assert lessons_of(history) == {apple: "Apfel"}
        assert queries.one(history, add(history, 0))["label"] == "pear"


def test_a_new_model_is_joined_by_name_and_what_it_leaves_out_is_retired(tmp_path, caplog):
    with closing(new_history(tmp_path, ["apple", "pear", "fig"])) as history:
        for label in ("apple", "pear", "fig", "blood_orange", "quince"):
            namings.teach(history, add(history), label)
        classes.rename(history, "apple", "Gala")
    with closing(new_history(tmp_path, ["Blood orange", "apple", "Fig"], "retrained")) as history:
        assert states(history) == {"pear": "retired", "quince": "taught"} | dict.fromkeys(
            ["Blood orange", "Gala", "Fig"], "model"
        )
        assert "no class 'pear'" in caplog.text
    with closing(new_history(tmp_path, ["apple", "pear", "fig"])) as history:
        assert (states(history)["pear"], states(history)["Blood orange"]) == ("model", "retired")
        assert sum(totals(history).values()) == len(totals(history)) == 5
