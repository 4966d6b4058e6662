import os
import shutil
import subprocess
from pathlib import Path

import cv2
import pytest

from edge.core.errors import InputError
from edge.video import gstreamer
from edge.video.options import Options
from edge.video.sources import open_source
from tests.support.runs import BLUE, RED, encode, plain, write_photos, write_video
from tests.support.servers import program


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ramp(name="ramp.avi", frames=20):
    """A video at 10 frames a second, in which frame n has the level 10 n."""
    write_video(Path("made.avi"), [plain([10 * n] * 3) for n in range(frames)], 10)
    return Path("made.avi").rename(name)


def level(picture):
    return round(picture.mean() / 10)


def test_a_folder_gives_its_photos_as_the_user_named_them(caplog):
    folder = write_photos(Path("my photos"), [RED, RED, BLUE])
    (folder / "0001.png").write_text("not a photo")
    os.utime(folder / "0000.png", (0, 2000))
    os.utime(folder / "0002.png", (0, 1000))
    source = open_source("my photos")
    assert [(f.index, f.file, f.timestamp, f.time_s) for f in source.frames()] == [
        (0, "my photos/0000.png", 2000, 2000),
        (2, "my photos/0002.png", 1000, 2000),
    ]
    assert (source.photos, source.live, source.skipped) == (True, False, 1)
    assert "my photos/0001.png" in caplog.text


def test_broken_links_are_skipped_like_damaged_photos():
    folder = write_photos(Path("photos"), [RED])
    (folder / "loop.jpg").symlink_to("loop.jpg")
    (folder / "gone.jpg").symlink_to("nowhere.jpg")
    source = open_source("photos")
    assert (len(list(source.frames())), source.skipped) == (1, 2)


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("x" * 300, "name too long"),
        ("file:///videos/belt.mp4", "without file://"),
        ("127.0.0.1/video?user=me&password=s3cr", "does not exist"),
        ("csi://me:s3cr@127.0.0.1", "csi:// streams cannot be read"),
        ("v4l2://me:s3cr@127.0.0.1", "v4l2:// streams cannot be read"),
        ("csi://x?pwd=s3cr", "is written csi://0"),
    ],
)
def test_a_mistyped_source_is_refused_without_its_password(uri, words):
    with pytest.raises(InputError, match=words) as refusal:
        open_source(uri)
    assert "s3cr" not in str(refusal.value)


def test_a_folder_in_which_nothing_can_be_read():
    Path("a.jpg").touch()
    with pytest.raises(InputError, match="No photo or video could be read"):
        list(open_source(".").frames())


@pytest.mark.parametrize("name", ["ramp.avi", "12:30 %d été.AVI", os.fsdecode(b"\xe9t\xe9.avi")])
def test_a_video_gives_every_frame_at_the_files_time(name):
    frames = list(open_source(str(ramp(name))).frames())
    assert [(f.index, level(f.picture)) for f in frames] == [(n, n) for n in range(20)]
    assert [f.time_s for f in frames] == pytest.approx([n / 10 for n in range(20)])


def test_a_picture_that_is_held_never_changes():
    frames = open_source(str(ramp())).frames()
    crops = [frame.picture[:4, :4] for frame in frames if frame.index % 5 == 0]
    assert [level(crop) for crop in crops] == [0, 5, 10, 15]


def test_a_damaged_frame_is_skipped_and_counted():
    start_of_jpeg, path = b"\xff\xd8\xff", ramp()
    parts = path.read_bytes().split(start_of_jpeg)
    length = parts[8].index(b"\xff\xd9")
    parts[8] = bytes(length) + parts[8][length:]
    path.write_bytes(start_of_jpeg.join(parts))
    source = open_source(str(path))
    assert [level(f.picture) for f in source.frames()] == [n for n in range(20) if n != 7]
    assert source.skipped == 1


def test_a_video_that_was_cut_short_says_so(caplog):
    path = ramp()
    os.truncate(path, path.read_bytes().rindex(b"\xff\xd8\xff") - 1500)
    assert 0 < len(list(open_source(str(path)).frames())) < 18
    assert "cut short" in caplog.text


