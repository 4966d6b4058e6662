"""Sums over the recent past in logarithmic memory: an exponential histogram (Datar et al. 2002)."""

from collections.abc import Iterator

import numpy as np

MIN_BLOCKS_IN_WINDOW = 8  # A block expires whole, so this keeps 7/8 of the window in use.


class Blocks:
    """Each row sums some consecutive decisions. The oldest row is first, and the largest."""

    def __init__(self, width: int) -> None:
        self.sizes: list[int] = []
        self._rows = np.zeros((0, width))

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: len(self.sizes)]

    def append(self, size: int) -> np.ndarray:
        """A new row of zeros, to be filled by the caller."""
        if len(self.sizes) == len(self._rows):
            self._rows = np.pad(self._rows, ((0, MIN_BLOCKS_IN_WINDOW), (0, 0)))
        self.sizes.append(size)
        row = self._rows[len(self.sizes) - 1]
        row[:] = 0
        return row

    def crowded(self, window_length: int) -> Iterator[int]:
        """The older of each two neighbours that the caller must merge."""
        age = 0
        for index in reversed(range(len(self.sizes) - 1)):
            if self.sizes[index] + self.sizes[index + 1] <= _largest(age, window_length):
                yield index
            else:
                age += self.sizes[index + 1]

    def merge(self, index: int) -> None:
        """Add the next block to this one."""
        self._rows[index] += self._rows[index + 1]
        self.sizes[index] += self.sizes[index + 1]
        self.remove(index + 1)

    def remove(self, index: int) -> None:
        self.rows[index:-1] = self.rows[index + 1 :]
        del self.sizes[index]


def block_sizes(length: int) -> list[int]:
    """Sizes, oldest first, that share out the last `length` decisions."""
    sizes: list[int] = []
    while (age := sum(sizes)) < length:
        sizes.insert(0, min(_largest(age, length), length - age))
    return sizes


def _largest(age: int, window_length: int) -> int:
    """A block's limit, if `age` decisions came after it. It puts an edge near any past moment."""
    return max(min(age // 2 + 1, window_length // MIN_BLOCKS_IN_WINDOW), 1)
