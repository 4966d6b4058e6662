"""Which unphotographed classes do the photographed ones pass for?

A general model may call most of a site's laptops notebooks. With no photos of notebooks no bias
can mend that, but H records it. So a laptop is taken to look like a notebook that often, and the
notebooks that are seen count for laptops unless there are more than laptops can explain.
"""

import numpy as np
from scipy import sparse

from edge.priors.calibration import Calibration


def unphotographed_confusions(calibration: Calibration | None) -> sparse.csr_array | None:
    """The matrix that takes the model's likelihoods to the site's, or None if they are the same."""
    if calibration is None:
        return None
    cells = calibration.confusion.tocoo()
    strays = (calibration.photos_per_class[cells.row] == 0) & (cells.row != cells.col)
    if not strays.any():
        return None
    # Every other photo of a class looks like that class.
    looks_like = np.where(strays, cells.row, cells.col)
    return sparse.csr_array((cells.data, (cells.col, looks_like)), shape=cells.shape)
