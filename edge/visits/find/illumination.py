"""How the light differs from the background's: exposure, flicker, dusk and cloud shadows."""

import cv2
import numpy as np

from edge.visits.find.thumbnail import WHITE, distance, grey, in_each_colour, median, share

STRIDE = 3  # Light varies smoothly, so it is measured on every third cell each way.
MIN_CLEAR_SHARE = 0.1  # Fewer cells than this may all lie on one thing or in one shadow.
AGREEMENT = 0.7  # A change of exposure moves this share of the cells alike, and a visitor fewer.
BLOCK_SAMPLES = 3  # A cloud's shadow varies over more samples than this.
ERASED = 0.25  # Even overexposure leaves a scene more than this share of its contrast.
PLAIN = 0.02  # Noise alone gives a plain surface this much contrast.
DARK_LEVELS = 40.0  # A picture that turns this dark at once has had its lights switched off.
SAME_SCENE = 0.9  # A scene keeps this correlation in another light, and not under a cover.
PRIOR_LEVELS = 8.0  # This pulls a block with few usable cells towards no shade.

NO_GAIN = np.ones(3, np.float32)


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
    brightness = grey(now)
    usual_brightness = grey(mean)
    may_be_dark = clear.all() and brightness.max() < DARK_LEVELS
    if not may_be_dark and _contrast(brightness) < ERASED * (_contrast(usual_brightness) - PLAIN):
        return NO_GAIN, shade  # Light keeps a scene's contrast, and a cover does not.
    usable = clear & (brightness < WHITE)
    if covered := share(usable) < MIN_CLEAR_SHARE:
        if (
            cv2.matchTemplate(brightness, usual_brightness, cv2.TM_CCOEFF_NORMED).item()
            < SAME_SCENE
        ):
            return NO_GAIN, shade
        usable = np.ones_like(usable)
    before = mean * in_each_colour(shade)
    gain = median((brightness / grey(before))[usable])
    agreeing = usable & (distance(now, before * gain) < threshold * min(max(gain, 1), 2))
    if share(agreeing[usable]) < AGREEMENT:
        agreeing = usable & (distance(now, before) < threshold)
    if share(agreeing) < MIN_CLEAR_SHARE:
        return NO_GAIN, shade
    # A ratio of means, since a median's bias would add up over the months.
    lit, unlit = (cv2.mean(image, agreeing.view(np.uint8))[:3] for image in (now, before))
    gains = np.divide(lit, unlit, dtype=np.float32)
    if covered:  # What looks like shade may be the thing that covers the view.
        return gains, shade
    # A shadow may lift faster than it was followed, and its cells must then count again.
    agreeing |= usable & (cv2.absdiff(brightness, usual_brightness * gains[1]) < threshold / 2)
    seen, usual = _spread(brightness * agreeing), _spread(usual_brightness * agreeing)
    return gains, (seen / (gains.sum() / 3) + PRIOR_LEVELS) / (usual + PRIOR_LEVELS)


def _contrast(brightness: np.ndarray) -> float:
    mean, deviation = cv2.meanStdDev(brightness)
    return deviation.item() / mean.item()


def _spread(levels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(levels, (0, 0), BLOCK_SAMPLES)
