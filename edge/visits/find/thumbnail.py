"""The finder looks at a thumbnail, whose pixels are called cells, whatever the camera's size."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.records import DEFAULT_MIN_AREA, Frame, Polygon
from edge.visits.finder import Search
from edge.visits.grid import Grid, resampled

SMALLEST_CELLS = 36  # A box of 6 × 6 cells is the least that outlasts the removal of specks.
MAX_CELLS = 150_000  # This bounds the cost of a frame.
MIN_SIDE_CELLS = 16  # A region that is a thin strip still needs room for the filters.
ROWS_READ = 2.5  # This many rows of pixels for each row of cells remove enough of the noise.
HALO_CELLS = 2  # Smoothing spreads a thing's colours this far beyond its mask.
BLACK = 4.0  # This is added to every level, or the ratio of two dark cells would be all noise.
WHITE = 248.0 + BLACK  # A brighter cell may be any amount brighter than it looks.
NEIGHBOURS = np.ones((3, 3), np.uint8)


def grid_for(shape: tuple[int, int], search: Search) -> Grid:
    """The coarsest grid in which the smallest thing that is sought can be seen.

    A cell is never smaller than a pixel, or noise would form patches as large as things.
    """
    cells = min(SMALLEST_CELLS / min(search.min_area, DEFAULT_MIN_AREA), MAX_CELLS)
    height, width = (side.stop - side.start for side in search.region.pixels(*shape))
    cell_px = max(math.sqrt(height * width / cells), 1)
    columns, rows = (max(round(side / cell_px), MIN_SIDE_CELLS) for side in (width, height))
    return Grid(search.region, columns, rows)


def sample(frame: Frame, grid: Grid) -> np.ndarray:
    """The grid's region in BGR, with one pixel for each cell."""
    part = frame.part(grid.region)
    arrays = [_averaged(array, grid.columns, grid.rows) for array in part.arrays]
    return arrays[0] if part.to_bgr is None else cv2.transform(cv2.merge(arrays), part.to_bgr)


def _averaged(array: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """OpenCV halves a picture many times faster than it resizes one, and skipping rows is free."""
    stride = max(int(len(array) / rows / ROWS_READ), 1)
    array = array[stride // 2 :: stride]
    while len(array) >= 2 * rows and array.shape[1] >= 2 * columns:
        height, width = len(array) // 2, array.shape[1] // 2
        array = cv2.resize(array[: 2 * height, : 2 * width], (width, height))
    if array.shape[1] > 3 * columns:  # The last step reads only two pixels of a row for each cell.
        array = cv2.resize(array, (2 * columns, rows))
    return cv2.resize(array, (columns, rows))


def shrink(frame: Frame, grid: Grid) -> np.ndarray:
    """The thumbnail, without the bright specks and streaks of weather."""
    small = cv2.morphologyEx(sample(frame, grid), cv2.MORPH_OPEN, NEIGHBOURS)
    return cv2.GaussianBlur(small, (3, 3), 0)


def levels(thumbnail: np.ndarray) -> np.ndarray:
    return np.add(thumbnail, BLACK, dtype=np.float32)


def watched_cells(grid: Grid, ignore: Sequence[Polygon]) -> np.ndarray:
    region, watched = grid.region, np.ones((grid.rows, grid.columns), np.uint8)
    scale = grid.columns / (region.right - region.left), grid.rows / (region.bottom - region.top)
    for polygon in ignore:
        corners = (np.array(polygon) - (region.left, region.top)) * scale - 0.5
        cv2.fillPoly(watched, [corners.round().astype(np.int32)], (0,))
    return watched.view(bool)


def regridded(layer: np.ndarray, old: Grid, new: Grid, outside: np.ndarray) -> np.ndarray:
    """A layer of the old grid's cells in the new grid's. `outside` gives those that it lacks."""
    box = new.place(old.region)
    result = outside.copy()
    result[box.cells] = resampled(layer, box, new.whole)[box.cells]
    return result


def largest_colour(image: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each cell's largest difference in any colour."""
    return largest_colour(cv2.absdiff(one, other))


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def in_each_colour(layer: np.ndarray) -> np.ndarray:
    """A layer repeated for blue, green and red, which is quicker than NumPy's broadcasting."""
    return cv2.cvtColor(layer, cv2.COLOR_GRAY2BGR)


def edges(image: np.ndarray) -> np.ndarray:
    """The largest step in any colour between the cells around each cell."""
    return largest_colour(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, NEIGHBOURS))


def grown(mask: np.ndarray, cells: int = 1) -> np.ndarray:
    """The mask and the cells near it."""
    return cv2.dilate(mask.view(np.uint8), NEIGHBOURS, iterations=cells).view(bool)


def copy_where(mask: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """This does `target[mask] = source[mask]` in a tenth of the time."""
    cv2.copyTo(source, mask.view(np.uint8), target)


def share(mask: np.ndarray) -> float:
    return np.count_nonzero(mask) / max(mask.size, 1)


def median(values: np.ndarray) -> float:
    """This takes a tenth of the time of `np.median`, at this size."""
    middle = values.size // 2
    return float(np.partition(values, middle, axis=None)[middle])
