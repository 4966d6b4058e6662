"""Undoes the shake of the camera's mount, by optical flow from the background to each picture."""

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.find.thumbnail import grey, share

CORNERS = 60  # This many leave enough on the background when things cover half of it.
CORNER_QUALITY = 0.003  # A faint texture must give corners too, beside one strong edge.
REFRESH_S = 1.0  # The background changes slowly, so its corners are found again only this often.
FLOW_WINDOW_CELLS = 11  # A larger window would more often take in a moving thing.
INLIER_CELLS = 0.7  # The flow of a corner on the background is right to within this.
MIN_INLIERS = 12  # Things in view, and leaves in the wind, may have all the other corners.
MIN_SPREAD = 0.3  # Inliers that span less of the area than this are on one thing that moved.
STEADY_SHARE = 0.003  # A shift is worth looking for once this many more of the cells differ.
RETRY_GROWTH, RETRY_S = 1.5, 0.5  # A search in vain is repeated when far more differs, or later.
MIN_IMPROVEMENT = 0.9  # A first shift must leave at most this share of the differing cells.
MAX_SPOILT = 0.15  # A true shift spoils fewer cells than this for each that it mends, by chance.

IDENTITY = np.eye(2, 3)


class Registration:
    def __init__(self) -> None:
        self._transform = IDENTITY  # It maps the background's cells to the picture's.
        self._corners: np.ndarray | None = None
        self._corners_age_s = REFRESH_S
        self._unexplained = 0.0  # No shift explained this share of differing cells.
        self._unexplained_age_s = 0.0

    def aligned(self, image: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The picture as the background's camera would see it. What is out of view is unchanged."""
        return _warp(image, self._transform, background)

    def update(
        self, image: np.ndarray, background: np.ndarray, threshold: np.ndarray, step_s: float
    ) -> None:
        self._corners_age_s += step_s
        self._unexplained_age_s += step_s
        now, before = grey(image), grey(background)

        def differing(transform: np.ndarray) -> np.ndarray:
            return cv2.absdiff(_warp(now, transform, before), before) > threshold

        differs, shaking = differing(self._transform), self._transform is not IDENTITY
        if shaking or self._unexplained_age_s > RETRY_S:
            self._unexplained = 0.0
        if share(differs) > STEADY_SHARE + RETRY_GROWTH * self._unexplained:
            self._unexplained, self._unexplained_age_s = share(differs), 0.0
            if (found := self._estimate(now, before)) is not None:
                remaining = differing(found)
                if share(remaining) < share(differs) if shaking else _explains(differs, remaining):
                    self._transform, differs = found, remaining
        if self._transform is not IDENTITY and share(differing(IDENTITY)) <= share(differs):
            self._transform = IDENTITY

    def shift_at(self, box: Box) -> complex:
        """The way from a place on the background to where it is in the latest picture."""
        if self._transform is IDENTITY:
            return 0j
        return complex(*self._transform @ (box.centre.real, box.centre.imag, 1)) - box.centre

    def _estimate(self, now: np.ndarray, before: np.ndarray) -> np.ndarray | None:
        now, before = cv2.convertScaleAbs(now), cv2.convertScaleAbs(before)
        if self._corners_age_s >= REFRESH_S:
            spacing = np.sqrt(before.size / CORNERS) / 1.5
            self._corners = cv2.goodFeaturesToTrack(before, CORNERS, CORNER_QUALITY, spacing)
            self._corners_age_s = 0.0
        if self._corners is None:
            return None
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(
            before, now, self._corners, self._corners.copy(), winSize=(FLOW_WINDOW_CELLS,) * 2
        )
        starts, ends = self._corners[followed == 1], moved[followed == 1]
        if len(starts) < MIN_INLIERS:
            return None
        transform, agree = cv2.estimateAffinePartial2D(
            starts, ends, ransacReprojThreshold=INLIER_CELLS, maxIters=100
        )
        inliers = starts[agree.ravel() == 1]
        if len(inliers) < MIN_INLIERS or np.ptp(inliers, axis=0).prod() < MIN_SPREAD * now.size:
            return None
        return transform


def _explains(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a shift is the camera's, given the cells that differ before and after it is undone.

    To undo the movement of a large thing spoils the match of all that stood still around it.
    """
    mended, spoilt = share(before & ~after), share(after & ~before)
    return share(after) < MIN_IMPROVEMENT * share(before) and spoilt < MAX_SPOILT * mended


def _warp(image: np.ndarray, transform: np.ndarray, outside: np.ndarray) -> np.ndarray:
    if transform is IDENTITY:
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = image.shape[1::-1]
    return cv2.warpAffine(image, transform, size, outside.copy(), flags, cv2.BORDER_TRANSPARENT)
