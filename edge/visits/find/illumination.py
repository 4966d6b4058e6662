"""How the light differs from the background's: exposure, flicker, dusk and cloud shadows."""

import cv2
import numpy as np

from edge.visits.find.thumbnail import WHITE, distance, grey, median, share

STRIDE = 3  # light is measured on every third cell each way
MIN_CLEAR_SHARE = 0.1  # of the cells, from which to judge
AGREEMENT = 0.7  # a change of exposure moves nearly all of them alike, and a visitor does not
BLOCK_SAMPLES = 3  # a cloud's shadow varies over more samples than this
PRIOR_LEVELS = 8.0  # pulls a block with few usable cells towards no shade


def sample(image: np.ndarray) -> np.ndarray:
    rows, columns = image.shape[:2]
    return cv2.resize(image, (columns // STRIDE, rows // STRIDE), interpolation=cv2.INTER_NEAREST)


def measure_light(
    now: np.ndarray, mean: np.ndarray, shade: np.ndarray, clear: np.ndarray, threshold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gain of the whole picture in each colour, and the shade: a smooth gain for each sample.

    All are samples. Only those count that were `clear` of things in the last picture, and that its
    `shade` still explains. So a shadow is followed as it drifts in, and a thing is not.
    """
    usable = clear & (grey(now) < WHITE)
    if covered := share(usable) < MIN_CLEAR_SHARE:
        usable = np.ones_like(usable)
    before = mean * shade[..., None]
    gain = median((grey(now) / grey(before))[usable])
    agreeing = usable & (distance(now, before * gain) < threshold * np.clip(gain, 1, 2))
    if share(agreeing[usable]) < AGREEMENT:
        agreeing = usable & (distance(now, before) < threshold)
    if share(agreeing) < MIN_CLEAR_SHARE:
        return np.ones(3, np.float32), shade
    # A ratio of means, since a median's bias would add up over the months.
    lit, unlit = (cv2.mean(image, agreeing.view(np.uint8))[:3] for image in (now, before))
    gains = np.divide(lit, unlit, dtype=np.float32)
    if covered:  # what looks like shade may be the thing that covers the view
        return gains, shade
    seen, usual = (_spread(grey(image) * agreeing) for image in (now, mean))
    return gains, (seen / gains.mean() + PRIOR_LEVELS) / (usual + PRIOR_LEVELS)


def _spread(levels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(levels, (0, 0), BLOCK_SAMPLES)
