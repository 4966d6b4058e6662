"""How a card's files are dated, ordered and grouped, with no model."""

import os
import struct
import time
import zlib
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.video.dates import taken_at
from edge.video.sources import open_source
from tests.support.runs import BLUE, RED, encode, plain, write_dated

DAY = "2026:05:03"
WHEN = "2026-05-03 06:12:40"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shoot(**folders):
    for folder, photos in folders.items():
        for name, clock in photos.items():
            write_dated(
                Path(folder, f"{name}.JPG"), RED, clock if " " in clock else f"{DAY} {clock}"
            )


def clip(name, clock=None, pictures=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    created = clock and f"2026-05-03T{clock}.000000Z"
    return encode(name, pictures or [plain(RED)] * 3, created=created)


def events(uri=".", **options):
    """The first frame of each event."""
    first = {}
    for frame in open_source(uri, card=True, **options).frames():
        first.setdefault(frame.files, frame)
    return list(first.values())


def stems(uri=".", **options):
    return [[Path(file).stem for file in frame.files] for frame in events(uri, **options)]


def tagged(name, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[key]: x for key, x in tags.items()})
    Path(name).parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(name, exif=exif)
    return Path(name)


@pytest.mark.parametrize(
    "folders",
    [
        ("Brook", "Ridge"),
        ("101North", "102South"),
        ("100MEDIA", "101MEDIA"),
        ("DCIM/100MEDIA", "DCIM/101MEDIA"),
        ("20260501", "20260502"),
        ("photos", "images"),
    ],
)
@pytest.mark.parametrize("first_number", [1, 3])
def test_two_stations_never_share_a_burst(folders, first_number):
    for folder, first in zip(folders, (1, first_number), strict=True):
        shoot(**{folder: {f"IMG_{first + n}": f"06:12:4{n}" for n in range(2)}})
    found = [[str(Path(file).parent) for file in frame.files] for frame in events()]
    assert sorted(found) == sorted([folder] * 2 for folder in folders)


def test_two_cameras_in_one_folder_are_told_apart_by_their_serial_numbers():
    for n, serial in enumerate("abab"):
        tagged(f"{n}.jpg", DateTimeOriginal=f"{DAY} 06:12:4{n}", BodySerialNumber=serial)
    assert stems() == [["0", "2"], ["1", "3"]]


@pytest.mark.parametrize("folders", [("DCIM", "DCIM"), ("DCIM/PHOTO", "DCIM/VIDEO")])
def test_photos_and_then_a_clip_are_one_visit(folders):
    shoot(**{folders[0]: {"IMG_1": "06:12:40", "IMG_2": "06:12:41", "IMG_5": "07:00:00"}})
    clip(f"{folders[1]}/VID_3.MP4", "06:12:48")
    clip(f"{folders[1]}/VID_4.MP4", "06:12:55")
    assert stems() == [["IMG_1", "IMG_2", "VID_3"], ["VID_4"], ["IMG_5"]]


@pytest.mark.parametrize(("clock", "expected"), [("06:00:30", 2), ("06:01:02", 1), ("06:01:30", 2)])
def test_a_clip_may_be_dated_by_its_end(clock, expected):
    shoot(a={"IMG_1": "06:00:00"})
    clip("a/IMG_2.MP4", clock, [plain(RED)] * 600)
    assert len(events()) == expected


def test_an_undated_clip_goes_with_the_photo_of_its_name():
    shoot(a={"IMG_1": "06:12:40", "IMG_2": "08:00:00"})
    clip("a/IMG_2.AVI")
    assert stems() == [["IMG_1"], ["IMG_2", "IMG_2"]]


def test_a_clock_that_was_reset_keeps_the_order_of_shooting(caplog):
    reset = "2017:01:01 00:04:10"
    clocks = ["06:00:00", reset, "2017:01:01 09:00:00", reset, "2026:05:09 06:00:00"]
    shoot(a={f"IMG_{n}": clock for n, clock in enumerate(clocks)})
    assert stems() == [[f"IMG_{n}"] for n in range(5)]
    assert "goes back from 2026-05-03 06:00:00 to 2017-01-01 00:04:10 at a/IMG_1" in caplog.text
    assert [frame.taken_at.year for frame in events()] == [2026, 2017, 2017, 2017, 2026]


def test_numbers_that_wrap_round_are_no_reset(caplog):
    shoot(a={"IMG_9998": "2025:01:01 06:00:00", "IMG_9999": "06:00:00", "IMG_0001": "06:00:01"})
    assert stems() == [["IMG_9998"], ["IMG_9999", "IMG_0001"]]
    assert not caplog.text


def test_photos_that_were_renamed_at_random_come_by_date():
    years = np.random.default_rng(0).permutation(range(2000, 2020))
    shoot(a={str(n): f"{year}:01:01 06:00:00" for n, year in enumerate(years)})
    assert [frame.taken_at.year for frame in events()] == sorted(years)


def test_the_computers_time_zone_changes_nothing(monkeypatch):
    clocks = ["01:50:00", "02:30:00", "03:10:00", "03:30:02"]
    shoot(a={str(n): f"2026:03:29 {clock}" for n, clock in enumerate(clocks)})
    readings = []
    for zone in ("UTC0", "CET-1CEST,M3.5.0,M10.5.0/3"):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            readings.append([(frame.files, frame.time_s, frame.id) for frame in events()])
        time.tzset()
    assert len(readings[0]) == 4
    assert readings[0] == readings[1]


