"""Overlays for a `Film`: each takes the film, and gives a function from picture to picture."""

import cv2
import numpy as np

from tests.support.scenes import texture


def _lit(picture, air, blur_px=3):
    """`air` is how much of each pixel is covered by something white."""
    cover = cv2.cvtColor(cv2.GaussianBlur(air, (blur_px, blur_px), 0), cv2.COLOR_GRAY2BGR)
    return picture + cover * (255 - picture)


def rain(film):
    def overlay(picture):
        air = np.zeros(picture.shape[:2], np.float32)
        for x, y, length, width in film.rng.integers(
            [0, 0, 15, 1], [*air.shape[::-1], 70, 4], (40, 4)
        ):
            cv2.line(air, (x, y), (x - length // 4, y + length), 0.7, width)
        return _lit(picture, air)

    return overlay


def snow(film):
    flakes = film.rng.random((100, 3))

    def overlay(picture):
        air = np.zeros(picture.shape[:2], np.float32)
        for x, y, near in flakes:
            fall = (y + film.time_s * (0.1 + 0.4 * near)) % 1
            centre = int((x + 0.2 * fall) % 1 * film.width), int(fall * film.height)
            cv2.circle(air, centre, 1 + int(5 * near**5), 0.85, -1)
        return _lit(picture, air)

    return overlay


def insects(film):
    """Moths close to an infrared lamp: large, out of focus and erratic."""
    places, speeds = film.rng.random((3, 2)), np.zeros((3, 2))

    def overlay(picture):
        air, starts = np.zeros(picture.shape[:2], np.float32), places.copy()
        speeds[:] = 0.7 * speeds + film.rng.normal(0, 0.04, speeds.shape)
        places[:] += speeds
        for start, end, width in zip(starts, places, (6, 12, 24), strict=True):
            ends = (np.array([start, end]) * air.shape[::-1]).astype(int)
            cv2.line(air, *ends.tolist(), 0.8, width)
        places[:] %= 1
        grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        return _lit(0.5 * picture + 0.1 * grey, air, 15)

    return overlay


def clouds(film):
    sky = cv2.resize(
        film.rng.normal(0, 1, (3, 40)),
        (10 * film.width, film.height),
        interpolation=cv2.INTER_CUBIC,
    )
    shade = (0.78 + 0.22 * np.tanh(2 * sky)).astype(np.float32)[..., None].repeat(3, axis=2)

    def overlay(picture):
        left = int(0.3 * film.time_s * film.width)
        return picture * shade[:, left : left + film.width]

    return overlay


def water(film):
    """The top third is a rippling reflection."""
    rows = film.height // 3
    film.world[:rows] = texture(
        film.rng, rows, film.width, level=np.array([140, 110, 80]), spread=50
    )
    down, across = np.indices((rows, film.width), np.float32)

    def overlay(picture):
        wave = np.sin(down / 3 + across / 25 + 7 * film.time_s) * np.sin(across / 40 - film.time_s)
        where = (across + 5 * wave).astype("f4"), (down + 3 * wave).astype("f4")
        picture[:rows] = cv2.remap(
            picture[:rows], *where, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        return picture

    return overlay


def shake(film):
    def overlay(picture):
        size = film.width, film.height
        jolt = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), film.rng.normal(0, 0.5), 1)
        jolt[:, 2] += film.rng.normal(0, 5, 2)
        return cv2.warpAffine(picture, jolt, size, borderMode=cv2.BORDER_REFLECT)

    return overlay


WEATHER = {each.__name__: each for each in (rain, snow, insects, clouds, water, shake)}
