"""Photos of one occasion, which cross-validation must keep on one side so as not to flatter."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

SAME_OCCASION_S = 12 * 3600  # Within this, one subject returns in the same light.
SAME_BURST_S = 10
# Two photos are near-duplicates below this share of the usual distance within a class.
NEAR_DUPLICATE = 0.5
BLOCK_PHOTOS = 500  # This many at a time are compared with their whole class, to bound the memory.


def find_groups(embeddings: np.ndarray, classes: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """A number for each photo, which its near-duplicates share. An unknown time is NaN.

    A class whose photos are all of one occasion is split by burst instead, or it could not be
    tested at all.
    """
    by_class = [np.flatnonzero(classes == k) for k in np.unique(classes)]
    spreads = [2 * embeddings[rows].var(axis=0, ddof=1).sum() for rows in by_class if len(rows) > 1]
    least_cosine = 1 - NEAR_DUPLICATE**2 * np.median(spreads or [0]) / 2
    groups = np.zeros(len(classes), int)
    for rows in by_class:
        for gap_s in (SAME_OCCASION_S, SAME_BURST_S):
            firsts = _first_linked(embeddings[rows], least_cosine, times_s[rows], gap_s)
            if firsts.any():
                break
        groups[rows] = rows[firsts]
    return groups


def _first_linked(
    embeddings: np.ndarray, least_cosine: float, times_s: np.ndarray, gap_s: float
) -> np.ndarray:
    """For each photo, the first one that a chain of likeness or nearness in time links it to."""
    count = len(embeddings)
    firsts = every = np.arange(count)
    for start in range(0, count, BLOCK_PHOTOS):
        block = slice(start, start + BLOCK_PHOTOS)
        is_alike = embeddings[block] @ embeddings.T >= least_cosine
        rows, columns = np.nonzero(is_alike | (np.abs(times_s - times_s[block, None]) <= gap_s))
        links = np.r_[every, start + rows], np.r_[firsts, columns]
        graph = sparse.csr_array((np.ones(len(links[0]), bool), links), shape=(count, count))
        found = connected_components(graph, directed=False)[1]
        firsts = np.unique(found, return_index=True)[1][found]
    return firsts
