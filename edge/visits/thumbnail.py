"""The gate looks at a few thousand cells, whatever the camera's size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.records import Frame, Region

CELLS = 64 * 48  # a thing 4 % of the picture wide still covers a few
MIN_SIDE_CELLS = 8  # for a region that is a thin strip
SAMPLES_PER_SIDE = 4  # a cell averages 4 × 4 samples, so a large picture costs no more
BLACK_LEVELS = 4.0  # added before dividing, or the ratio of two dark cells is all noise
NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Thumbnail:
    frame: Frame
    samples: np.ndarray  # uint8, fine enough to show blur
    cells: np.ndarray  # float32

    @classmethod
    def of(cls, frame: Frame, region: Region) -> "Thumbnail":
        picture = frame.picture[region.pixels(*frame.picture.shape[:2])]
        aspect = picture.shape[1] / picture.shape[0]
        columns = max(round(math.sqrt(CELLS * aspect)), MIN_SIDE_CELLS)
        rows = max(round(math.sqrt(CELLS / aspect)), MIN_SIDE_CELLS)
        samples = cv2.resize(picture, (columns * SAMPLES_PER_SIDE, rows * SAMPLES_PER_SIDE))
        # Two halvings are several times faster than one quartering.
        half = cv2.resize(samples, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        cells = cv2.resize(half, (columns, rows), interpolation=cv2.INTER_AREA)
        return cls(frame, samples, cells.astype(np.float32))


def smooth(cells: np.ndarray) -> np.ndarray:
    """Averaging with its neighbours leaves a cell three eighths of its noise."""
    return cv2.GaussianBlur(cells, (3, 3), 0)


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each cell's largest difference in any colour."""
    blue, green, red = cv2.split(cv2.absdiff(one, other))
    return np.maximum(np.maximum(blue, green), red)


def grey(cells: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cells, cv2.COLOR_BGR2GRAY)


def median(values: np.ndarray) -> float:
    """A tenth of the cost of np.median, at this size."""
    middle = values.size // 2
    return float(np.partition(values, middle, axis=None)[middle])


def edges(cells: np.ndarray) -> np.ndarray:
    """The largest step in any colour between the cells around each cell."""
    return distance(cv2.dilate(cells, NEIGHBOURS), cv2.erode(cells, NEIGHBOURS))
