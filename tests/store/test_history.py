import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.core.lessons import NOTHING
from edge.store.history import Filter, History, HistoryUnavailableError, queries
from edge.store.history.samples import fair_sample
from tests.support.disk import room_for
from tests.support.history import START, add, new_history

LABELS = ("robin", "wren, Troglodytes", "jay")


@pytest.fixture
def history(tmp_path):
    with closing(new_history(tmp_path / "h", LABELS)) as history:
        yield history


def ids(history, **typed):
    history.flush()
    return [event["id"] for event in queries.every(history, Filter.typed(history, **typed))]


def test_filters_go_by_the_given_label_and_the_first_decision_stays(history):
    first, second, third = add(history, 0), add(history, 1, 30), add(history, 0, 2, "shed")
    history.teach(first, "WREN")
    assert ids(history) == [first, third, second]
    assert ids(history, label="wren") == [first, second]
    assert ids(history, camera="shed", label="robin") == [third]
    assert ids(history, since="2026-05-03T07:00", until="2026-05-04") == [third]
    event = queries.one(history, first)
    assert (event["label"], event["taught_label"]) == ("robin", "wren, Troglodytes")


def test_a_cursor_misses_and_repeats_nothing_among_events_of_one_moment(history):
    added, found, cursor = [add(history, hours=n // 4) for n in range(11)], [], ""
    history.flush()
    while cursor is not None:
        events, cursor = queries.page(history, Filter(), 3, cursor)
        found += [event["id"] for event in events]
    assert found == added[::-1]


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 500), st.sampled_from([None, "jay", NOTHING])),
        max_size=25,
    ),
    st.integers(-50, 300),
    st.integers(0, 600),
    st.sampled_from(["hour", "day", "week"]),
)
def test_counts_equal_those_of_counting_one_by_one(events, since_h, length_h, by):
    expected = Counter()
    with closing(new_history(None, LABELS)) as history:
        for index, hours, taught in events:
            history.teach(add(history, index, hours), taught)
            moment = START + timedelta(hours=hours)
            day = moment.date() - timedelta(moment.weekday() if by == "week" else 0)
            if since_h <= hours < since_h + length_h and taught != NOTHING:
                period = f"{moment:%Y-%m-%dT%H:%M}" if by == "hour" else day.isoformat()
                expected[period, taught or LABELS[index]] += 1
        since = START.timestamp() + 3600 * since_h
        counts = queries.counts(history, Filter(since=since, until=since + 3600 * length_h), by)
    assert {(x["period"], x["label"]): x["count"] for x in counts["counts"]} == expected


def test_lessons_come_back_in_order_and_a_repeat_changes_nothing(history):
    first, second = add(history), add(history)
    for event, label in [(first, "Fox"), (second, "fox"), (first, "fox "), (second, None)]:
        history.teach(event, label)
    (revision, taught), (_, withdrawn) = history.lessons()
    assert (taught.id, taught.label, taught.observation.decided) == (first, "Fox", "robin")
    assert (withdrawn.id, withdrawn.label) == (second, None)
    assert [lesson.id for _, lesson in history.lessons(revision)] == [second]


@pytest.mark.slow
def test_the_cap_takes_pictures_and_then_events_but_nothing_named(tmp_path):
    jpeg = np.random.default_rng(0).bytes(30_000)
    with closing(new_history(tmp_path, LABELS, max_bytes=10e6)) as history:
        history.teach(named := add(history, jpeg=jpeg), "jay")
        early = [add(history, jpeg=jpeg) for _ in range(600)]
        assert len(ids(history)) == 601
        assert (queries.picture(history, early[0]), queries.picture(history, early[-1])) == (
            None,
            jpeg,
        )
        for _ in range(700):
            last = add(history, jpeg=jpeg, camera="c" * 4_000)
            assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 10e6
        assert early[0] not in ids(history)
        assert queries.picture(history, named) == queries.picture(history, last) == jpeg
        total = sum(row["count"] for row in queries.counts(history, Filter())["counts"])
        assert total == len(ids(history))


def test_a_history_that_is_full_of_named_events_says_so_and_takes_no_more(tmp_path):
    with closing(new_history(tmp_path, LABELS, max_bytes=10e6)) as history:
        with pytest.raises(HistoryUnavailableError, match=r"Raise history\.max_mb"):  # noqa: PT012
            for _ in range(100):
                history.teach(add(history, jpeg=bytes(200_000)), "jay")
        assert "full of named events" in history.fault


def test_the_age_limit_spares_named_events(tmp_path, monkeypatch):
    with closing(new_history(tmp_path, LABELS)) as history:
        add(history)
        history.teach(named := add(history), "jay")
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 100)  # noqa: B008
    with closing(new_history(tmp_path, LABELS, max_bytes=10e6, max_age_s=50)) as history:
        new = add(history)
        assert ids(history) == [named, new]


def test_a_full_disk_is_reported_and_outlasted(history):
    history.teach(before := add(history), "jay")
    with room_for(1000):
        add(history)
        history.commit()
        with pytest.raises(HistoryUnavailableError):
            history.teach(before, "fox")
    assert (history.losses.count, bool(history.fault)) == (1, True)
    after = add(history)
    assert (ids(history), history.fault) == ([before, after], None)
    assert queries.one(history, before)["taught_label"] == "jay"


def test_a_deleted_folder_is_written_again_whole(history):
    history.teach(before := add(history), "jay")
    shutil.rmtree(history.folder)
    after = add(history)
    history.commit()
    assert "was deleted" in history.database.notice
    with closing(History.existing(history.folder)) as again:
        assert ids(again) == [before, after]
        assert [lesson.label for _, lesson in again.lessons()] == ["jay"]


@pytest.mark.parametrize("part", ["header", "a tenth"])
@pytest.mark.slow
def test_a_corrupt_file_is_set_aside_and_what_can_be_read_is_kept(history, part):
    events = [add(history, hours=n) for n in range(400)]
    history.teach(events[3], "jay")
    history.close()
    data = bytearray((path := history.database.path).read_bytes())
    start = 0 if part == "header" else len(data) * 9 // 10 // 4096 * 4096
    data[start : start + len(data) // 10] = b"\xaa" * (len(data) // 10)
    path.write_bytes(data)
    with closing(new_history(history.folder, LABELS)) as again:
        for _ in range(2):  # the damage may show only once it is written to
            new = add(again)
            again.commit()
        assert "was corrupt" in again.database.notice
        assert new in ids(again)
        if part == "a tenth":
            assert len(ids(again)) > 300
            assert [(x.id, bool(x.observation)) for _, x in again.lessons()] == [(events[3], True)]
    assert path.with_name(f"{path.name}.aside-1").read_bytes()[start : start + 99] == b"\xaa" * 99


def test_a_newer_format_is_refused_and_left_alone(history):
    history.commit()
    with closing(sqlite3.connect(history.database.path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        History.existing(history.folder, writable=True)


def test_corrections_are_thinned_to_their_share_of_all_events(history):
    events = [add(history, confidence=0.9) for _ in range(1000)]
    for event in events[:50]:
        history.teach(event, "jay")
    with pytest.raises(InputError, match="Confirm some right decisions"):
        fair_sample(history, history.model.names)
    for event in events[50:100]:
        history.teach(event, "robin")
    # 50 known mistakes and about 90 more make 14 % of all, and 8 of 58 are that share.
    assert Counter(x.label for x in fair_sample(history, history.model.names)) == {
        "robin": 50,
        "jay": 8,
    }
