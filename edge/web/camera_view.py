"""What the page shows of one camera. The loop only leaves things here; viewers do the work."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.core.pictures import Planes
from edge.core.records import Event, Frame
from edge.outputs.drawing import draw_boxes, load_font, tag
from edge.outputs.pictures import to_jpeg
from edge.video.scaling import within
from edge.web.prior_history import PriorHistory

PICTURE_PX = 960
THUMBNAIL_PX = 160
QUALITY = 80
RECENT_VISITS = 12
KEPT_VISITS = 48  # With no gate, a visit is off the list before its thumbnail is asked for.
ENCODE_EVERY_S = 0.08  # All viewers share a dozen pictures a second.


@dataclass(frozen=True, eq=False)
class RecentEvent:
    fields: dict[str, Any]
    picture: np.ndarray | None
    seen_s: float


class CameraView:
    """Holds one whole frame, the newest. Past visits keep only their crops."""

    def __init__(self) -> None:
        self.frame: Frame | None = None
        self._shown_s = 0.0
        self.history = PriorHistory()
        self._visits: deque[RecentEvent] = deque(maxlen=KEPT_VISITS)
        self._tags: dict[str, str] = {}
        self._font = load_font()
        self._encoded: dict[bool, tuple[int, float, bytes]] = {}  # A frame's index, time and JPEG.

    @property
    def picture_age_s(self) -> float | None:
        return round(time.monotonic() - self._shown_s, 1) if self.frame else None

    def show(self, frame: Frame) -> None:
        self._shown_s, self.frame = time.monotonic(), frame

    def add(self, event: Event) -> None:
        present = self.frame.boxes if self.frame else {}
        self._tags = {x: self._tags[x] for x in self._tags if x in present} | {event.id: tag(event)}
        self._visits.appendleft(RecentEvent(event.to_dict(), event.picture, time.monotonic()))

    def forget(self, event_id: str) -> None:
        for visit in list(self._visits):
            if visit.fields["id"] == event_id:
                with suppress(ValueError):  # The loop may just have pushed it out.
                    self._visits.remove(visit)

    def recent(self) -> list[dict[str, Any]]:
        """The last visits, newest first. Their age is right even if the device's clock is not."""
        visits = list(self._visits)[:RECENT_VISITS]
        now_s = time.monotonic()
        return [{**visit.fields, "age_s": round(now_s - visit.seen_s, 1)} for visit in visits]

    def thumbnail(self, event_id: str) -> bytes | None:
        for visit in list(self._visits):  # It is copied, since the loop may add to it.
            if visit.fields["id"] == event_id and visit.picture is not None:
                return to_jpeg(within(Planes.of(visit.picture), THUMBNAIL_PX), QUALITY)
        return None

    def picture(self, with_boxes: bool = False) -> bytes | None:
        if (frame := self.frame) is None:
            return None
        index, encoded_s, jpeg = self._encoded.get(with_boxes, (None, 0.0, b""))
        if not jpeg or (frame.index != index and time.monotonic() - encoded_s >= ENCODE_EVERY_S):
            picture = within(frame.part(), PICTURE_PX)
            draw_boxes(picture, frame.boxes if with_boxes else {}, self._tags, self._font)
            jpeg = to_jpeg(picture, QUALITY)
            self._encoded[with_boxes] = frame.index, time.monotonic(), jpeg
        return jpeg
