"""A trail camera's memory card, with one event for each burst or clip."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from itertools import takewhile
from pathlib import Path

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.ids import content_id
from edge.core.progress import track
from edge.core.records import Frame
from edge.video import scaling
from edge.video.bursts import Shot, bursts, clip_date, zone_of
from edge.video.dates import Capture, photo_capture
from edge.video.files import is_photo
from edge.video.folder import FileSeries
from edge.video.recorded import VideoFile

MAX_PHOTO_VIEWS = 5
MAX_CLIP_PARTS = 8
SHORTEST_PART_S = 0.5
LOOK_EVERY_S = 0.2  # An animal that runs through is in view for longer than this.
COMPARED_SIDE_PX = 64
IDENTITY_BYTES = 2**20


class Card(FileSeries):
    """Gives a few frames of each burst or clip. Those of one have the same `files` and `id`."""

    photos = True

    def _frames(self) -> Iterator[Frame]:
        shots = []
        for path in track(self._paths, f"{self._camera}: reading dates"):
            if self._closed:
                return
            shots.append(_shot(path))
        index, zone = 0, zone_of(shot for shot in shots if not shot.is_clip)
        for burst in bursts(shots):
            if self._closed:
                return
            first, event_id = burst[0], self._id(burst[0], zone)
            if self._holds(burst, event_id, zone):
                self._pass_over_stored(len(burst))
                continue
            views, files = list(self._views(burst)), tuple(str(shot.path) for shot in burst)
            self._expect(len(views) - len(burst))
            for view in views:
                dated = replace(view, time_s=first.order_s, taken_at=first.taken_at)
                yield replace(dated, index=index, id=event_id, files=files)
                index += 1

    def _id(self, shot: Shot, zone: tzinfo | None) -> str:
        """The id of a burst that begins with this file, wherever and whenever it is read.

        Histories hold these ids, so only a standard date counts, however many kinds are read.
        """
        taken = shot.capture.taken_at if shot.capture.is_standard else None
        if taken and shot.is_clip:
            taken = clip_date(taken, zone)
        content = b""
        if shot.path.is_file():
            with suppress(OSError), shot.path.open("rb") as file:
                content = file.read(IDENTITY_BYTES)
        return content_id(self._camera, str(taken or shot.path.name), content)

    def _holds(self, burst: list[Shot], event_id: str, zone: tzinfo | None) -> bool:
        """Any of its files may have begun it at an earlier reading, as of a part of the card."""
        if self._is_stored is None:
            return False
        later_ids = (self._id(shot, zone) for shot in burst[1:])
        return self._is_stored(event_id) or any(map(self._is_stored, later_ids))

    def _views(self, burst: list[Shot]) -> Iterator[Frame]:
        photos = [shot for shot in burst if not shot.is_clip]
        spread = np.linspace(0, len(photos) - 1, min(len(photos), MAX_PHOTO_VIEWS)).round()
        for shot in [photos[int(n)] for n in spread] + [shot for shot in burst if shot.is_clip]:
            try:
                yield from self._clip(shot.path) if shot.is_clip else [self._photo(shot.path)]
            except (InputError, OSError) as error:
                self._skip(shot.path, error)

    def _clip(self, path: Path) -> list[Frame]:
        with VideoFile(path, may_use_gpu=False) as video:
            views = clip_views(takewhile(lambda _: not self._closed, video.frames()))
        modified_s = path.stat().st_mtime
        return [replace(x, timestamp=modified_s, file=str(path), is_photo=True) for x in views]


def clip_views(frames: Iterable[Frame]) -> list[Frame]:
    """The first frame and, from each of a few equal parts of the clip, the one least like it.

    So an animal has a vote whether it set the clip off and left, or came by later for a moment.
    """
    first: Frame | None = None
    parts: dict[int, tuple[float, Frame]] = {}
    part_s, next_s = SHORTEST_PART_S, 0.0
    for frame in frames:
        if frame.time_s < next_s:
            continue
        next_s = frame.time_s + LOOK_EVERY_S
        small = scaling.within(frame.part(), COMPARED_SIDE_PX)
        if first is None:
            first, reference = frame, small
            continue
        small = cv2.resize(small, reference.shape[1::-1])  # The clip's size may have changed.
        candidates = [*parts.values(), (cv2.norm(small, reference), frame)]
        while frame.time_s >= MAX_CLIP_PARTS * part_s:  # A clip's length is not always stated.
            part_s *= 2
        parts = {int(x[1].time_s / part_s): x for x in sorted(candidates, key=lambda x: x[0])}
    return [first, *(parts[number][1] for number in sorted(parts))] if first else []


def _shot(path: Path) -> Shot:
    modified_s = path.stat().st_mtime if path.exists() else 0.0
    if is_photo(path):
        return Shot(path, photo_capture(path), None, modified_s)
    try:
        with VideoFile(path, may_use_gpu=False) as video:
            return Shot(path, video.capture, video.duration_s, modified_s)
    except InputError:
        return Shot(path, Capture(), 0.0, modified_s)
