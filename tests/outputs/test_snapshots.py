import os
import shutil
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.config.outputs import SnapshotsConfig
from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.pictures import Region
from edge.outputs import capped
from edge.outputs.snapshots import Snapshots
from tests.support.disk import room_for
from tests.support.events import HOSTILE_LABELS, make_event, make_frame

LABELS = ("red", "green", *HOSTILE_LABELS, "..", ".hidden", "red_", "unsure", "𠮷" * 100)
ROOM_FOR_FIVE_MB = 5.5 * capped.BLOCK_BYTES / 1e6


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "site" / "snapshots"


def open_snapshots(folder, **keys):
    return Snapshots(SnapshotsConfig(folder=folder, **keys), LABELS)


def send(sink, *indices):
    events = [make_event(index, labels=LABELS) for index in indices]
    for event in events:
        sink.send(event)
    return [event.id for event in events]


def ids_in(folder):
    photos = sorted(folder.rglob("edge_*.jpg"), key=lambda path: path.name)
    return [photo.stem.rpartition("_")[2] for photo in photos]


def corner_event():
    picture = np.zeros((100, 200, 3), np.uint8)
    picture[50:, :50] = (0, 0, 255)
    event = make_event(labels=LABELS, frame=make_frame(picture=picture))
    return replace(event, crop=Region(0, 0.5, 0.25, 1), box=Region(0.05, 0.6, 0.2, 0.9))


def test_the_photo_is_what_the_model_saw(folder):
    open_snapshots(folder).send(event := corner_event())
    (photo,) = (folder / "red@0").iterdir()
    np.testing.assert_allclose(cv2.imread(str(photo)), event.frame.picture[50:, :50], atol=2)


def test_an_annotated_photo_is_whole_with_the_box_and_its_label(folder):
    open_snapshots(folder, annotate=True).send(event := corner_event())
    (photo,) = (folder / "red@0").iterdir()
    green = cv2.imread(str(photo))[..., 1]
    assert green.shape == (100, 200)
    assert green[75, 10] > 150 > green[75, 25]
    assert green[38:56, 10:70].max() > 200
    assert not event.frame.picture[..., 1].any()


def test_any_label_gives_one_folder_that_reads_back_as_its_class(tmp_path, folder):
    ids = send(open_snapshots(folder), *range(len(LABELS)))
    photos = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {photo.parent.parent for photo in photos} == {folder}
    assert not any(photo.parent.name.startswith((".", "=", "-")) for photo in photos)
    classes = {photo.stem[-36:]: ClassNames(LABELS).find(photo.parent.name) for photo in photos}
    assert classes == {event_id: index for index, event_id in enumerate(ids)}


def test_no_name_of_a_photo_is_interned_since_python_3_12_would_keep_it_for_ever(
    folder, monkeypatch
):
    sink, interned = open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB), []
    monkeypatch.setattr(sys, "intern", lambda text: interned.append(text) or text)
    ids = send(sink, *[0] * 8)
    assert not [name for name in interned if "edge_0" in name]
    assert ids_in(folder) == ids[3:]


def test_a_rejected_visit_lies_in_no_class(folder):
    (event_id,) = send(open_snapshots(folder), None)
    assert [path.name for path in folder.iterdir()] == [f"edge_00000001_unsure_{event_id}.jpg"]


@pytest.mark.parametrize("remembered", [2, 2000])
def test_the_cap_counts_earlier_runs_whatever_the_clock_said(folder, monkeypatch, remembered):
    monkeypatch.setattr(capped, "REMEMBERED_FILES", remembered)
    ids = send(open_snapshots(folder), None, *range(len(LABELS)))
    for age, photo in enumerate(sorted(folder.rglob("*.jpg"), key=lambda path: path.name)):
        os.utime(photo, (0, 1000 - age))
    sink = open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB)
    for _ in range(12):
        ids += send(sink, 1)
        assert ids_in(folder) == ids[-5:]
    assert [path.name for path in folder.iterdir()] == ["green"]


def test_users_own_and_corrected_photos_are_never_deleted(folder):
    send(open_snapshots(folder), 0, 1)
    (wrong,) = (folder / "red@0").iterdir()
    theirs = [wrong.rename(folder / "green" / wrong.name)]
    for name in ("green/mine.jpg", "edge_notes.txt", "edge_00000001_camera.mkv"):
        theirs.append(folder / name)
        theirs[-1].write_bytes(bytes(10**5))
    ids = send(open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB), *[1] * 20)
    assert all(path.exists() for path in theirs)
    assert ids_in(folder)[1:] == ids[-5:]


def test_a_folder_that_is_taken_away_is_reported_and_made_again(folder, caplog):
    sink = open_snapshots(folder)
    shutil.rmtree(folder)
    folder.touch()
    send(sink, 0, 0)
    folder.unlink()
    assert send(sink, 0) == ids_in(folder)
    assert sink.lost == 2
    assert caplog.text.count("Cannot write snapshots") == 1


def test_failing_writes_do_not_eat_the_earlier_photos(folder):
    sink = open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB)
    ids = send(sink, 0, 0, 0)
    with room_for(100):
        send(sink, *[0] * 10)
    assert not list(folder.rglob("*.partial"))
    assert (ids_in(folder), sink.lost) == (ids, 10)


def test_what_a_kill_left_of_a_photo_goes_in_its_turn(folder):
    send(open_snapshots(folder), 1)
    (photo,) = (folder / "green").iterdir()
    leftover = photo.rename(photo.with_name(f".{photo.name}.partial"))
    send(open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB), *[1] * 5)
    assert not leftover.exists()


def test_a_photo_over_the_cap_is_lost_and_deletes_nothing(folder):
    sink = open_snapshots(folder, max_mb=ROOM_FOR_FIVE_MB)
    ids = send(sink, 0)
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    sink.send(make_event(frame=make_frame(picture=noise)))
    assert (ids_in(folder), sink.lost) == (ids, 1)


def test_an_unusable_folder_is_refused_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot use .*file as a folder"):
        open_snapshots(tmp_path / "file")
