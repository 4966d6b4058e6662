"""The object finder that users would write: OpenCV's MOG2, and boxes linked by their overlap."""

from collections.abc import Callable

import cv2
import numpy as np

from edge.core.records import DEFAULT_MIN_AREA

WIDTH_PX = 320
CONFIRMED_FRAMES = 3
SHADOW = 127  # as MOG2 marks it

Box = tuple[int, int, int, int]  # left, top, width, height


class Mog2Loop:
    """Classifies every object in every frame or, if `once`, only when its track is confirmed."""

    def __init__(self, classify: Callable[[np.ndarray], int], once: bool) -> None:
        self._classify, self._once = classify, once
        self._background = cv2.createBackgroundSubtractorMOG2()
        self._ages: dict[Box, int] = {}

    def __call__(self, picture: np.ndarray) -> int:
        scale = picture.shape[1] / WIDTH_PX
        small = cv2.resize(picture, (WIDTH_PX, round(picture.shape[0] / scale)))
        moving = cv2.threshold(self._background.apply(small), SHADOW, 1, cv2.THRESH_BINARY)[1]
        moving = cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        moving = cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
        patches = cv2.connectedComponentsWithStats(moving)[2][1:, :4].tolist()
        boxes = [(x, y, w, h) for x, y, w, h in patches if w * h >= DEFAULT_MIN_AREA * moving.size]
        self._ages = {
            box: 1 + max((age for old, age in self._ages.items() if _overlap(box, old)), default=0)
            for box in boxes
        }
        due = [box for box, age in self._ages.items() if age == CONFIRMED_FRAMES or not self._once]
        for box in due:
            left, top, width, height = (int(scale * side) for side in box)
            self._classify(picture[top : top + height + 1, left : left + width + 1])
        return len(due)


def _overlap(one: Box, other: Box) -> bool:
    return all(one[n] < other[n] + other[n + 2] and other[n] < one[n] + one[n + 2] for n in (0, 1))
