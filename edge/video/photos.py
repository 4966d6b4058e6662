"""Reading photos as they look in a viewer."""

import io
import struct
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from edge.core.errors import InputError
from edge.core.limits import MAX_PICTURE_PIXELS
from edge.video.repair import Repaired, repair

pi_heif.register_heif_opener(thumbnails=False)

# Pillow knows more formats than these, and would hand a PostScript file to another program.
FORMATS = [
    name
    for name in ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "HEIF")
    if name in Image.registered_extensions().values()
]
SENT_FORMATS = ("JPEG", "PNG")
MAX_SENT_PIXELS = 64_000_000  # This admits a phone's largest photo.
MAX_REPAIRED_BYTES = 2**28
MAX_LOST_SHARE = 0.25  # A JPEG that has lost more of its rows may have lost its subject.
SENSOR_BITS = (8, 10, 12, 14, 16)
DARK_LEVEL = 64  # A 14-bit sensor's white comes out just below this when it is read as 16 bits.
# Pillow and its decoders show damage as any of these.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error)
UPRIGHT = {  # The keys are EXIF's orientations.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow warns of odd metadata, and of sizes that are within our own limit.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Header(NamedTuple):
    pixels: int
    exif: dict[int, Any]


def read_photo(path: str | Path, min_side_px: int | None = None) -> np.ndarray:
    """The photo, upright, as height × width × 3 uint8 BGR.

    A JPEG is decoded at a half, a quarter or an eighth, if both sides keep `min_side_px`.
    """
    try:
        with _open(Path(path)) as file:
            return _decode(file, FORMATS, MAX_PICTURE_PIXELS, min_side_px)
    except DAMAGE as error:
        raise InputError(f"Cannot read the photo {path}: {_cause(error, FORMATS)}.") from None


def decode_photo(data: bytes) -> np.ndarray:
    """A JPEG or PNG that was sent over the network, as `read_photo` would give it."""
    try:
        return _decode(io.BytesIO(data), SENT_FORMATS, MAX_SENT_PIXELS, None)
    except DAMAGE as error:
        raise InputError(f"Cannot read the picture: {_cause(error, SENT_FORMATS)}.") from None


def read_header(path: Path) -> Header:
    """What can be learnt without decoding the photo, which is nothing if it is unreadable."""
    with suppress(*DAMAGE, Image.DecompressionBombError), _open(path) as file:
        try:
            image: Image.Image = Image.open(file, formats=FORMATS)
        except DAMAGE:
            if (repaired := _repaired(file)) is None:
                raise
            image = _reopen(repaired)
        # Pillow would decode a whole PNG to look for EXIF after its pixels.
        has_exif = image.format != "PNG" or "exif" in image.info
        return Header(image.width * image.height, _exif(image) if has_exif else {})
    return Header(0, {})


def _open(path: Path) -> BinaryIO:
    if path.is_fifo():  # Opening it would wait for a writer.
        raise ValueError("it is a pipe")
    return path.open("rb")


def _cause(error: Exception, formats: Sequence[str]) -> str:
    if isinstance(error, UnidentifiedImageError):
        return f"it is damaged, or is none of {', '.join(formats)}"
    return getattr(error, "strerror", None) or str(error).strip().rstrip(".")


def _decode(
    file: BinaryIO, formats: Sequence[str], max_pixels: int, min_side_px: int | None
) -> np.ndarray:
    try:
        try:
            image = _load(Image.open(file, formats=list(formats)), max_pixels, min_side_px)
        except DAMAGE:
            if (repaired := _repaired(file)) is None:
                raise
            image = _load(_reopen(repaired), max_pixels, min_side_px)
            if repaired.is_cut_short and _lost_share(image) > MAX_LOST_SHARE:
                raise ValueError("it is cut short") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it has more than {max_pixels:,} pixels") from None
    orientation = _exif(image).get(ExifTags.Base.Orientation)
    image = _opaque(_eight_bit(image, file))
    if orientation in UPRIGHT:
        image = image.transpose(UPRIGHT[orientation])
    return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)


def _load(image: Image.Image, max_pixels: int, min_side_px: int | None) -> Image.Image:
    if image.width * image.height > max_pixels:  # Only the header has been read so far.
        raise Image.DecompressionBombError
    if min_side_px and image.format in ("JPEG", "MPO"):
        image.draft(None, (min_side_px, min_side_px))
    image.load()
    return image


def _repaired(file: BinaryIO) -> Repaired | None:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return repair(file.read(size)) if size <= MAX_REPAIRED_BYTES else None


def _reopen(repaired: Repaired) -> Image.Image:
    image = Image.open(io.BytesIO(repaired.data), formats=["JPEG", "PNG"])
    if repaired.exif:
        image.info["exif"] = repaired.exif
    return image


def _exif(image: Image.Image) -> dict[int, Any]:
    """The tags that can be read. Damage to some spoils neither the others nor the photo."""
    tags: dict[int, Any] = {}
    with suppress(Exception):  # Pillow's parser fails on damage in too many ways to list.
        exif = image.getexif()
        tags.update(exif)
        tags.update(exif.get_ifd(ExifTags.IFD.Exif))
    return tags


def _lost_share(image: Image.Image) -> float:
    """The decoder fills the rows for which it has no data with middle grey."""
    is_grey = (np.asarray(image).reshape(image.height, -1) == 128).all(axis=1)
    return float(np.logical_and.accumulate(is_grey[::-1]).mean())


def _eight_bit(image: Image.Image, file: BinaryIO) -> Image.Image:
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers, whose range is unknown")
    if image.mode.startswith("I"):
        samples = np.asarray(image)
        grey = Image.fromarray(_scaled(samples))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
        return grey
    may_be_deep = image.format in ("PNG", "PPM", "TIFF") and image.mode in ("RGB", "RGBA")
    if may_be_deep and np.asarray(image)[..., :3].max() < DARK_LEVEL:
        file.seek(0)  # Pillow keeps only the high byte of 16-bit colour.
        deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is not None and deep.dtype == np.uint16:
            colours, alpha = deep[..., 2::-1], deep[..., 3:]
            planes = [_scaled(colours), _scaled(alpha)] if alpha.size else [_scaled(colours)]
            return Image.fromarray(np.dstack(planes))
    return image


def _scaled(samples: np.ndarray) -> np.ndarray:
    """A sensor seldom fills 16 bits, so its depth is taken to be the least that holds them."""
    needed = int(samples.max()).bit_length()
    bits = next((bits for bits in SENSOR_BITS if bits >= needed), needed)
    if not (samples % 257).any():  # These are 8-bit samples that were stretched to fill 16.
        bits = 16
    return (samples >> (bits - 8)).clip(0, 255).astype(np.uint8)


def _opaque(image: Image.Image) -> Image.Image:
    """The image in RGB, on white paper where it is transparent."""
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
