"""A tracker's saved state, carried over to a list of classes that has grown or shrunk."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.priors.checks import Arrays


def reindexed(arrays: Mapping[str, np.ndarray], sources: Sequence[int]) -> Arrays:
    """`sources` gives each class's index in `arrays`, or −1 for a class that is new."""
    return {**arrays, "sources": np.array(sources)}
