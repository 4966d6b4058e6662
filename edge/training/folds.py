"""Cross-validation that does not flatter: photos of one occasion stay on one side."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

FOLDS = 5
SAME_OCCASION_S = 12 * 3600  # one subject returns, in the same light, before the same camera
SAME_BURST_S = 10
# Two photos are near-duplicates below this share of the usual distance within a class.
NEAR_DUPLICATE = 0.5
MAX_COMPARED = 1_000  # a class's photos are compared in runs of this many


def find_groups(embeddings: np.ndarray, classes: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """A number for each photo, which its near-duplicates share. An unknown time is NaN.

    A class whose photos are all of one occasion is split by burst instead, or it could not be
    tested at all.
    """
    runs = [
        members[start : start + MAX_COMPARED]
        for members in (np.flatnonzero(classes == k) for k in np.unique(classes))
        for start in range(0, len(members), MAX_COMPARED)
    ]
    spreads = [2 * embeddings[run].var(axis=0, ddof=1).sum() for run in runs if len(run) > 1]
    near = NEAR_DUPLICATE**2 * np.median(spreads or [0])
    groups = np.zeros(len(classes), int)
    for run in runs:
        alike = 2 - 2 * embeddings[run] @ embeddings[run].T <= near
        apart_s = np.abs(times_s[run] - times_s[run, None])
        for gap_s in (SAME_OCCASION_S, SAME_BURST_S):
            count, found = connected_components(sparse.csr_array(alike | (apart_s <= gap_s)))
            if count > 1:
                break
        groups[run] = run[np.unique(found, return_index=True)[1]][found]
    return groups


def assign_folds(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each class's groups in runs, since neighbours in name order are often near copies too."""
    folds = np.empty_like(classes)
    for turn, label in enumerate(np.unique(classes)):
        members = np.flatnonzero(classes == label)
        places = np.unique(groups[members], return_inverse=True)[1]
        # Each class starts a fold later, so that classes of one photo are not all held out at once.
        folds[members] = (places * FOLDS // (places.max() + 1) + turn) % FOLDS
    return folds
