from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.core.lessons import NOTHING
from edge.core.names import ClassNames
from edge.store.history import Filter, classes, counts, exports, namings, queries
from edge.store.history.samples import fair_sample, stream
from tests.support.events import make_frame
from tests.support.history import BIRDS, START, add, ids, listed, new_history, totals

PARIS = "CET-1CEST,M3.5.0,M10.5.0/3"


def test_filters_go_by_the_given_label_and_the_first_decision_stays(history):
    first, second, third = add(history, 0), add(history, 1, 30), add(history, 0, 2, "shed")
    namings.teach(history, first, "WREN")
    assert ids(history) == [first, third, second]
    assert ids(history, label="wren") == [first, second]
    assert ids(history, camera="shed", label="robin") == [third]
    assert ids(history, since="2026-05-03T07:00", until="2026-05-04") == [third]
    event = queries.one(history, first)
    assert (event["label"], event["taught_label"]) == ("robin", "wren, Troglodytes")
    assert (event["best_label"], event["best_by"]) == ("wren, Troglodytes", "person")


def test_direction_no_label_review_and_confidence(history):
    left = add(history, 0, direction="left")
    unsure = add(history, 0, 1, direction="up", confidence=0.4, needs_review=True)
    blank = add(history, None, 2, direction="left")
    assert ids(history, direction="Left") == [left, blank]
    assert ids(history, unlabelled="1") == [blank]
    assert ids(history, queue="1") == [unsure, blank]
    assert ids(history, min_confidence="50%") == [left]
    assert totals(history, direction="left") == {"robin": 1, None: 1}
    assert "".join(exports.counts_csv(history, Filter(), "day")).split() == [
        "period,label,count,left,up",
        "2026-05-03,,1,1,0",
        "2026-05-03,robin,2,1,1",
    ]


@pytest.mark.parametrize(
    "typed",
    [
        {"direction": "north"},
        {"min_confidence": "80"},
        {"min_confidence": "nan"},
        {"independent": "30"},
        {"queue": "perhaps"},
        {"since": "0001-01-01"},
        {"label": "jay", "unlabelled": "1"},
    ],
)
def test_a_filter_that_means_nothing_is_refused(history, typed):
    with pytest.raises(InputError):
        Filter.typed(history, typed)


def test_a_cursor_misses_and_repeats_nothing_among_events_of_one_moment(history):
    added, found, cursor = [add(history, hours=n // 4) for n in range(11)], [], ""
    while cursor is not None:
        events, cursor = queries.page(history, Filter(), 3, cursor)
        found += [event["id"] for event in events]
    assert found == added[::-1]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 500), st.sampled_from([None, "jay", NOTHING])),
        max_size=15,
    ),
    st.integers(-50, 300),
    st.integers(0, 600),
    st.sampled_from(["hour", "day", "week"]),
    st.sampled_from([-11, 0, 5.5, 14]),
    st.booleans(),
)
def test_counts_equal_those_of_counting_one_by_one(events, since_h, length_h, by, east_h, is_unix):
    start, expected = START.replace(tzinfo=timezone(timedelta(hours=east_h))), Counter()
    with TemporaryDirectory() as folder, closing(new_history(Path(folder), BIRDS)) as history:
        for index, hours, taught in events:
            namings.teach(history, add(history, index, hours, start=start), taught)
            moment = START + timedelta(hours=hours)
            day = moment.date() - timedelta(moment.weekday() if by == "week" else 0)
            if since_h <= hours < since_h + length_h and taught != NOTHING:
                period = f"{moment:%Y-%m-%dT%H:%M}" if by == "hour" else day.isoformat()
                expected[period, taught or BIRDS[index]] += 1
        since = (start.astimezone(timezone.utc) if is_unix else START) + timedelta(hours=since_h)
        chosen = Filter(since=since, until=since + timedelta(hours=length_h), counted=True)
        found = counts.counts(history, chosen, by)
        assert {(x["period"], x["label"]): x["count"] for x in found["counts"]} == expected
        assert counts.total(history, chosen).events == expected.total()
        assert len(list(queries.every(history, chosen))) == expected.total()


def test_a_day_is_the_cameras_day_whatever_the_zone_of_the_reader(history, zone):
    zone("NZST-12")
    dated = [add(history, hours=hours) for hours in (-6, -4, 18, 20)]
    live = add(history, start=None)
    then = queries.one(history, live)["at"]
    zone("PST8")
    assert ids(history, since="2026-05-03", until="2026-05-04") == dated[1:3]
    assert totals(history, since="2026-05-03", until="2026-05-04") == {"robin": 2}
    assert queries.one(history, live)["at"] == then
    assert then.endswith("+12:00")


