"""Which unphotographed classes do the photographed ones pass for?

A general model may call most of a site's laptops notebooks. With no photos of notebooks no bias
can mend that, but H records it. So a laptop is taken to look like a notebook that often, and the
notebooks that are seen count for laptops unless there are more than laptops can explain.
"""

import numpy as np
from scipy import sparse

from edge.priors.calibration import Calibration

LEAST_CREDIT = 0.4  # The solver's answer lags, so a lookalike that really comes can still win.


class Lookalikes:
    """The classes that have no photos, and for which other classes' photos were taken."""

    def __init__(self, calibration: Calibration | None) -> None:
        self._classes, self._matrix = np.zeros(0, int), None
        if calibration is None:
            return
        cells = calibration.confusion.tocoo()
        strays = (calibration.photos_per_class[cells.row] == 0) & (cells.row != cells.col)
        if strays.any():
            self._classes = np.unique(cells.row[strays])
            # Every other photo of a class looks like that class.
            looks_like = np.where(strays, cells.row, cells.col)
            self._matrix = sparse.csr_array((cells.data, (cells.col, looks_like)), cells.shape)

    def at_site(self, likelihoods: np.ndarray) -> np.ndarray:
        """The model's likelihoods, a row for each picture, as they are for the site's classes."""
        if self._matrix is None:
            return likelihoods
        return np.ascontiguousarray((self._matrix @ likelihoods.T).T)

    def discount(self, boosts: np.ndarray, solved: np.ndarray, decided: np.ndarray) -> None:
        """Scale each one's boost to the part of its decisions that the solver credits to it."""
        classes = self._classes[decided[self._classes] > 0]
        boosts[classes] *= np.clip(solved[classes] / decided[classes], LEAST_CREDIT, 1)
