import io
import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from edge.core.errors import InputError
from edge.video.dates import taken_at
from edge.video.files import list_photos
from edge.video.photos import decode_photo, read_photo

ORIENTATION_TAG, DATE_TAG = 274, 306
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")  # pytest undoes the package's filter
NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "bgr"),
    [
        ("RED.JPG", "RGB", (200, 0, 0), (0, 0, 200)),
        ("été à la mer.png", "RGB", (0, 0, 200), (200, 0, 0)),
        ("grey.png", "L", 90, (90, 90, 90)),
        ("grey alpha.png", "LA", (90, 255), (90, 90, 90)),
        ("alpha.png", "RGBA", (200, 100, 0, 128), (127, 177, 227)),
        ("palette.gif", "P", (200, 100, 0), (0, 100, 200)),
        ("print.jpeg", "CMYK", (0, 255, 255, 0), (0, 0, 255)),
        ("12 bits.png", "I;16", 4000, (250, 250, 250)),
        ("dim.png", "I;16", 15 * 257, (15, 15, 15)),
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


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("picture", [NOISE, NOISE[..., :1]], ids=["colour", "grey"])
def test_a_sensors_bits_in_a_16_bit_file(tmp_path, name, bits, picture):
    cv2.imwrite(str(tmp_path / name), picture.astype(np.uint16) << (bits - 8))
    assert (read_photo(tmp_path / name) == picture).all()


@pytest.mark.parametrize(("name", "alpha"), [("a.ppm", ()), ("a.png", (65_535,))])
def test_12_bit_colour_in_other_files(tmp_path, name, alpha):
    cv2.imwrite(
        str(tmp_path / name), np.full((4, 4, 3 + len(alpha)), (16, 480, 3200, *alpha), "u2")
    )
    assert read_photo(tmp_path / name)[0, 0].tolist() == [1, 30, 200]


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("LA", "a.png"), ("RGBA", "a.tif")])
def test_what_is_transparent_is_white_whatever_it_hides(tmp_path, mode, name):
    image = Image.fromarray(NOISE).convert(mode)
    image.putalpha(0)
    image.save(tmp_path / name)
    assert (read_photo(tmp_path / name) == 255).all()


@pytest.mark.parametrize(("mode", "name"), [("P", "a.gif"), ("P", "a.png"), ("I;16", "a.png")])
def test_a_colour_that_stands_for_transparent(tmp_path, mode, name):
    Image.new(mode, (4, 4), 0).save(tmp_path / name, transparency=0)
    assert (read_photo(tmp_path / name) == 255).all()


def test_a_phones_heic_photo(shared):
    photo = shared / "cases/train_heic/photos/blue/IMG_0000.HEIC"
    assert read_photo(photo, min_side_px=8).mean(axis=(0, 1)).argmax() == 0


def encoded(kind, **options):
    Image.fromarray(NOISE[:32]).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned_and_dated():
    exif = Image.Exif()
    exif[ORIENTATION_TAG], exif[DATE_TAG] = 6, "2026:05:03 06:12:40"
    return exif


def png_chunk(kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


@pytest.mark.parametrize(
    ("kind", "at", "damage"),
    [
        ("PNG", 33, png_chunk(b"tEXt", b"a\0b", checksum=0)),
        ("PNG", 33, png_chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2**21)))),
        ("PNG", -12, png_chunk(b"pHYs", b"1")),
        ("JPEG", 2, b"\xff\xe0\0\7JFIF\0"),
        ("JPEG", 2, b"\xff\xe2\0\x0eICC_PROFILE\0"),
    ],
    ids=["checksum", "long text", "short chunk", "short JFIF", "empty profile"],
)
def test_damaged_metadata_spoils_neither_the_pixels_nor_the_rest(tmp_path, kind, at, damage):
    whole = encoded(kind, exif=turned_and_dated())
    (path := tmp_path / "a.jpg").write_bytes(whole[:at] + damage + whole[at:])
    assert read_photo(path).shape == (64, 32, 3)
    assert np.array_equal(read_photo(path), decode_photo(whole))
    assert str(taken_at(path)) == "2026-05-03 06:12:40"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_any_damage_to_exif_leaves_the_photo_readable(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / "a.jpg"
    for _ in range(60):
        exif = np.frombuffer(turned_and_dated().tobytes(), np.uint8).copy()
        exif[rng.integers(6, len(exif), 3)] = rng.choice([0, 1, 2, 5, 7, 12, 255], 3)
        path.write_bytes(encoded(kind, exif=exif.tobytes()))
        assert read_photo(path).size == 32 * 64 * 3
        assert taken_at(path) is None or taken_at(path).year > 1970


@pytest.mark.parametrize("padding", [b"", bytes(4096)], ids=["cut", "zeros"])
@pytest.mark.parametrize("lost", [1, 2, 100])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_its_last_bytes_is_read(tmp_path, lost, padding, progressive):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", progressive=progressive)
    whole = read_photo(path)
    path.write_bytes(path.read_bytes()[:-lost] + padding)
    assert np.array_equal(read_photo(path)[:32], whole[:32])


def test_only_a_jpeg_or_a_png_is_taken_from_the_network():
    assert np.array_equal(decode_photo(encoded("PNG")), NOISE[:32, :, ::-1])
    for data in (b"", encoded("TIFF"), encoded("JPEG")[:700], encoded("PNG")[:99]):
        with pytest.raises(InputError, match="Cannot read the picture: "):
            decode_photo(data)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(tmp_path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(cv2.resize(NOISE[:2, :3], (48, 32))).save(tmp_path / "a.jpg", exif=exif)
    upright = cv2.imread(str(tmp_path / "a.jpg"))
    np.testing.assert_allclose(read_photo(tmp_path / "a.jpg").astype(int), upright, atol=8)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_other_formats_are_turned_just_once(tmp_path, name):
    Image.fromarray(NOISE[:32]).save(tmp_path / name, exif=turned_and_dated(), lossless=True)
    assert np.array_equal(read_photo(tmp_path / name), np.rot90(NOISE[:32, :, ::-1], -1))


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
    with pytest.raises(InputError, match="more than 64,000,000 pixels"):
        decode_photo(bytes(data))


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="pipe"):
        read_photo(tmp_path / "a.jpg")


def test_listing_is_in_natural_order_without_hidden_files_or_loops(tmp_path):
    photos = ["a/1.PNG", "a/2.jpeg", "a/10.jpg", "b.jpg", "c d/é.heic"]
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
