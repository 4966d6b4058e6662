"""A scene that never stops changing has no visits, and is sampled at a steady rate instead."""

import math

import numpy as np

from edge.visits.blobs import Blob, find_blobs
from edge.visits.scene import Scene

SAMPLE_S = 1.0  # long enough for a slow pan to show, which is how its end is noticed
SWEEP_SHARE = 0.9  # of the region's length: a bird, however restless, spans less
SWEEP_S = 2.0  # a long item fills the region for less time than this as it passes
DRIFT_S = 6.0  # one shift of the view is a knock, and another this soon is a camera that moves
GOING_ON_SHARE = 0.5  # of the region's length must still change, for the sampling to go on


class Sampler:
    def __init__(self) -> None:
        self._sampled: np.ndarray | None = None  # the view at the last sample
        self._since_sample_s = self._swept_s = 0.0
        self._since_shift_s = math.inf

    @property
    def active(self) -> bool:
        return self._sampled is not None

    def update(self, scene: Scene, step_s: float) -> bool:
        """Whether this frame is a sample."""
        if self._sampled is None:
            if self._never_rests(scene, step_s):
                self._sampled, self._since_sample_s = scene.background.view, 0.0
            return False
        self._since_sample_s += step_s
        if self._since_sample_s < SAMPLE_S:
            return False
        self._since_sample_s -= SAMPLE_S
        changes = find_blobs(scene.background.differs(self._sampled))
        if changes and Blob.joined(changes).span >= GOING_ON_SHARE:
            self._sampled = scene.background.view
            return True
        scene.restart()  # where the camera came to rest is the new background
        self._sampled, self._swept_s, self._since_shift_s = None, 0.0, math.inf
        return False

    def _never_rests(self, scene: Scene, step_s: float) -> bool:
        sweeping = any(v.blob.span >= SWEEP_SHARE and not v.settled for v in scene.visits)
        self._swept_s = self._swept_s + step_s if sweeping else 0.0
        # A slow pan moves too little to count as motion, and shows as one shift after another.
        drifting = scene.shifted and self._since_shift_s < DRIFT_S
        self._since_shift_s = 0.0 if scene.shifted else self._since_shift_s + step_s
        return drifting or self._swept_s >= SWEEP_S