def test_a_phones_video_is_turned_upright():
    ffmpeg = [program("ffmpeg"), "-v", "error"]
    subprocess.run([*ffmpeg, "-i", ramp(), "flat.mp4"], check=True)
    data = bytearray(Path("flat.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = bytes.fromhex("00000000 00010000 00000000 ffff0000 00000000")
    Path("turned.mp4").write_bytes(data)
    assert next(open_source("turned.mp4").frames()).picture.shape == (64, 48, 3)


@pytest.mark.parametrize("name", ["raw.h264", "reordered.avi"])
def test_a_video_with_no_timestamps_runs_at_the_rate_that_it_states(name):
    encode(name, [plain([10 * n] * 3) for n in range(12)], preset="fast")
    times_s = [frame.time_s for frame in open_source(name).frames()]
    assert times_s == pytest.approx([n / 10 for n in range(12)])


def test_a_folders_videos_are_read_whatever_they_are_called():
    folder = write_photos(Path("mixed"), [RED])
    ramp(folder / "2.dav", 3), ramp(folder / "10.avi", 2)
    (folder / "notes.nfo").write_text("These are some notes.\n" * 500)
    (folder / "list.ffconcat").write_text("ffconcat version 1.0\nfile 10.avi\n")
    cv2.imencode(".jpg", plain(RED))[1].tofile(folder / "10.THM")
    os.mkfifo(folder / "pipe")
    source = open_source("mixed")
    frames = list(source.frames())
    assert [(Path(f.file).name, f.index, f.is_photo) for f in frames] == [
        ("0000.png", 0, True),
        *(("2.dav", n, False) for n in range(3)),
        *(("10.avi", n, False) for n in range(2)),
    ]
    assert [f.time_s for f in frames] == sorted(f.time_s for f in frames)
    assert (source.photos, source.total, source.skipped) == (False, 6, 0)


def ids(uri, **options):
    return [frame.id for frame in open_source(str(uri), **options).frames()]


def test_ids_follow_the_content_and_the_camera():
    folder = write_photos(Path("a"), [RED, RED, BLUE])
    shutil.copytree(folder, folder.with_name("b")).rename(folder / "copies")
    ramp(folder / "ramp.avi", 3)
    first = ids(folder)
    assert len(set(first)) == 9
    assert ids(shutil.copytree(folder, "moved", copy_function=shutil.copy)) == first
    assert ids(folder / "ramp.avi") == first[-3:]
    assert not {*first} & {*ids(folder, camera="other"), *ids(ramp("longer.avi", 4))}


def test_videos_that_differ_only_far_from_their_start_have_other_ids():
    for name, colour in (("red.avi", RED), ("blue.avi", BLUE)):
        pictures = [plain(colour if n == 150 else 0, 96, 96) for n in range(200)]
        encode(name, pictures, "rawvideo", "bgr24")
    assert not {*ids("red.avi")} & {*ids("blue.avi")}


def test_a_stored_photo_is_not_decoded(monkeypatch):
    stored = ids(write_photos(Path("a"), [RED, RED, BLUE]))
    source = open_source("a", is_stored=stored[:2].__contains__)
    assert ([frame.id for frame in source.frames()], source.total) == (stored[2:], 1)
    monkeypatch.setattr("edge.video.folder.read_photo", lambda *_: pytest.fail("decoded"))
    assert ids("a", is_stored=stored.__contains__) == []


@pytest.mark.parametrize(
    "name", ["thumb_a1.jpg", "a1_th.jpg", "a1.jpg.i0001.th.jpg", "a1T01.JPG", "THUMBS/a1.jpg"]
)
def test_a_thumbnail_is_left_out_only_beside_its_larger_original(name):
    (thumbnail := Path("a", name)).parent.mkdir(parents=True)
    cv2.imwrite(str(thumbnail), plain(RED, 12, 16))
    assert len(ids("a")) == 1
    cv2.imwrite("a/a1.jpg", plain(RED, 12, 16))
    assert len(ids("a")) == 2
    cv2.imwrite("a/a1.jpg", plain(RED))
    assert [frame.file for frame in open_source("a").frames()] == ["a/a1.jpg"]


def test_closing_ends_the_frames():
    source = open_source(str(ramp()))
    frames = source.frames()
    next(frames)
    source.close()
    source.close()
    assert list(frames) == []


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        (" ", "The source is empty"),
        ("empty", "no photos or videos in the folder empty"),
        ("absent.mp4", "absent.mp4 does not exist"),
        ("bad.mp4", "Cannot read bad.mp4: it is damaged"),
        ("bad.txt", "Cannot read bad.txt"),
        ("bad.jpg", "Cannot read the photo bad.jpg"),
        ("~absent.mp4", "~absent.mp4 does not exist"),
        ("rtsp://me:s3cr\udce9@127.0.0.1/a", "not valid UTF-8"),
        ("csi://front", "is written csi://0"),
        ("csi://0?widht=640", "Did you mean 'width'"),
        ("csi://0?width=640", "both a width and a height"),
        ("csi://0?fps=0", "fps is a whole number from 1 to 1,000, not '0'"),
        ("csi://0?fps=30&FPS=60", "given twice"),
        ("csi://0?flip=up", "flip is one of none"),
        ("0?flip=180", "no option 'flip'"),
        ("2024", "If that is a folder"),
        ("rstp://me:s3cr@127.0.0.1/a", "Did you mean 'rtsp'"),
        ("rtsp://me:s3cr@127.0.0.1:99999/a", "impossible host or port"),
        ("rtsp:/me:s3cr@127.0.0.1/a", "not a URL of the form"),
    ],
)
def test_what_can_never_work_gets_one_message(uri, message, capfd):
    Path("empty").mkdir()
    for name in ("bad.mp4", "bad.txt", "bad.jpg"):
        Path(name).write_text("These are some notes.\n" * 500)
    with pytest.raises(InputError, match=message) as refusal:
        open_source(uri)
    assert "s3cr" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(gstreamer.available(), reason="this OpenCV has GStreamer")
@pytest.mark.parametrize("uri", ["csi://0", "videotestsrc ! videoconvert ! appsink"])
def test_a_missing_gstreamer_is_named(uri):
    with pytest.raises(InputError, match=f"needs GStreamer, which this OpenCV .{cv2.__version__}"):
        open_source(uri)


def test_a_csi_cameras_options_reach_its_pipeline():
    options = Options.parse("width=1280&Height=720&fps=60&flip=180", can_flip=True)
    assert gstreamer.csi_pipeline(1, options).startswith(
        "nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),width=1280,height=720,"
        "framerate=60/1 ! nvvidconv flip-method=2 ! "
    )
