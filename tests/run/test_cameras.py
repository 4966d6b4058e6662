"""What `edge run` makes of its cameras' settings, from the command to the events."""

import cv2
import pytest

from tests.support.runs import (
    BLUE,
    GREEN,
    RED,
    edge,
    plain,
    read_events,
    refusal,
    write_photos,
    write_video,
)


def run(model, folder, *flags):
    said = edge("run", *flags, "--model", model, "--output", folder / "events.jsonl")
    return read_events(folder / "events.jsonl"), said


@pytest.mark.parametrize("source", ["a.avi", "a.png"])
def test_with_no_gate_an_area_to_ignore_is_hidden_from_the_model(colours, tmp_path, source):
    picture = plain(RED)
    picture[:, 40:] = BLUE
    write_video(tmp_path / "a.avi", [picture])
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    keys = f"source: {source}\ngate: off\nregion: [0.1, 0, 1, 1]\n"
    for more in ("", "ignore: [[0, 0], [0.63, 0], [0.63, 1], [0, 1]]"):
        (tmp_path / "edge.yaml").write_text(keys + more)
        events, _ = run(colours, tmp_path, tmp_path / "edge.yaml")
    assert [event["label"] for event in events] == ["red", "blue"]


def test_each_folder_of_a_survey_is_a_camera(colours, tmp_path):
    names = [f"Station {number}" for number in (1, 2, 3, 10)] + ["Pré (nord)"]
    for name in names:
        write_photos(tmp_path / "survey" / name / "DCIM", [RED, GREEN])
    for other in ("System Volume Information", ".Trashes"):
        (tmp_path / "survey" / other).mkdir()
    events, said = run(colours, tmp_path, "--source", tmp_path / "survey", "--camera-folders")
    cameras = ["Pré _nord_", *names[:4]]
    assert sorted(event["camera"] for event in events) == sorted(cameras * 2)
    assert [line[:10].strip() for line in said.splitlines()[-5:]] == cameras


def test_a_station_with_nothing_to_read_spoils_no_other(colours, tmp_path):
    write_photos(tmp_path / "survey" / "good", [RED] * 3)
    write_photos(tmp_path / "survey" / "empty", [])
    (write_photos(tmp_path / "survey" / "damaged", []) / "a.jpg").write_bytes(b"\xff\xd8\xff")
    events, said = run(colours, tmp_path, "--source", tmp_path / "survey", "--camera-folders")
    assert [event["camera"] for event in events] == ["good"] * 3
    assert all(name in said for name in ("survey/empty", "damaged: No photo"))


def test_a_survey_that_cannot_be_told_apart_is_refused(colours, tmp_path):
    flags = "run", "--model", colours, "--source", tmp_path, "--camera-folders"
    assert "holds 0" in refusal(*flags)
    for name in ("a.1", "a,1"):
        write_photos(tmp_path / name, [RED])
    assert "would both be 'a_1'" in refusal(*flags)


def test_a_short_clip_in_a_folder_is_one_event(colours, tmp_path):
    write_video(write_photos(tmp_path / "mixed", [RED]) / "clip.avi", [plain(BLUE)] * 5)
    events, _ = run(colours, tmp_path, "--source", tmp_path / "mixed")
    assert [event["label"] for event in events] == ["red", "blue"]
