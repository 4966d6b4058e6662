"""Thumbnails, which cameras and galleries save beside the photos and videos that they show."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from edge.video.files import is_photo
from edge.video.photos import read_header

WORD = r"thumb(?:nail)?s?|thmbnl|thmb?|previews?|small|tn|th"
# The mark is in names such as thumb_a.jpg, a_th.jpg, a.jpg.i0001.th.jpg and Sony's C0001T01.JPG.
MARK = re.compile(
    rf"(?i)^(?:{WORD})[-_. ]?|(?:\.[a-z][0-9]{{4}})?[-_. ](?:{WORD}|t)$|(?<=[0-9])t(?:[0-9]{{2}})?$"
)
FOLDER = re.compile(r"(?i)_?(thumb(nail)?s?|thmbnl|thm|previews?)")
PREVIEW_VIDEOS = (".lrv", ".lrf")  # Action cameras and drones record these beside a video.
MAX_SHARE = 0.5  # A thumbnail has at most this share of its photo's pixels.


def without_thumbnails(files: Sequence[Path]) -> list[Path]:
    """A thumbnail is named or filed as one, and the larger original that it names is there too."""
    by_name: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        for folder in (file.parent, file.parent.parent):
            for name in (file.stem, file.name):
                by_name[folder, name.casefold()].append(file)

    def is_thumbnail(file: Path) -> bool:
        if not is_photo(file):
            return file.suffix.lower() in PREVIEW_VIDEOS
        name, is_filed = MARK.sub("", file.stem), FOLDER.fullmatch(file.parent.name)
        if name == file.stem and not is_filed:
            return False
        folder = file.parent.parent if is_filed else file.parent
        originals = by_name.get((folder, name.casefold()), [])
        return any(_is_smaller(file, original) for original in originals)

    return [file for file in files if not is_thumbnail(file)]


def _is_smaller(photo: Path, original: Path) -> bool:
    if not is_photo(original):
        return True
    return 0 < read_header(photo).pixels <= MAX_SHARE * read_header(original).pixels
