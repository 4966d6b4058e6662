"""Draws coloured parts on a belt, badly lit and out of focus, so that they can be mistaken."""

from itertools import product

import cv2
import numpy as np

SIDE_PX = 32
COLOURS_BGR = {"red": (50, 60, 200), "orange": (40, 120, 215), "yellow": (50, 180, 210)}
BLUE_BGR = (200, 110, 50)
CORNERS = {"triangle": 3, "square": 4, "pentagon": 5, "disc": 24}
CLASSES = tuple(product(COLOURS_BGR, CORNERS))
LABELS = tuple(f"{colour} {shape}" for colour, shape in CLASSES)
NEW_LABEL, NEW_PART = "blue square", len(CLASSES)  # which the model has no class for


def draw(index: int, rng: np.random.Generator) -> np.ndarray:
    """A BGR picture of one part of class `index`."""
    colour, shape = (*CLASSES, ("blue", "square"))[index]
    corners = CORNERS[shape]
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners + rng.normal(0, 0.2)
    centre, radius = SIDE_PX / 2 + rng.normal(0, 1, 2), rng.uniform(9, 13)
    outline = centre + radius * np.column_stack([np.sin(angles), np.cos(angles)])
    paint = COLOURS_BGR.get(colour, BLUE_BGR) + rng.normal(0, 18, 3)

    picture = np.full((SIDE_PX, SIDE_PX, 3), rng.uniform(50, 90), np.float32)
    cv2.fillPoly(picture, [outline.round().astype(np.int32)], paint.tolist())
    blurred = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 2))
    filmed = blurred * rng.uniform(0.7, 1.15) + rng.normal(0, 12, picture.shape)
    return filmed.clip(0, 255).astype(np.uint8)
