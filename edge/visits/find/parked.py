"""What stays becomes background, so that others can be seen to pass it.

What it hides is kept, so that its leaving is no arrival.
"""

from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from edge.visits.detection import Detection
from edge.visits.find.background import Background
from edge.visits.find.thumbnail import copy_where, distance, grown, share

UNCOVERED_SHARE = 0.15  # more than a passer-by matches by chance
SAME_THING_SHARE = 0.5  # of the smaller box lies in the larger
NEW_SCENE_SHARE = 0.9  # what covers this much may be the scene itself, as after the camera turns


class ParkedThings:
    def __init__(self, background: Background) -> None:
        self._background = background
        self._things: list[Detection] = []
        self.covered = np.zeros(background.threshold.shape, bool)

    def detections(self, light: float) -> list[Detection]:
        """Each of them, as it would look now with nothing in front of it."""
        image = self._background.mean.copy() if self._things else self._background.mean
        return [replace(thing, image=image, light=light) for thing in self._things]

    def park(self, thing: Detection) -> None:
        background = self._background
        if share(self.covered) >= NEW_SCENE_SHARE:  # it has been visited, so it is the scene
            background.empty[:] = background.mean
            self._keep([])
        copy_where(grown(thing.mask, 2), thing.image, background.mean)
        same = [
            other
            for other in self._things
            if max(other.box.share_in(thing.box), thing.box.share_in(other.box)) > SAME_THING_SHARE
        ]
        whole = replace(reduce(Detection.joined, same, thing), parked=True)
        self._keep([*(other for other in self._things if other not in same), whole])

    def difference(self, image: np.ndarray, from_mean: np.ndarray) -> np.ndarray:
        """How far each cell is from the background, whether with the parked things or without."""
        if not self._things:
            return from_mean
        background = self._background
        if self._wake(image, from_mean > background.threshold):
            from_mean = distance(image, background.mean)
        return cv2.min(from_mean, distance(image, background.empty))

    def _wake(self, image: np.ndarray, differs: np.ndarray) -> bool:
        """Take each that has begun to move out of the background again. Whether any had."""
        background, woken = self._background, []
        for thing in self._things:
            cells = thing.box.cells
            mask, empty, threshold = (
                thing.mask[cells],
                background.empty[cells],
                background.threshold[cells],
            )
            uncovered = mask & differs[cells] & (distance(image[cells], empty) <= threshold)
            if np.count_nonzero(uncovered) > UNCOVERED_SHARE * thing.cells:
                copy_where(grown(thing.mask, 2), background.empty, background.mean)
                woken.append(thing)
        if woken:
            self._keep([thing for thing in self._things if thing not in woken])
        return bool(woken)

    def forget(self, gone: np.ndarray) -> None:
        """The background has been replaced there, along with what was parked."""
        if (gone & self.covered).any():
            self._keep([x for x in self._things if share(gone[x.mask]) < SAME_THING_SHARE])

    def _keep(self, things: list[Detection]) -> None:
        self._things = things
        self.covered = np.zeros_like(self.covered)
        for thing in things:
            self.covered |= grown(thing.mask, 2)