@pytest.mark.parametrize(
    "note",
    [
        b"\x01\xf1".ljust(0x16, b"\0") + struct.pack("<6H", 40, 12, 6, 5, 3, 2026),
        b"\x01\xf1".ljust(0x16, b"\0") + struct.pack(">6H", 40, 12, 6, 5, 3, 2026),
        b"RECONYXUF".ljust(0x3B, b"\0") + struct.pack("<5BH", 40, 12, 6, 3, 5, 2026),
        b"RECONYXH2".ljust(0x3E, b"\0") + struct.pack("<6H", 40, 12, 6, 3, 5, 2026),
        b"\0\1MAKE:Acme\0DATE:2026/05/03 06:12:40\0",
    ],
)
def test_a_date_in_a_makers_note(note):
    assert str(taken_at(tagged("a.jpg", MakerNote=note))) == WHEN


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2026-05-03-06-12-40", WHEN),
        ("IMG_20260503_061240_2", WHEN),
        ("01-20260503061240-07", WHEN),
        ("Brook__2026-05-03__06-12-40(1)", WHEN),
        ("2026-05-03T06:12:40", WHEN),
        ("2026-05-03/06-12-40", WHEN),
        ("Photo 2026-05-03 at 6.12.40 PM", "2026-05-03 18:12:40"),
        ("03-05-2026_06-12-40", "None"),
        ("2026-05-03/000123", "None"),
        ("2026-13-03-06-12-40", "None"),
        ("IMG_20260503_0001", "None"),
    ],
)
def test_a_date_in_a_name(name, expected):
    assert str(taken_at(tagged(f"{name}.jpg"))) == expected


def test_a_date_in_a_chunk_of_a_clips_header_or_in_its_name():
    path = clip("a.avi")
    junk = (data := path.read_bytes()).index(b"JUNK") + 8
    path.write_bytes(data[:junk] + b"2026:05:03 06:12:40" + data[junk + 19 :])
    clip("2026-05-03_07-00-00.avi")
    assert [str(frame.taken_at) for frame in events()] == [WHEN, "2026-05-03 07:00:00"]


@pytest.mark.parametrize("start", [0, 7, 150, 295])
def test_a_short_visit_at_any_time_in_a_clip_has_a_vote(start):
    clip("a.mp4", "06:00:00", [plain(RED if 0 <= n - start < 4 else BLUE) for n in range(300)])
    views = [frame.picture[0, 0].argmax() for frame in open_source("a.mp4", card=True).frames()]
    assert set(views) == {0, 2}
    assert len(views) <= 9


def test_ids_are_those_that_histories_already_hold():
    """The right ids were given by commit d1e7faf, to which a date in a name meant nothing."""
    for name in ("IMG_1.pgm", "20260503_061240.pgm"):
        Path(name).write_bytes(b"P5 1 1 255 a")
    exif = bytes.fromhex("4d4d002a 00000008 0001 0132 0002 00000014 0000001a 00000000")
    exif += b"2026:05:04 06:00:00\0"
    png = bytes.fromhex(
        "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
        "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
    )
    chunk = b"eXIf" + exif
    chunk = struct.pack(">I", len(exif)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path("dated.png").write_bytes(png[:33] + chunk + png[33:])
    assert [frame.id for frame in events()] == [
        "b4f8fd56-ddb1-5824-8844-9a746dc624a3",
        "584e5413-e3eb-5cfd-a194-e4f78726e6f9",
        "4106d64b-cfdb-5d00-92d3-f6c2a76793eb",
    ]


def test_a_burst_is_passed_over_if_any_of_its_files_began_a_stored_event():
    shoot(a={"IMG_2": "06:00:01"})
    stored = [frame.id for frame in events()]
    shoot(a={"IMG_1": "06:00:00", "IMG_3": "09:00:00"})
    assert stems(is_stored=stored.__contains__) == [["IMG_3"]]


def test_stations_that_share_a_folder_are_told_apart_by_their_files_names():
    names = ["Brook_0001", "Brook_0002", "cam 2_0001", "cam 2_0002"]
    shoot(all=dict(zip(names, ["06:12:40", "06:12:41"] * 2, strict=True)))
    clip("all/Brook_0003.mp4", "06:12:44")
    assert stems() == [[*names[:2], "Brook_0003"], names[2:]]


@pytest.mark.parametrize("times_have_lasted", [True, False])
def test_a_clip_with_no_date_takes_its_files_time_if_the_photos_bear_that_out(times_have_lasted):
    clocks = {"1.JPG": "06:12:40", "2.avi": "06:12:46", "3.JPG": "21:00:00"}
    shoot(card={name[0]: clock for name, clock in clocks.items() if "JPG" in name})
    clip("card/2.avi")
    for name, clock in clocks.items():
        copied = f"2026-05-03T{clock}+09:00" if times_have_lasted else "2026-06-01T12:00:00+00:00"
        os.utime(f"card/{name}", (0, datetime.fromisoformat(copied).timestamp()))
    assert stems() == ([["1", "2"], ["3"]] if times_have_lasted else [["1"], ["2"], ["3"]])


def test_a_row_of_jpegs_is_a_video_and_what_is_left_out_is_named(caplog):
    caplog.set_level("INFO", "edge")
    shoot(card={"1": "06:12:40"})
    photo = Path("card/1.JPG").read_bytes()
    Path("card/1.THM").write_bytes(photo)
    Path("card/2.mjpeg").write_bytes(photo * 3)
    files = [Path(frame.file).name for frame in open_source("card").frames()]
    assert files == ["1.JPG", *["2.mjpeg"] * 3]
    assert "left out: 1, such as 1.THM" in caplog.text
