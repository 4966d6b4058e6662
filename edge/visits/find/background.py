"""What the scene looks like with nothing moving in it, and how far each cell usually strays.

It is a running mean and deviation. OpenCV's MOG2 and KNN cannot be told where not to learn, so
under them a thing that stays fades away, and a busy belt's items become its background.
"""

import math

import cv2
import numpy as np

from edge.visits.find.illumination import measure_light, sample
from edge.visits.find.thumbnail import WHITE, copy_where, grey, in_each_colour, regridded
from edge.visits.grid import Grid

MIN_LEVELS = 7.0  # Compression alone moves a cell by up to this many levels.
MIN_SHARE = 0.06  # A small error in the light moves a cell by this share of its brightness.
TONE_ERROR = 0.25  # A camera's tone curve leaves this share of a swing in exposure unexplained.
FAINT_SHARE = 0.5  # This share of the least difference is enough beside a cell that differs.
DEVIATIONS = 3.5  # Leaves and water seldom stray by more than this many of their usual deviations.
MEAN_MEMORY_S = 4.0  # The mean follows the sun and its shadows, yet a slow arrival outruns it.
DEVIATION_MEMORY_S = 20.0  # The deviation must last from one gust to the next.
MAX_RATE = 0.25  # No one picture of a time-lapse counts for more than this.


class Background:
    def __init__(self, image: np.ndarray) -> None:
        self.mean = image.copy()  # The mean includes the things that are parked.
        self.empty = image.copy()  # This is the mean without them.
        self._deviation = np.zeros(image.shape[:2], np.float32)
        self._shade = np.ones_like(sample(self._deviation))
        self._swing = 0.0  # This is the logarithm of the recent change in exposure.
        self.age_s = 0.0
        self.light = float(image.mean())
        self._unshading, self._white = np.ones_like(image), image >= WHITE
        self._set_threshold()

    def inherit(self, other: "Background", old: Grid, new: Grid, hidden: np.ndarray) -> None:
        """Take from another grid's background what one picture cannot show."""
        copy_where(hidden, regridded(other.empty, old, new, self.empty), self.empty)
        self.mean = self.empty.copy()
        self._deviation = regridded(other._deviation, old, new, self._deviation)
        self.age_s = other.age_s
        self._set_threshold()

    def follow_light(self, image: np.ndarray, clear: np.ndarray) -> np.ndarray:
        """Follow the picture's exposure, as judged where the last one was `clear` of things.

        It returns the gain in each colour.
        """
        now, mean, threshold = map(sample, (image, self.mean, self.threshold))
        usable = sample(clear.view(np.uint8)).view(bool)
        gains, self._shade = measure_light(now, mean, self._shade, usable, threshold)
        self._unshading = in_each_colour(cv2.resize(1 / self._shade, clear.shape[::-1]))
        for layer in (self.mean, self.empty):
            cv2.transform(layer, np.diag(gains), layer)
        self._white = self.mean >= WHITE * gains.min()
        self._swing += math.log(gains.sum() / 3)
        self.light = sum(cv2.mean(self.empty)) / 3
        self._set_threshold()
        return gains

    def unshaded(self, image: np.ndarray) -> np.ndarray:
        """The picture without its soft shadows."""
        lit = image * self._unshading
        if self._white.any():  # Of two white cells, neither is known to be the brighter.
            copy_where(self._white & (image >= WHITE), self.mean, lit)
        return lit

    def learn(
        self,
        image: np.ndarray,
        difference: np.ndarray,
        where: np.ndarray,
        covered: np.ndarray,
        step_s: float,
    ) -> None:
        self.age_s += step_s
        mask = where.view(np.uint8)
        # Until it has seen enough, the deviation is a plain average of what it has seen.
        rate = min(step_s / min(self.age_s, DEVIATION_MEMORY_S), MAX_RATE)
        cv2.accumulateWeighted(cv2.min(difference, self.threshold), self._deviation, rate, mask)
        rate = min(step_s / MEAN_MEMORY_S, MAX_RATE)
        cv2.accumulateWeighted(image, self.mean, rate, mask)
        copy_where(~covered, self.mean, self.empty)
        self._swing *= 1 - rate

    def _set_threshold(self) -> None:
        least = MIN_LEVELS + (MIN_SHARE + TONE_ERROR * min(abs(self._swing), 1)) * grey(self.mean)
        usual = DEVIATIONS * self._deviation
        self.threshold = cv2.max(least, usual)  # A difference above this counts.
        self.faint = cv2.max(FAINT_SHARE * least, usual)  # So does this, beside one that counts.
        self.restless = usual > least
