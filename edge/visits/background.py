"""What the empty scene looks like, and which cells differ from it now."""

import cv2
import numpy as np

from edge.visits.blobs import grown
from edge.visits.exposure import Exposure
from edge.visits.noise import Noise
from edge.visits.thumbnail import BLACK_LEVELS, distance, edges, grey, smooth

# The least difference that counts: compression alone moves a cell by a few levels, and the
# brighter a cell, the further a small error in the exposure moves it.
MIN_LEVELS, MIN_SHARE = 7.0, 0.06
TONE_ERROR = 0.25  # of a swing in exposure: a camera's tone curve is not quite a power law
RESTLESS_MARGIN = 4.0  # times a cell's usual deviation, so that leaves and water are ignored
SHADE_SHARE = 0.5  # of a cell's brightness. A smaller change with no edge is a soft shadow
HOLD = 0.7  # of the threshold, to stay foreground: a faint thing must not blink in and out
MEMORY_S = 4.0  # follows the sun and its shadows, yet a slow arrival outruns it
RESTLESS_MEMORY_S = 20.0  # from one gust to the next


class Background:
    def __init__(self, cells: np.ndarray) -> None:
        self.view = smooth(cells)  # the latest picture, at the background's exposure
        self.cells = self.view.copy()
        self.hidden = self.view.copy()  # what lies under the things that are parked
        self.foreground = np.zeros(cells.shape[:2], bool)
        self.threshold = np.full(cells.shape[:2], MIN_LEVELS, np.float32)  # of a real difference
        self._empty = ~self.foreground  # neither foreground nor in shade
        self._restlessness = np.zeros_like(self.threshold)
        self._exposure = Exposure()
        self._noise = Noise(cells)

    def update(self, cells: np.ndarray, step_s: float) -> None:
        if not self.foreground.any():  # no visit is measured against the old exposure
            self.cells *= self._exposure.gain
            self.hidden = np.minimum(self.hidden * self._exposure.gain, 255)
            self._exposure.gain = 1.0
        self._noise.update(cells, step_s)
        self.view = self._exposure.follow(smooth(cells), self.cells, self._empty, self.threshold)
        brightness, deviation = grey(self.cells), distance(self.view, self.cells)
        self._set_threshold(brightness)
        self._segment(brightness, deviation)
        self._learn(deviation, step_s)

    def absorb(self, where: np.ndarray) -> None:
        """What is there now is background from here on."""
        self.cells[where] = self.view[where]
        self.foreground[where] = False
        self._empty[where] = True

    def differs(self, other: np.ndarray) -> np.ndarray:
        """The cells in which the latest picture is not `other`."""
        return distance(self.view, other) > self.threshold

    def _set_threshold(self, brightness: np.ndarray) -> None:
        gain, swing = self._exposure.gain, abs(self._exposure.swing)
        least = MIN_LEVELS / gain + (MIN_SHARE + TONE_ERROR * swing) * brightness
        usual = np.maximum(RESTLESS_MARGIN * self._restlessness, self._noise.levels / gain)
        self.threshold = np.maximum(least, usual)

    def _segment(self, brightness: np.ndarray, deviation: np.ndarray) -> None:
        threshold = np.where(self.foreground, HOLD * self.threshold, self.threshold)
        self.foreground = deviation > threshold
        self._empty = ~self.foreground
        if self.foreground.any():
            light = (self.view + BLACK_LEVELS) / (self.cells + BLACK_LEVELS)
            abrupt = edges(light) * brightness > threshold
            self.foreground &= abrupt | (deviation > SHADE_SHARE * brightness)

    def _learn(self, deviation: np.ndarray, step_s: float) -> None:
        where = (self._empty & ~grown(self.foreground)).view(np.uint8)
        cv2.accumulateWeighted(deviation, self._restlessness, step_s / RESTLESS_MEMORY_S, where)
        if not self.foreground.any():
            where[:] = 1  # with no outline in view, no shade is the inside of a plain thing
        cv2.accumulateWeighted(self.view, self.cells, step_s / MEMORY_S, where)
        self._exposure.swing *= 1 - step_s / MEMORY_S
