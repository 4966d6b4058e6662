"""The finder looks at a thumbnail, whose pixels are called cells, whatever the camera's size."""

import math

import cv2
import numpy as np

from edge.core.records import Frame, Region

MIN_SIDE_CELLS = 16  # for a region that is a thin strip
MAX_HALVINGS = 2  # a cell averages at most 4 × 4 samples, so a large picture costs no more
BLACK = 4.0  # is added to every level, or the ratio of two dark cells would be all noise
WHITE = 248.0 + BLACK  # a brighter cell may be any amount brighter than it looks
NEIGHBOURS = np.ones((3, 3), np.uint8)


def sample(frame: Frame, region: Region, size: tuple[int, int], halvings: int = 0) -> np.ndarray:
    """The region at this width and height, each pixel averaging a square of 2^halvings samples."""

    def resized(plane: np.ndarray, halvings: int) -> np.ndarray:
        part = plane[region.pixels(*plane.shape[:2])]
        small = cv2.resize(part, (size[0] << halvings, size[1] << halvings))
        for _ in range(halvings):  # several times faster than one larger step
            small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return small

    if (planes := frame.planes) is None:
        return resized(frame.picture, halvings)
    brightness, *colours = planes.yuv  # the colours have been averaged once already
    parts = [resized(brightness, halvings), *(resized(x, max(halvings - 1, 0)) for x in colours)]
    return cv2.transform(cv2.merge(parts), planes.to_bgr)


def shrink(frame: Frame, region: Region, cells: int) -> np.ndarray:
    """The region in about so many cells, without the bright specks and streaks of weather."""
    height, width = (side.stop - side.start for side in region.pixels(*frame.shape))
    scale = math.sqrt(height * width / cells)
    columns, rows = (max(round(side / scale), MIN_SIDE_CELLS) for side in (width, height))
    halvings = min(max(math.floor(math.log2(scale)), 0), MAX_HALVINGS)
    small = sample(frame, region, (columns, rows), halvings)
    small = cv2.morphologyEx(small, cv2.MORPH_OPEN, NEIGHBOURS)
    return cv2.GaussianBlur(small, (3, 3), 0).astype(np.float32) + np.float32(BLACK)


def largest_colour(image: np.ndarray) -> np.ndarray:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each cell's largest difference in any colour."""
    return largest_colour(cv2.absdiff(one, other))


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def edges(image: np.ndarray) -> np.ndarray:
    """The largest step in any colour between the cells around each cell."""
    return largest_colour(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, NEIGHBOURS))


def grown(mask: np.ndarray, cells: int = 1) -> np.ndarray:
    """The mask and the cells near it."""
    return cv2.dilate(mask.view(np.uint8), NEIGHBOURS, iterations=cells).view(bool)


def copy_where(mask: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """`target[mask] = source[mask]`, in a tenth of the time."""
    cv2.copyTo(source, mask.view(np.uint8), target)


def share(mask: np.ndarray) -> float:
    return np.count_nonzero(mask) / max(mask.size, 1)


def median(values: np.ndarray) -> float:
    """A tenth of the cost of np.median, at this size."""
    middle = values.size // 2
    return float(np.partition(values, middle, axis=None)[middle])
