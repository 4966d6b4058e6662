"""Streams that change under the decoder, and frames that are converted only in part."""

from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from av.codec.hwaccel import HWAccel

from edge.core.pictures import Region
from edge.video import gpu_decoding
from edge.video.decoding import Decoded
from edge.video.freshness import FROZEN_S, Repeats
from edge.video.sources import open_source
from tests.support.runs import BLUE, RED, encode, plain


def read(path):
    return list(open_source(str(path)).frames())


def joined(folder, *parts):
    files = [encode(folder / f"{n}.ts", **part) for n, part in enumerate(parts)]
    (path := Path(folder, "joined.ts")).write_bytes(b"".join(map(Path.read_bytes, files)))
    return path


@pytest.mark.parametrize(("size", "pixels"), [((96, 128), "yuv420p"), ((48, 64), "yuv444p")])
def test_a_change_of_size_or_chroma_format(tmp_path, size, pixels):
    second = {"pictures": [plain(BLUE, *size)] * 10, "pixels": pixels, "start": 10}
    frames = read(joined(tmp_path, {"pictures": [plain(RED)] * 10}, second))
    colours = [frame.picture.mean(axis=(0, 1)) for frame in frames]
    np.testing.assert_allclose(colours, [RED] * 10 + [BLUE] * 10, atol=5)
    assert frames[-1].shape == size


@pytest.mark.parametrize("starts", [(5000, 0), (0, 5000)], ids=["back", "forward"])
def test_a_jump_in_the_timestamps(tmp_path, starts):
    parts = ({"pictures": [plain(RED)] * 10, "start": start} for start in starts)
    times_s = [frame.time_s for frame in read(joined(tmp_path, *parts))]
    assert times_s == pytest.approx(np.arange(20) / 10)


def test_a_stream_that_is_joined_between_key_frames_gives_no_garbage(tmp_path):
    whole = encode(tmp_path / "a.hevc", [plain(RED, 64, 64)] * 30, "libx265", g="10", bf="0")
    with av.open(str(whole)) as file:
        packets = [bytes(packet) for packet in file.demux()]
    parameters = packets[0][: packets[0].rindex(b"\0\0\1")]
    (tmp_path / "b.hevc").write_bytes(parameters + b"".join(packets[4:]))
    colours = [frame.picture.mean(axis=(0, 1)) for frame in read(tmp_path / "b.hevc")]
    assert 15 <= len(colours) <= 21
    np.testing.assert_allclose(colours, [RED] * len(colours), atol=6)


def test_a_quiet_picture_between_rare_key_frames_is_not_frozen():
    noise = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)

    def frozen(key_every_s):
        repeats, frame = Repeats(), av.VideoFrame.from_ndarray(noise, "bgr24")
        for now_s in range(int(3 * FROZEN_S)):
            frame.key_frame = now_s % key_every_s == 0
            if repeats.is_frozen(now_s, Decoded(frame)):
                return True
        return False

    assert (frozen(2), frozen(1000)) == (True, False)


def test_a_large_photo_is_decoded_small_unless_more_is_asked_for(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), plain(RED, 800, 1200))
    [frame] = open_source(str(tmp_path), min_side_px=90).frames()
    assert frame.part(Region(), 90).shape == (100, 150)
    assert frame.part(Region(0, 0, 0.5, 0.5), 150).shape == (200, 300)
    assert frame.picture.shape == (800, 1200, 3)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "nv12", "yuv420p10le", "rgb24", "gbrp"])
def test_every_pixel_format_keeps_its_colours(pixels):
    colour = (40, 130, 220)
    frame = av.VideoFrame.from_ndarray(plain(colour), "bgr24")
    frame = frame.reformat(format=pixels, dst_color_range="JPEG" if "j" in pixels else None)
    np.testing.assert_allclose(Decoded(frame).full().mean(axis=(0, 1)), colour, atol=3)


def test_grey_video_keeps_its_levels():
    frame = av.VideoFrame.from_ndarray(np.full((48, 64), 30, np.uint8), "gray")
    np.testing.assert_allclose(Decoded(frame).full(), 30, atol=1)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_shown_as_a_player_shows_it(tmp_path, degrees, mirrored):
    coded = cv2.resize(np.uint8([[RED, BLUE], [(0, 0, 0), (255, 255, 255)]]), (64, 48))
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        stream = file.add_stream("libx264", 10, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees, hflip=mirrored)
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(coded, "bgr24")), *stream.encode()])
    shown = np.rot90(cv2.resize(coded, (128, 48)), degrees // 90)[:, :: -1 if mirrored else 1]
    [frame] = read(tmp_path / "a.mp4")
    assert frame.shape == shown.shape[:2]
    assert np.abs(frame.picture - shown.astype(float)).mean() < 6


@pytest.mark.parametrize(("pyav", "cause"), [("17.1.0", "needs PyAV 18"), ("18.0.0", "GPU")])
def test_a_gpu_decoder_that_cannot_be_used_leaves_decoding_to_the_cpu(
    monkeypatch, caplog, tmp_path, pyav, cause
):
    monkeypatch.setattr(av, "__version__", pyav)
    monkeypatch.setattr(gpu_decoding, "DESKTOP_DRIVER", tmp_path)
    monkeypatch.setattr(gpu_decoding, "JETSON_RELEASE", tmp_path / "absent")
    monkeypatch.setattr(gpu_decoding, "HWAccel", partial(HWAccel, device="99"))
    with caplog.at_level("INFO"):
        assert gpu_decoding.gpu_decoder.__wrapped__() is None
    assert [line[:21] for line in caplog.messages] == ["The CPU decodes video"]
    assert cause in caplog.text
