"""Changes that look like an arrival and are none: a departure, new light, or a knock."""

import math

import cv2
import numpy as np

from edge.visits.blobs import Blob, grown
from edge.visits.thumbnail import BLACK_LEVELS, NEIGHBOURS, edges, grey, median

OUTLINE_CELLS = 3  # the width that smoothing gives an outline, which is no part of the pattern
OUTLINE_RATIO = 2.0  # how much stronger the old outline must be than the new
MIN_OUTLINE_SIDES = 3.0  # cells of outline for each of width; what fills the region shows none
SAME_PATTERN = 0.7  # a correlation that two different things seldom reach
MIN_PATTERN_CELLS = 40  # fewer can reach it by chance
MIN_CONTRAST = 0.002  # half a level in mid-grey. Less is a plain surface, and rounding error
PATTERN_SCALE_CELLS = 2.0  # light varies over more cells than this, and a surface over fewer
MIN_SHIFT_CELLS = 0.25  # less is within the error of the estimate


def is_departure(blob: Blob, view: np.ndarray, background: np.ndarray) -> bool:
    """A thing has an outline. If the outline is in the background, the thing has left."""
    hull = np.zeros(blob.mask.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(blob.mask.view(np.uint8))), 1)
    outline = cv2.morphologyEx(hull, cv2.MORPH_GRADIENT, NEIGHBOURS).view(bool)
    if np.count_nonzero(outline) < MIN_OUTLINE_SIDES * math.sqrt(blob.size):
        return False
    old = edges(background)
    # A plain thing on a patterned belt has a weaker outline than the pattern, too.
    ordinary = max(edges(view)[outline].mean(), median(old))
    return bool(old[outline].mean() > OUTLINE_RATIO * ordinary)


def is_relit(blob: Blob, view: np.ndarray, background: np.ndarray) -> bool:
    """Lamps and shadows change a surface's brightness, and leave its pattern."""
    inside = ~grown(~blob.mask, OUTLINE_CELLS)
    return _same_pattern(_pattern(view, inside)[inside], _pattern(background, inside)[inside])


def is_shifted(blob: Blob, view: np.ndarray, background: np.ndarray, fixed: np.ndarray) -> bool:
    """A knock to the camera moves the pattern of what is `fixed`, all by the same amount."""
    old, new = _pattern(background, fixed), _pattern(view, fixed)
    (across, down), _ = cv2.phaseCorrelate(old, new)
    if max(abs(across), abs(down)) < MIN_SHIFT_CELLS:
        return False
    shift = np.array([[1, 0, across], [0, 1, down]])
    moved = cv2.warpAffine(old, shift, old.shape[::-1], borderValue=np.nan)
    known = fixed & np.isfinite(moved)
    return all(_same_pattern(new[part], moved[part]) for part in (known, known & grown(blob.mask)))


def _pattern(cells: np.ndarray, where: np.ndarray) -> np.ndarray:
    """How much brighter each cell is than those around it, seeing only those in `where`."""
    logarithm, weight = np.log(grey(cells) + BLACK_LEVELS), where.astype(np.float32)
    total, count = (
        cv2.GaussianBlur(part, (0, 0), PATTERN_SCALE_CELLS) for part in (logarithm * weight, weight)
    )
    return weight * (logarithm - np.divide(total, count, out=total, where=where))


def _same_pattern(one: np.ndarray, other: np.ndarray) -> bool:
    if one.size < MIN_PATTERN_CELLS:
        return False
    if min(one.std(), other.std()) < MIN_CONTRAST:
        return False
    return bool(np.corrcoef(one, other)[0, 1] > SAME_PATTERN)
