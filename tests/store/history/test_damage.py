import os
import random
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.store.history import (
    History,
    HistoryUnavailableError,
    classes,
    lesson_copy,
    namings,
    queries,
    rebuilding,
)
from edge.store.history.layout import COPY_NAME, FILE_NAME, PAGE_BYTES, PARTIAL_NAME
from edge.store.history.pages import readable_rows
from tests.support.history import BIRDS, JPEG, add, ids, lessons_of, listed, new_history, totals

RELEASED = Path(__file__).parents[2] / "released" / "d1e7faf" / "history"
NOBODY = 65534
EVENTS_A_PAGE = 10
SECTOR_BYTES = 512


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A closed history of 60 events, of which 3 are named, and its events as they are listed."""
    folder = tmp_path_factory.mktemp("sound")
    with closing(new_history(folder, BIRDS)) as history:
        events = [add(history, n % 3, hours=n) for n in range(60)]
        for event in events[:3]:
            namings.teach(history, event, "fox")
        classes.rename(history, "fox", "Vulpes")
        history.store_setting("areas/camera", [1])
        return folder, listed(history)


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound[0], tmp_path / "h")


def overwrite(path, page, filler=b"\0"):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(filler * PAGE_BYTES)


@contextmanager
def only_reading(folder):
    """As a user who may read the folder, but not write to it."""
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # Permissions do not hold root back.
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


VALUES = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text(st.characters(codec="utf-8")),
    st.integers(0, 13_000).map(lambda size: b"\1" * size),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=30), st.integers(1, 2**62), st.booleans())
def test_pages_are_read_as_sqlite_reads_them(rows, first_rowid, is_in_log):
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "rows")
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript("""PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = 0;
                PRAGMA synchronous = 0; PRAGMA journal_mode = WAL; CREATE TABLE t (a, b);""")
            numbered = [(rowid, *row) for rowid, row in enumerate(rows, first_rowid)]
            connection.executemany("INSERT INTO t (rowid, a, b) VALUES (?, ?, ?)", numbered)
            connection.execute("DELETE FROM t WHERE rowid % 3 = 0")
            if not is_in_log:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            expected = {row[0]: [*row[1:]] for row in connection.execute("SELECT rowid, * FROM t")}
            assert sorted(readable_rows(path)) == sorted(expected.items())


@pytest.mark.slow
def test_no_single_page_costs_a_lesson_or_more_than_its_own_events(sound, tmp_path):
    lessons = {event["id"]: "Vulpes" for event in sound[1][:3]}
    for page in range(1, (sound[0] / FILE_NAME).stat().st_size // PAGE_BYTES + 1):
        folder = shutil.copytree(sound[0], tmp_path / str(page))
        overwrite(folder / FILE_NAME, page, b"\0\xaa"[page % 2 :][:1])
        rows = rebuilding.salvaged_rows(folder / FILE_NAME, folder / COPY_NAME)
        rebuilding.write_whole(folder / FILE_NAME, rows, folder / FILE_NAME)
        with closing(History.existing(folder)) as history:
            assert lessons_of(history) == lessons, page
            assert len(ids(history)) == sum(totals(history).values()) >= 60 - EVENTS_A_PAGE, page
            assert history.setting("areas/camera") == [1]


@pytest.mark.parametrize("damage", ["first page", "last page"])
def test_a_damaged_file_is_set_aside_and_what_can_be_read_is_kept(sound, folder, damage):
    path = folder / FILE_NAME
    if damage == "first page":
        overwrite(path, 1)
    else:
        os.truncate(path, path.stat().st_size - PAGE_BYTES)
    damaged = path.read_bytes()
    with closing(History.existing(folder)) as reader:
        assert len(ids(reader)) >= 60 - EVENTS_A_PAGE
    assert path.read_bytes() == damaged
    with closing(new_history(folder, BIRDS)) as history:
        assert "was corrupt" in history.database.notice
        assert listed(history) == sound[1] or damage == "last page"
        assert listed(history)[:40] == sound[1][:40]
        assert add(history) in ids(history)
    assert (folder / f"{FILE_NAME}.aside-1").read_bytes() == damaged


@pytest.mark.parametrize("loss", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_the_lessons_outlast_the_whole_file(sound, folder, loss):
    loss(folder / FILE_NAME)
    with closing(new_history(folder, BIRDS)) as history:
        assert list(lessons_of(history).values()) == ["Vulpes"] * 3


def test_an_old_copy_of_a_lesson_never_outranks_the_log(folder):
    old_copy = (folder / COPY_NAME).read_bytes()
    with closing(new_history(folder, BIRDS)) as history:
        first, second, third = lessons_of(history)
        namings.teach(history, first, "dog")
        namings.delete(history, [second])
        with history.database.writing() as connection:  # As if its page had been lost.
            connection.execute("DELETE FROM events WHERE id = ?", [first])
    (folder / COPY_NAME).write_bytes(old_copy)
    overwrite(folder / FILE_NAME, 1)
    with closing(new_history(folder, BIRDS)) as history:
        assert lessons_of(history) == {first: "dog", third: "Vulpes"}


def test_a_salvage_keeps_the_files_mode_and_uses_no_deleted_events_number(folder):
    with closing(new_history(folder, BIRDS)) as history:
        namings.delete(history, [add(history)])
    (folder / FILE_NAME).chmod(0o600)
    for count in (61, 62):
        (folder / PARTIAL_NAME).touch()  # A salvage that was cut short is made again.
        with closing(new_history(folder, BIRDS)) as history:
            add(history)
            assert (len(ids(history)), "was corrupt" in history.database.notice) == (count, True)
    assert (folder / FILE_NAME).stat().st_mode & 0o777 == 0o600


def test_the_event_that_meets_damage_is_stored_all_the_same(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'by_camera'"
        (page,) = connection.execute(query).fetchone()
    overwrite(folder / FILE_NAME, page)
    with closing(new_history(folder, BIRDS)) as history:
        assert history.database.notice is None
        event = add(history, hours=100)
        assert (ids(history)[60:], "was corrupt" in history.database.notice) == ([event], True)


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_damage_within_a_value_costs_only_its_event(sound, folder, filler, writable):
    data, start = (folder / FILE_NAME).read_bytes(), f'{{"id":"{sound[1][-1]["id"]}'.encode()
    (folder / FILE_NAME).write_bytes(data.replace(start, filler * len(start)))
    with closing(History.existing(folder, writable)) as history:
        assert listed(history) == sound[1][:-1]


def test_a_damaged_calibration_stops_no_run(sound, folder):
    data = (folder / FILE_NAME).read_bytes()
    (folder / FILE_NAME).write_bytes(data.replace(b"PK\x05\x06", b"junk"))
    with closing(new_history(folder, BIRDS)) as history:
        assert (listed(history), history.database.notice) == (sound[1], None)


def test_a_blank_sector_of_their_index_hides_no_lesson(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'lessons'"
        (page,) = connection.execute(query).fetchone()
    with (folder / FILE_NAME).open("r+b") as file:
        file.seek(page * PAGE_BYTES - SECTOR_BYTES)
        file.write(bytes(SECTOR_BYTES))
    with closing(History.existing(folder, writable=True)) as history:
        with pytest.raises(HistoryUnavailableError):
            lessons_of(history)
        assert len(lessons_of(history)) == 3


def test_copied_lessons_outlast_a_kill_and_the_loss_of_the_log(history, tmp_path):
    namings.teach(history, event := add(history), "jay")
    with history.database.alone() as connection:
        lesson_copy.advance(connection, history.folder)
    killed = shutil.copytree(history.folder, tmp_path / "killed")
    (killed / f"{FILE_NAME}-wal").unlink()
    with closing(new_history(killed, BIRDS)) as again:
        assert lessons_of(again) == {event: "jay"}


def test_a_lesson_never_goes_to_a_log_that_has_been_deleted(history, tmp_path):
    event = add(history)
    (history.folder / f"{FILE_NAME}-wal").unlink()
    namings.teach(history, event, "jay")
    with closing(new_history(shutil.copytree(history.folder, tmp_path / "killed"), BIRDS)) as again:
        assert lessons_of(again) == {event: "jay"}


def test_a_deletion_reaches_the_files_that_were_set_aside(folder):
    secrets = random.Random(0).randbytes(9_000), "a neighbour", "the door"
    with closing(new_history(folder, BIRDS)) as history:
        namings.teach(history, gone := add(history, jpeg=secrets[0], camera=secrets[2]), secrets[1])
    shutil.copy(folder / COPY_NAME, folder / f"{COPY_NAME}.aside-1")
    overwrite(folder / FILE_NAME, 1)
    os.utime(older := shutil.copy(RELEASED / FILE_NAME, folder / f"{FILE_NAME}.aside-1"), (0, 0))
    with closing(new_history(folder, BIRDS)) as history:
        namings.delete(history, [gone])
        stored = b"".join(file.read_bytes() for file in folder.iterdir())
    assert not any(x in stored for x in (secrets[0][5_000:5_100], *map(str.encode, secrets[1:])))
    assert older.read_bytes() == (RELEASED / FILE_NAME).read_bytes()
    for name, events in ((f"{FILE_NAME}.aside-2", 60), (f"{COPY_NAME}.aside-1", 3)):
        with closing(sqlite3.connect(folder / name)) as aside:
            assert aside.execute("SELECT count(*) FROM events").fetchone() == (events,)


def test_a_damaged_copy_is_begun_anew(folder):
    overwrite(folder / COPY_NAME, 1)
    new_history(folder, BIRDS).close()
    (folder / FILE_NAME).unlink()
    with closing(new_history(folder, BIRDS)) as history:
        assert len(lessons_of(history)) == 3


@pytest.mark.parametrize(
    ("work", "step"), [*(("salvage", step) for step in range(1, 5)), ("upgrade", 1), ("upgrade", 2)]
)
def test_a_kill_at_any_step_of_a_rebuilding_loses_nothing(
    folder, tmp_path, monkeypatch, work, step
):
    if work == "upgrade":
        folder = shutil.copytree(RELEASED, tmp_path / "old")
    with closing(History.existing(folder)) as history:
        before = listed(history), lessons_of(history)
    if work == "salvage":
        overwrite(folder / FILE_NAME, 1)
    syncs, killed = [], tmp_path / "killed"

    def copy_as_a_kill_leaves_it(_):
        syncs.append(None)
        if len(syncs) == step:
            shutil.copytree(folder, killed)

    monkeypatch.setattr(rebuilding, "_sync", copy_as_a_kill_leaves_it)
    History.existing(folder, writable=True).close()
    for writable in (False, True):
        with closing(History.existing(killed, writable)) as history:
            assert (listed(history), lessons_of(history)) == before
    assert len([*killed.glob("*.aside-?")]) == (1 if work == "salvage" else 0)


def test_of_two_that_meet_damage_at_once_only_one_salvages(sound, folder):
    overwrite(folder / FILE_NAME, 1)
    both = [History(folder), History(folder)]
    threads = [threading.Thread(target=history.store) for history in both]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for history in both:
        with closing(history):
            assert listed(history) == sound[1]
    assert len(list(folder.glob("*aside*"))) == 1


def test_a_damaged_history_of_version_1_is_salvaged_and_upgraded(tmp_path):
    overwrite(shutil.copytree(RELEASED, tmp_path / "h") / FILE_NAME, 1)
    with closing(History.existing(tmp_path / "h", writable=True)) as history:
        assert (len(ids(history)), len(lessons_of(history))) == (43, 14)


def test_a_deleted_folder_is_written_again_whole(history):
    namings.teach(history, before := add(history), "jay")
    shutil.rmtree(history.folder)
    history.store()
    after = add(history)
    assert "was deleted" in history.database.notice
    with closing(History.existing(history.folder)) as again:
        assert (ids(again), lessons_of(again)) == ([before, after], {before: "jay"})


@pytest.mark.parametrize("version", [1, 2])
def test_a_user_who_may_only_read_the_folder_reads_it_all(sound, version):
    with TemporaryDirectory() as scratch:
        folder = Path(
            shutil.copytree(RELEASED if version == 1 else sound[0], scratch, dirs_exist_ok=True)
        )
        with only_reading(folder), closing(History.existing(folder, writable=True)) as history:
            events = ids(history)
            assert (len(events), history.database.notice) == (43 if version == 1 else 60, None)
            assert queries.picture(history, events[0])[:3] == JPEG[:3]
            with pytest.raises(HistoryUnavailableError, match="may only read"):
                namings.teach(history, events[0], "fox")


def test_a_user_who_may_only_read_follows_a_service_that_starts_later(sound):
    with TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(sound[0], scratch, dirs_exist_ok=True))
        os.utime(folder / FILE_NAME, (0, 0))
        with only_reading(folder):
            reader = History.existing(folder)
            assert len(ids(reader)) == 60
        for path in folder.iterdir():
            path.chmod(0o644)
        with closing(new_history(folder, BIRDS)) as service:
            add(service)
        with only_reading(folder), closing(reader):
            assert len(ids(reader)) == 61


def test_a_newer_format_is_refused_and_left_alone(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 3")
    for writable in (False, True):
        with pytest.raises(InputError, match="format version 3"):
            History.existing(folder, writable)
