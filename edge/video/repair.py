"""Rescues the pixels of a JPEG or PNG whose metadata is damaged, or whose last bytes are lost."""

from typing import NamedTuple

JPEG_START, JPEG_END, START_OF_SCAN = b"\xff\xd8", b"\xff\xd9", 0xDA
EXIF_START = b"Exif\0\0"
# These are comments and all application segments but Adobe's, which says how colours are coded.
JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE} - {0xEE}
PNG_START = b"\x89PNG\r\n\x1a\n"
PNG_PIXELS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}


class Repaired(NamedTuple):
    data: bytes  # This is a file with no metadata.
    exif: bytes
    is_cut_short: bool = False


def repair(data: bytes) -> Repaired | None:
    if data.startswith(JPEG_START):
        return _jpeg(data)
    return _png(data) if data.startswith(PNG_START) else None


def _jpeg(data: bytes) -> Repaired | None:
    kept, exif, at = [JPEG_START], b"", len(JPEG_START)
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 4:
        marker, end = data[at + 1], at + 2 + int.from_bytes(data[at + 2 : at + 4], "big")
        if marker == START_OF_SCAN:
            scan = data[at:].rstrip(b"\0")  # A card leaves zeros where it could not write.
            return Repaired(b"".join([*kept, scan, JPEG_END]), exif, JPEG_END not in scan)
        if not 0xC0 <= marker < 0xFF:  # Padding or junk lies between two segments.
            at += 1
            continue
        if marker not in JPEG_METADATA:
            kept.append(data[at:end])
        elif data.startswith(EXIF_START, at + 4):
            exif = exif or data[at + 4 : end]
        at = end
    return None


def _png(data: bytes) -> Repaired:
    kept, exif, at = [PNG_START], b"", len(PNG_START)
    while (kind := data[at + 4 : at + 8]).isalpha():
        end = at + 12 + int.from_bytes(data[at : at + 4], "big")
        if kind in PNG_PIXELS:
            kept.append(data[at:end])
        elif kind == b"eXIf":
            exif = data[at + 8 : end - 4]
        at = end
    return Repaired(b"".join(kept), exif)
