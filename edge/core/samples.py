"""Generated pictures, on which an exported graph and a new engine are checked."""

import numpy as np

PATCHES_A_SIDE = (1, 2, 4, 8, 16, 32)  # from one flat colour to fine texture


def sample_pictures(height: int, width: int) -> list[np.ndarray]:
    """Patchworks of colours, which are the same every time."""
    random = np.random.default_rng(0)
    pictures = []
    for count in PATCHES_A_SIDE:
        rows, columns = np.arange(height) * count // height, np.arange(width) * count // width
        pictures.append(random.integers(0, 256, (count, count, 3), np.uint8)[rows][:, columns])
    return pictures
