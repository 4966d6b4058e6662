"""What the scene looks like with nothing moving in it, and how far each cell usually strays.

It is a running mean and deviation. OpenCV's MOG2 and KNN cannot be told where not to learn, so
under them a thing that stays fades away, and a busy belt's items become its background.
"""

import math

import cv2
import numpy as np

from edge.visits.find.illumination import measure_light, sample
from edge.visits.find.thumbnail import WHITE, copy_where, grey

# The least difference that counts: compression alone moves a cell by a few levels, and the
# brighter a cell, the further a small error in the light moves it.
MIN_LEVELS, MIN_SHARE = 7.0, 0.06
TONE_ERROR = 0.25  # of a swing in exposure: a camera's tone curve is not quite a power law
FAINT_SHARE = 0.5  # of that is enough beside a cell that clearly differs
DEVIATIONS = 3.5  # times a cell's usual deviation, so that leaves and water are ignored
MEAN_MEMORY_S = 4.0  # follows the sun and its shadows, yet a slow arrival outruns it
DEVIATION_MEMORY_S = 20.0  # from one gust to the next
MAX_RATE = 0.25  # no one picture of a time-lapse counts for more


class Background:
    def __init__(self, image: np.ndarray) -> None:
        self.mean = image.copy()  # with the things that are parked
        self.empty = image.copy()  # without them
        self._deviation = np.zeros(image.shape[:2], np.float32)
        self._shade = np.ones_like(sample(self._deviation))
        self._swing = 0.0  # the logarithm of the recent change in exposure
        self.age_s = 0.0
        self._set_threshold()

    @property
    def light(self) -> float:
        return sum(cv2.mean(self.empty)) / 3

    def relight(self, image: np.ndarray, clear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Follow the picture's exposure, as judged where the last one was `clear` of things.

        Returns the picture without its soft shadows, and the gain in each colour.
        """
        now, mean, threshold = map(sample, (image, self.mean, self.threshold))
        usable = sample(clear.view(np.uint8)).view(bool)
        gains, self._shade = measure_light(now, mean, self._shade, usable, threshold)
        lit = cv2.cvtColor(cv2.resize(1 / self._shade, clear.shape[::-1]), cv2.COLOR_GRAY2BGR)
        lit *= image
        for layer in (self.mean, self.empty):
            cv2.transform(layer, np.diag(gains), layer)
        if (white := image >= WHITE).any():  # neither is known to be the brighter
            np.copyto(lit, self.mean, where=white & (self.mean >= WHITE * gains.min()))
        self._swing += math.log(gains.mean())
        self._set_threshold()
        return lit, gains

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
        self.threshold = cv2.max(least, usual)  # of a difference that counts
        self.faint = cv2.max(FAINT_SHARE * least, usual)  # the same, beside one that does
        self.restless = usual > least
