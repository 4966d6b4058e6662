"""Signs that a camera's frames, though they keep coming, no longer show the present."""

import math
import zlib

import numpy as np

from edge.video.decoding import Decoded

MAX_LAG_S = 5.0
CLOCK_TOLERANCE = 0.02  # a camera's clock may run this much slower than ours, for ever
FROZEN_S = 60.0
CHECKSUM_EVERY_S = 2.0


class Lag:
    """How far a stream's own clock has fallen behind ours, as it does when decoding is too slow."""

    def __init__(self) -> None:
        self._lag_s = 0.0
        self._last = (math.nan, math.nan)

    def is_too_long(self, now_s: float, stream_s: float) -> bool:
        passed_s, played_s = now_s - self._last[0], stream_s - self._last[1]
        self._last = now_s, stream_s
        if played_s > 0:  # a clock that stands still or starts again says nothing
            self._lag_s = max(0.0, self._lag_s + (1 - CLOCK_TOLERANCE) * passed_s - played_s)
        return self._lag_s > MAX_LAG_S


class Repeats:
    """Notices a camera that sends one picture over and over. A working sensor has noise."""

    def __init__(self) -> None:
        self._checksum = -1
        self._checked_s = self._changed_s = -math.inf
        self._frozen = False

    def is_frozen(self, now_s: float, picture: np.ndarray | Decoded) -> bool:
        if not self._frozen and now_s - self._checked_s < CHECKSUM_EVERY_S:
            return False
        if isinstance(picture, Decoded):
            # An encoder may repeat a quiet picture until its next key frame.
            if not (picture.is_key or self._frozen):
                return False
            picture = np.ascontiguousarray(picture.planes.arrays[0])
        checksum = zlib.crc32(picture.data)
        # A blank picture is what a working camera gives in the dark.
        if checksum != self._checksum or np.array_equal(picture[1:], picture[:-1]):
            self._changed_s = now_s
        self._checksum, self._checked_s = checksum, now_s
        self._frozen = now_s - self._changed_s > FROZEN_S
        return self._frozen
