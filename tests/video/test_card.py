import shutil

import pytest

from tests.support.runs import (
    BLUE,
    GREEN,
    RED,
    edge,
    encode,
    plain,
    read_events,
    write_dated,
    write_photos,
)


@pytest.fixture
def card(tmp_path):
    """Its numbers wrap round, and the first burst goes on in a second folder."""
    first, second = (tmp_path / "card" / "DCIM" / name for name in ("100MEDIA", "101MEDIA"))
    for second_of_burst, path in enumerate(
        [first / "IMG_9998.JPG", first / "IMG_9999.JPG", second / "IMG_0001.JPG"]
    ):
        write_dated(path, RED, f"2026:05:03 05:12:0{second_of_burst}")
    clip = [plain(BLUE)] * 9 + [plain(GREEN)] * 30
    encode(first / "IMG_0002.MP4", clip, created="2026-05-04T02:00:00.000000Z")
    write_dated(first / "IMG_0003.JPG", BLUE, "2026:05:04 21:40:10")
    write_dated(first / "IMG_0004.JPG", BLUE, "2026:05:04 21:40:40")
    return tmp_path / "card"


def run(model, source, *flags):
    output = model.parent / f"{id(source)}.jsonl"
    said = edge("run", "--model", model, "--source", source, "--output", output, *flags)
    events = read_events(output)
    output.unlink()
    return events, said


def test_one_event_for_each_burst_or_clip_in_order_of_capture(colours, card):
    events, _ = run(colours, card, "--card")
    assert [(x["label"], len(x["files"]), x["taken_at"]) for x in events] == [
        ("red", 3, "2026-05-03T05:12:00"),
        ("green", 1, "2026-05-04T02:00:00"),
        ("blue", 1, "2026-05-04T21:40:10"),
        ("blue", 1, "2026-05-04T21:40:40"),
    ]
    assert all(event["file"] in event["files"] for event in events)


def test_reading_a_copy_of_the_card_adds_nothing_to_a_history(colours, card, tmp_path):
    for source in (card, shutil.copytree(card, tmp_path / "copy")):
        run(colours, source, "--card", "--history", tmp_path / "h")
    counts = edge("history", tmp_path / "h", "--by", "day", "--format", "csv").split()
    assert counts[1:] == ["2026-05-03,red,1", "2026-05-04,blue,2", "2026-05-04,green,1"]


def test_undated_and_damaged_files_spoil_no_other(colours, card):
    write_photos(card / "other", [GREEN, GREEN])
    (card / "broken.mp4").write_text("no video")
    events, said = run(colours, card, "--card")
    assert [x["label"] for x in events if "taken_at" not in x] == ["green", "green"]
    assert len(events) == 6
    assert "broken.mp4" in said


def test_a_duration_window_runs_on_the_time_of_capture(colours, card, tmp_path):
    options = "--card", "--window", "1h", "--method", "naive", "--solve-every", 1
    run(colours, card, *options, "--state", tmp_path / "state")
    assert edge("prior", tmp_path / "state").splitlines()[1].split() == ["98.67%", "blue"]


def test_without_the_flag_photos_and_videos_come_by_name(colours, card):
    events, _ = run(colours, card, "--gate", "off")
    labels = ["blue"] * 9 + ["green"] * 30 + ["blue", "blue", "red", "red", "red"]
    assert [x["label"] for x in events] == labels
    assert events[39]["taken_at"] == "2026-05-04T21:40:10"


def test_a_pattern_chooses_files(colours, card):
    assert len(run(colours, card / "*" / "*" / "IMG_99*")[0]) == 2
    assert len(run(colours, card / "**" / "*.MP4", "--card")[0]) == 1
