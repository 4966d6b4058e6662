"""Finding the photos in a folder, and telling one file's content from another's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from natsort import natsort_keygen

from edge.core.errors import InputError

PHOTO_SUFFIX = re.compile(
    r"(?i)\.(avif|bmp|gif|hei[cf]|hif|jfif|jpe|jpe?g|mpo|p[gnp]m|png|tiff?|webp)"
)
# Disks, memory cards and network drives keep thumbnails and deleted photos in these folders.
HOUSEKEEPING = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir", "#recycle"}
# A fingerprint reads 1 MiB in all, so that a long video starts at once.
SAMPLES, SAMPLE_BYTES = 256, 4096

_natural = natsort_keygen()


def is_photo(path: Path) -> bool:
    return bool(PHOTO_SUFFIX.fullmatch(path.suffix))


def list_photos(folder: str | Path) -> list[Path]:
    return list(filter(is_photo, list_files(folder)))


def list_files(folder: str | Path) -> list[Path]:
    """The files in `folder` and below it, in natural order, without hidden files or folders."""
    try:
        return list(_walk(Path(folder), above=frozenset()))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from None


def natural_order(name: str) -> tuple[object, str]:
    """A key that sorts the numbers in names by their values.

    >>> sorted(["10.jpg", "a1.jpg", "2.jpg", "a.jpg"], key=natural_order)
    ['2.jpg', '10.jpg', 'a.jpg', 'a1.jpg']
    """
    return _natural(name.rpartition(".")[0] or name), name


def fingerprint(path: Path) -> bytes:
    """The file's size, and all of a small file or samples from all through a large one."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        starts = range(0, size, max(size // SAMPLES, SAMPLE_BYTES))
        samples = [os.pread(file.fileno(), SAMPLE_BYTES, start) for start in starts]
    return b"%d:" % size + b"".join(samples)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link leads back up the tree.
        return
    for name in sorted(os.listdir(folder), key=natural_order):  # noqa: PTH208
        if name.startswith(".") or name in HOUSEKEEPING:
            continue
        path = folder / name
        if path.is_dir():  # A broken link is not, and is skipped as a damaged photo is.
            yield from _walk(path, above | {real})
        else:
            yield path
