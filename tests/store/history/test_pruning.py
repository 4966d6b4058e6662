import time
import uuid
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest

from edge.store.history import Filter, HistoryUnavailableError, clock, counts, namings, queries
from tests.support.events import make_frame
from tests.support.history import BIRDS, add, ids, listed, new_history, totals

DAY_S = 86_400


@pytest.fixture
def set_clock(monkeypatch):
    """Makes this process's clock read another Unix time, and run on from there."""
    real = time.time

    def set_to(now):
        behind_s = real() - now if now else 0
        monkeypatch.setattr(time, "time", lambda: real() - behind_s)

    return set_to


@pytest.mark.slow
def test_the_cap_takes_pictures_and_then_events_but_nothing_named_and_no_total(tmp_path):
    jpeg = np.random.default_rng(0).bytes(30_000)
    with closing(new_history(tmp_path, BIRDS, max_bytes=10e6)) as history:
        namings.teach(history, named := add(history, jpeg=jpeg), "jay")
        early = [add(history, hours=n / 100, jpeg=jpeg) for n in range(600)]
        assert len(ids(history)) == 601
        assert queries.picture(history, early[0]) is None
        assert queries.picture(history, early[-1]) == jpeg
        first_day = Filter(until=datetime(2026, 5, 4))
        before = counts.counts(history, first_day, "hour")
        for _ in range(700):
            last = add(history, hours=24, jpeg=jpeg, tracker_state="long" * 2_500)
            assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 10e6
        assert early[0] not in ids(history)
        assert queries.picture(history, named) == queries.picture(history, last) == jpeg
        assert counts.counts(history, first_day, "hour") == before | {"pruned": 600}
        assert totals(history) == {"robin": 1300, "jay": 1}


def test_a_history_that_is_full_of_named_events_says_so_and_takes_no_more(tmp_path):
    with closing(new_history(tmp_path, BIRDS, max_bytes=10e6)) as history:
        with pytest.raises(HistoryUnavailableError, match=r"Raise history\.max_mb"):  # noqa: PT012
            for _ in range(100):
                namings.teach(history, add(history, jpeg=bytes(200_000)), "jay")
        assert history.is_full


def test_the_age_limit_spares_named_events_and_totals_and_a_file_adds_nothing_twice(
    tmp_path, set_clock
):
    of_file = str(uuid.uuid5(uuid.NAMESPACE_URL, "a photo"))
    with closing(new_history(tmp_path, BIRDS)) as history:
        add(history, id=of_file)
        add(history, hours=0.2)
        add(history, hours=0.9)
        namings.teach(history, named := add(history), "jay")
    set_clock(time.time() + 100)
    with closing(new_history(tmp_path, BIRDS, max_bytes=10e6, max_age_s=50)) as history:
        new = add(history, hours=1.2)
        add(history, id=of_file)
        assert ids(history) == [named, new]
        assert totals(history) == {"robin": 4, "jay": 1}
        assert totals(history, independent="30min") == {"robin": 1, "jay": 1}


@pytest.mark.parametrize("restarts", [False, True])
def test_events_from_before_the_clock_was_set_get_their_true_time(tmp_path, set_clock, restarts):
    true_s, limits = time.time(), {"max_bytes": 10e6, "max_age_s": 90 * DAY_S}
    set_clock(30)
    history = new_history(tmp_path, BIRDS, **limits)
    add(history, frame=make_frame(index=30, frames_per_s=1))
    add(history, 2)
    assert listed(history)[0]["at"] < "1970-01-02"
    set_clock(None)
    if restarts:
        history.close()
        history = new_history(tmp_path, BIRDS, **limits)
    with closing(history):
        history.store()
        (live,), (dated,) = listed(history, label="robin"), listed(history, label="jay")
        assert true_s <= datetime.fromisoformat(live["at"]).timestamp() + 1e-3
        assert true_s - 1 <= live["time"] <= time.time()
        assert dated["at"] == "2026-05-03T05:00:00"
        assert totals(history, until="2000-01-01") == {}


def test_events_of_a_boot_whose_clock_was_never_set_are_not_aged_at_once(
    tmp_path, set_clock, monkeypatch
):
    set_clock(30)
    with closing(new_history(tmp_path, BIRDS)) as history:
        event = add(history, start=None)
    set_clock(None)
    monkeypatch.setattr(clock, "_boot", lambda: "another boot")
    with closing(new_history(tmp_path, BIRDS, max_bytes=10e6, max_age_s=DAY_S)) as history:
        assert ids(history, until="2000-01-01") == [event]


def test_a_jump_of_a_clock_that_seemed_set_moves_and_ages_nothing(tmp_path, set_clock, monkeypatch):
    monkeypatch.setattr("edge.store.history.history.UPKEEP_S", 0)
    with closing(new_history(tmp_path, BIRDS, max_bytes=10e6, max_age_s=DAY_S)) as history:
        add(history, start=None)
        before = listed(history)
        set_clock(time.time() + 100 * DAY_S)
        history.store()
        assert listed(history) == before
