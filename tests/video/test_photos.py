import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from edge.core.errors import InputError
from edge.video.photos import list_photos, read_photo

ORIENTATION_TAG = 274
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")  # pytest undoes the package's filter
NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "bgr"),
    [
        ("RED.JPG", "RGB", (200, 0, 0), (0, 0, 200)),
        ("été à la mer.png", "RGB", (0, 0, 200), (200, 0, 0)),
        ("grey.png", "L", 90, (90, 90, 90)),
        ("grey alpha.png", "LA", (90, 255), (90, 90, 90)),
        ("alpha.png", "RGBA", (200, 100, 0, 128), (0, 100, 200)),
        ("palette.gif", "P", (200, 100, 0), (0, 100, 200)),
        ("print.jpeg", "CMYK", (0, 255, 255, 0), (0, 0, 255)),
        ("deep.png", "I;16", 4000, (15, 15, 15)),
        ("deep.tiff", "I;16", 40_000, (156, 156, 156)),
        ("web.webp", "RGB", (0, 200, 0), (0, 200, 0)),
    ],
)
def test_each_kind_of_photo_reads_as_bgr(tmp_path, name, mode, colour, bgr):
    Image.new(mode, (6, 4), colour).save(tmp_path / name)
    picture = read_photo(tmp_path / name)
    assert (picture.shape, picture.dtype) == ((4, 6, 3), np.uint8)
    assert picture[2, 3].tolist() == pytest.approx(bgr, abs=4)


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((4, 4, 3), (4000, 40_000, 65_535), np.uint16))
    assert read_photo(tmp_path / "a.png")[0, 0].tolist() == [15, 156, 255]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(tmp_path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(cv2.resize(NOISE[:2, :3], (48, 32))).save(tmp_path / "a.jpg", exif=exif)
    upright = cv2.imread(str(tmp_path / "a.jpg"))
    np.testing.assert_allclose(read_photo(tmp_path / "a.jpg").astype(int), upright, atol=8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_truncated_photo_is_refused(tmp_path, suffix, kept, capfd):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(NOISE).save(path)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(InputError, match=f"Cannot read the photo .*cut{suffix}: "):
        read_photo(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="more than 120,000,000 pixels"):
        read_photo(tmp_path / "a.png")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="pipe"):
        read_photo(tmp_path / "a.jpg")


def test_listing_is_in_name_order_without_hidden_files_or_loops(tmp_path):
    photos = ["a/1.PNG", "a/2.jpeg", "b.jpg", "c d/é.heic"]
    for name in [*reversed(photos), ".hidden/1.jpg", "a/._1.PNG", "a/Thumbs.db", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert list_photos(tmp_path) == [tmp_path / name for name in photos]


def test_a_drives_own_thumbnails_and_deleted_photos_are_not_listed(tmp_path):
    for name in ("a.jpg", "@eaDir/a.jpg/SYNOPHOTO_THUMB_S.jpg", "$RECYCLE.BIN/$R1.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_photos(tmp_path) == [tmp_path / "a.jpg"]
