"""A tracker's saved state, carried over to a list of classes that has grown or shrunk."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.priors.checks import Arrays

BY_CLASS = ("solution", "block_counts", "last_scores")  # their last axis runs over the classes


def reindexed(arrays: Mapping[str, np.ndarray], sources: Sequence[int]) -> Arrays:
    """`sources` gives each class's index in `arrays`, or −1 for a class that is new."""
    old = np.array(sources)
    new = np.full(int(arrays["num_classes"]), -1)
    new[old[old >= 0]] = np.flatnonzero(old >= 0)
    moved = {**arrays, "num_classes": np.array(len(old))}
    for key in moved.keys() & BY_CLASS:
        moved[key] = np.where(old >= 0, moved[key][..., old], 0)
    kept = new[moved["window_classes"]] >= 0
    moved["window_classes"] = new[moved["window_classes"][kept]]
    moved["window_times_s"] = moved["window_times_s"][kept]
    if "scores_index" in moved:
        indices = new[moved["scores_index"][kept]]
        moved["scores_probability"] = moved["scores_probability"][kept] * (indices >= 0)
        moved["scores_index"] = np.maximum(indices, 0)
    if "bias_classes" in moved:
        classes = new[moved["bias_classes"]]
        moved["bias_classes"] = classes[classes >= 0]
        moved["bias_rows"] = moved["bias_rows"][:, classes >= 0]
    return moved
