"""Groups the cells that differ from the background into patches."""

from collections.abc import Iterator

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.find.thumbnail import HALO_CELLS, NEIGHBOURS, grown, share

HALO_SHARE = 0.3  # Smoothing leaves less than this share of an edge's step in the cells beside it.
HALO = np.ones((2 * HALO_CELLS + 1,) * 2, np.uint8)
FAINT_REACH_CELLS = 4  # A faint cell that is further from a clear one is more likely shade.
MOTTLED_SHARE, MOTTLED_CELLS = 0.6, (5, 5)  # A cell just outside a straight edge has under half.
MIN_FILL = 0.6  # A round thing fills more of its box than this, and a streak fills less.


def foreground(difference: np.ndarray, threshold: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """The cells that differ. Two thresholds, as in Canny's method, keep a faint thing whole."""
    clear = difference > threshold
    if not clear.any():
        return clear
    # Smoothing gives a strong edge a faint halo, which would join things that are close.
    halo = HALO_SHARE * cv2.dilate(difference, HALO)
    # A mottled thing matches the background in places. A cell among differing ones is part of it.
    surrounded = cv2.blur((difference > faint).astype(np.float32), MOTTLED_CELLS) > MOTTLED_SHARE
    return ((difference > cv2.max(faint, halo)) | surrounded) & grown(clear, FAINT_REACH_CELLS)


def patches(
    mask: np.ndarray, min_box_cells: float, max_share: float = 1.0
) -> Iterator[tuple[Box, np.ndarray]]:
    """The box and the mask of each connected patch, less specks and with its holes filled.

    If they cover more than `max_share` of the cells, they are all one patch.
    """
    if not mask.any():
        return
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, NEIGHBOURS)
    solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, NEIGHBOURS)
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if share(solid) > max_share:
        contours = [cv2.convexHull(np.concatenate(contours))]
    for contour in contours:
        left, top, width, height = cv2.boundingRect(contour)
        if width * height >= min_box_cells:
            filled = cv2.drawContours(np.zeros_like(solid), [contour], 0, (1,), cv2.FILLED)
            if cv2.countNonZero(filled) >= MIN_FILL * min_box_cells:
                yield Box(left, top, left + width, top + height), filled.view(bool)
