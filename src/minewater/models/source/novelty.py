"""How far a water is from every water that the model has seen."""

import numpy as np
from numba import njit

from minewater.models.stored import Floats


def fingerprints(ions_mg_l: Floats) -> Floats:
    """Logs, as waters differ by ratios. The added 10 mg/L mutes noise near detection limits."""
    return np.log(ions_mg_l + 10)


@njit(cache=True, nogil=True)
def nearest_distance(prints: Floats, library: Floats) -> Floats:
    """Root mean square difference from the nearest library water, over the ions measured.

    The library is laid out one row an ion, one column a water.
    """
    distances = np.zeros(len(prints))
    squares = np.empty(library.shape[1])
    for row in range(len(prints)):
        squares[:] = 0
        measured = 0
        for ion in range(library.shape[0]):
            value = prints[row, ion]
            if not np.isnan(value):
                measured += 1
                for water in range(library.shape[1]):
                    squares[water] += (value - library[ion, water]) ** 2
        distances[row] = np.sqrt(squares.min() / max(measured, 1))
    return distances