def test_the_machines_summer_time_does_not_shuffle_a_card(history, zone):
    zone(PARIS)
    added = [add(history, hours=n / 3, start=datetime(2026, 3, 29, 1, 30)) for n in range(8)]
    assert ids(history) == added


def test_independent_events_and_the_table_of_stations(history):
    minutes = {"north": [0, 20, 40, 70, 200], "south": [10]}
    for camera, times in minutes.items():
        for minute in times:
            add(history, 0, minute / 60, camera)
    add(history, 2, 0.1, "north")
    add(history, 2, 0.1, "north")
    found = listed(history, independent="30min", camera="north", label="robin")
    assert [event["at"][11:16] for event in found] == ["05:00", "06:10", "08:20"]
    assert totals(history, independent="30min", since="2026-05-03T05:15") == {"robin": 2}
    table = exports.counts_csv(history, Filter(independent_s=1800), "camera")
    assert "".join(table).split() == ["camera,robin,jay", "north,3,1", "south,1,0"]


def test_files_with_no_date_are_not_one_visit_for_being_copied_together(history):
    def photo(name, taken_at=None):
        frame = replace(make_frame(file=name), timestamp=START.timestamp(), taken_at=taken_at)
        return add(history, 0, frame=frame)

    found = [photo("1.png"), photo("2.jpg", START), photo("3.png"), photo("4.jpg", START)]
    assert ids(history, independent="30min") == found[:3]
    assert totals(history, independent="30min") == {"robin": 3}


def test_an_unsure_event_does_not_hide_the_sure_one_after_it(history):
    sure = [add(history, 0, n / 60, confidence=x) for n, x in enumerate((0.6, 0.9, 0.95))][1]
    assert ids(history, independent="30min", min_confidence="0.8") == [sure]
    assert totals(history, independent="30min", min_confidence="0.8") == {"robin": 1}


def test_what_is_of_no_interest_is_not_taken_for_pruned(history):
    add(history, 0, label=NOTHING)
    found = counts.counts(history, Filter(label=NOTHING))
    assert (found["total"], found["pruned"]) == (1, 0)


def test_what_was_announced_is_kept_as_it_was_and_in_order(history):
    first, _, third = add(history, 0, 5), add(history, 0, label=NOTHING), add(history, 2, 1)
    announced = queries.as_announced(history, first)
    namings.teach(history, first, "fox")
    classes.rename(history, "robin", "redbreast")
    assert next(queries.announced_after(history, 0))[1] == announced
    after = queries.announced_after(history, queries.position(history, first))
    assert [(place, x["id"]) for place, x in after] == [(queries.position(history), third)]
    now = queries.one(history, first)
    assert (announced["label"], now["label"], now["top"][0]["label"]) == (
        "robin",
        *["redbreast"] * 2,
    )


def test_an_events_files_are_found_from_another_folder(history, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = replace(make_frame(file="card/2.jpg"), files=("card/1.jpg", "card/2.jpg"))
    event = add(history, frame=frame)
    monkeypatch.chdir("/")
    assert queries.originals(history, event) == [tmp_path / "card/1.jpg", tmp_path / "card/2.jpg"]
    assert queries.originals(history, add(history)) == []


def test_the_stream_has_present_names_and_the_way_to_them(history):
    late, early = add(history, 0, 2), add(history, 2, 1)
    namings.teach(history, late, "jay")
    classes.rename(history, "jay", "Garrulus")
    found = stream(history.folder)
    assert [(x.id, x.name) for x in found.events] == [(early, None), (late, "Garrulus")]
    assert (found.model.labels, found.naming.renamed) == (list(BIRDS), {"jay": "Garrulus"})


def test_corrections_are_thinned_to_their_share_of_all_events(history):
    events = [add(history, confidence=0.9) for _ in range(1000)]
    names = ClassNames(BIRDS)
    namings.name(history, [namings.Name(event, "jay") for event in events[:50]])
    with pytest.raises(InputError, match="Confirm some right decisions"):
        fair_sample(history, names)
    namings.name(history, [namings.Name(event, "robin") for event in events[50:100]])
    classes.rename(history, "robin", "redbreast")
    # 50 known mistakes and about 90 more make 14 % of all, and 8 of 58 are that share.
    assert Counter(x.label for x in fair_sample(history, names)) == {"robin": 50, "jay": 8}
