import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.config.outputs import VideoConfig
from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.outputs.video import AnnotatedVideo
from tests.support.disk import room_for
from tests.support.events import HOSTILE_LABELS, make_event, make_frame

GREY = 128


def open_video(folder, regions=None, **keys):
    return AnnotatedVideo(VideoConfig(folder=folder, **keys), regions or {"camera": Region()})


def read(path):
    capture = cv2.VideoCapture(str(path))
    pictures = []
    while (picture := capture.read()[1]) is not None:
        pictures.append(picture)
    return pictures


def film(folder, frames, events=(), **keys):
    """Each event comes five frames late, as it does from behind the engine."""
    video = open_video(folder, **keys)
    for frame in frames:
        video.show("camera", frame)
        for event in events:
            if event.frame.index == min(frame.index - 5, frames[-1].index):
                video.send(event)
    video.close()
    (path,) = folder.iterdir()
    return read(path)


def has_caption(picture):
    return picture[2:6, 2:6].mean() < GREY / 2


def test_a_decision_shows_from_its_own_frame_for_two_seconds(tmp_path):
    frames = [make_frame(index) for index in range(60)]
    pictures = film(tmp_path, frames, [make_event(frame=frames[10])])
    assert len(pictures) == 60
    assert [at for at, one in enumerate(pictures) if has_caption(one)] == list(range(10, 41))
    assert (frames[10].picture == GREY).all()


def test_each_box_carries_its_label_from_before_the_decision(tmp_path):
    named, unnamed = Region(0.1, 0.5, 0.4, 0.9), Region(0.6, 0.5, 0.9, 0.9)
    event = replace(make_event(frame=make_frame(20)), box=named, crop=named)
    frames = [replace(make_frame(at), boxes={event.id: named, "x": unnamed}) for at in range(30)]
    for picture in film(tmp_path, frames, [event]):
        assert np.ptp(picture[250, 48]) > 80  # the outline has a colour
        assert picture[250, 288].min() > GREY + 40  # and this one is grey
        assert picture[158:160, 50:70].mean() < GREY / 2 < picture[158:160, 300:320].mean()
        assert not has_caption(picture)


def test_letters_outside_ascii_are_drawn_as_themselves(tmp_path):
    frames = [make_frame(index) for index in range(6)]
    first, second = (
        film(tmp_path / str(index), frames, [make_event(index, labels=["ёж", "юг"])])[0]
        for index in range(2)
    )
    assert cv2.absdiff(first, second).max() > 100


def test_hostile_labels_are_drawn(tmp_path):
    frames = [make_frame(index) for index in range(20)]
    events = [make_event(index, 0, frame=frames[index]) for index in range(len(HOSTILE_LABELS))]
    assert all(map(has_caption, film(tmp_path, frames, events)))


@pytest.mark.parametrize("frames_per_s", [5, 15, 29.97, 60])
def test_it_plays_at_the_speed_of_the_scene(tmp_path, frames_per_s):
    frames = [make_frame(at, frames_per_s=frames_per_s) for at in range(int(2 * frames_per_s) + 1)]
    assert len(film(tmp_path, frames)) in (30, 31)


def test_an_outage_is_left_out(tmp_path):
    assert len(film(tmp_path, [make_frame(0), make_frame(10**7)])) == 16


def test_photos_of_any_shape_get_one_frame_each(tmp_path):
    shapes = [(33, 47), (1, 1), (3000, 2), (2, 3000), (1080, 1920)]
    frames = [make_frame(0, np.zeros((*shape, 3), np.uint8), file="a.jpg") for shape in shapes]
    assert len(film(tmp_path, frames)) == len(shapes)


def test_each_camera_has_its_own_file_and_region(tmp_path):
    video = open_video(tmp_path, {"12:30 é": Region(), "../b": Region(0.5, 0.5, 1, 1)})
    video.show("12:30 é", make_frame())
    video.show("../b", make_frame())
    video.close()
    paths = sorted(tmp_path.iterdir())
    assert [path.name[14:] for path in paths] == ["12_30_é.mp4", "___b.mp4"]
    plain, outlined = (np.ptp(read(path)[0][180, 300]) for path in paths)
    assert plain < 10 < 60 < outlined


@pytest.mark.slow
def test_the_oldest_parts_go_to_stay_under_the_cap(tmp_path):
    (tmp_path / "holiday.mkv").write_bytes(b"theirs")
    rng = np.random.default_rng(0)
    for _ in range(2):
        video = open_video(tmp_path, max_mb=10)
        for index in range(150):
            video.show("camera", make_frame(index, rng.integers(0, 256, (180, 240, 3), np.uint8)))
            assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 10e6
        video.close()
    parts = sorted(tmp_path.glob("edge_*"))
    assert not parts[0].name.startswith("edge_00000001")
    assert sum(part.stat().st_size for part in parts) > 6e6
    assert read(parts[0])
    assert (tmp_path / "holiday.mkv").exists()


def test_a_folder_that_is_taken_away_is_reported_and_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.outputs.video.DELAY_FRAMES", 0)
    folder = tmp_path / "video"
    video = open_video(folder)
    for index in range(40):
        video.show("camera", make_frame(index))
        if index == 20:
            shutil.rmtree(folder)
            folder.touch()
        if index == 23:
            folder.unlink()
    video.close()
    assert video.lost == 3
    assert [len(read(path)) for path in folder.iterdir()] == [16]


def test_after_a_failed_write_a_new_file_is_begun(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.outputs.video.DELAY_FRAMES", 0)
    noise = np.random.default_rng(0).integers(0, 256, (80, 90, 120, 3), np.uint8)
    frames = [make_frame(index, picture) for index, picture in enumerate(noise)]
    video = open_video(tmp_path)
    with room_for(1000):
        for frame in frames[:20]:
            video.show("camera", frame)
    for frame in frames[20:]:
        video.show("camera", frame)
    video.close()
    assert len(read(max(tmp_path.iterdir()))) >= 30


def test_a_bad_font_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match=r"none\.ttf as a TrueType"):
        open_video(tmp_path, font=tmp_path / "none.ttf")
