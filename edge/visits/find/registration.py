"""Undoes the shake of the camera's mount, by optical flow from the background to each picture."""

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.find.thumbnail import grey, share

CORNERS = 60
REFRESH_S = 1.0  # the corners are found again this often
FLOW_WINDOW_CELLS = 11
INLIER_CELLS = 0.7
MIN_INLIERS = 12  # things in view, and leaves in the wind, may have all the other corners
MIN_SPREAD = 0.3  # of the area lies between the inliers. Within less, it is one thing that moved
STEADY_SHARE = 0.003  # of the cells may differ before it is worth looking for a shift
MIN_IMPROVEMENT = 0.9  # a shift must leave at most this share of the differing cells

IDENTITY = np.eye(2, 3)


class Registration:
    def __init__(self) -> None:
        self._transform = IDENTITY  # from the background's cells to the picture's
        self._corners: np.ndarray | None = None
        self._corners_age_s = REFRESH_S

    def align(
        self, image: np.ndarray, background: np.ndarray, threshold: np.ndarray, step_s: float
    ) -> np.ndarray:
        """The picture as the background's camera would see it. What is out of view is unchanged."""
        self._corners_age_s += step_s
        now, before = grey(image), grey(background)

        def mismatch(transform: np.ndarray) -> float:
            return share(cv2.absdiff(_warp(now, transform, before), before) > threshold)

        least = mismatch(self._transform)
        if least > STEADY_SHARE and (found := self._estimate(now, before)) is not None:
            shaking = self._transform is not IDENTITY
            if mismatch(found) < least * (1 if shaking else MIN_IMPROVEMENT):
                self._transform, least = found, mismatch(found)
        if self._transform is not IDENTITY and mismatch(IDENTITY) <= least:
            self._transform = IDENTITY
        return _warp(image, self._transform, background)

    def shift_at(self, box: Box) -> complex:
        """From a place on the background to where it is in the latest picture."""
        return complex(*self._transform @ (box.centre.real, box.centre.imag, 1)) - box.centre

    def _estimate(self, now: np.ndarray, before: np.ndarray) -> np.ndarray | None:
        now, before = cv2.convertScaleAbs(now), cv2.convertScaleAbs(before)
        if self._corners_age_s >= REFRESH_S:
            spacing = np.sqrt(before.size / CORNERS) / 1.5
            self._corners = cv2.goodFeaturesToTrack(before, CORNERS, 0.003, spacing)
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


def _warp(image: np.ndarray, transform: np.ndarray, outside: np.ndarray) -> np.ndarray:
    if transform is IDENTITY:
        return image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = image.shape[1::-1]
    return cv2.warpAffine(image, transform, size, outside.copy(), flags, cv2.BORDER_TRANSPARENT)
