"""When a batch's rows became known, which for a forecast is not the time that it is about."""

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import Batch, Item


def issued_at(batch: Batch[Item]) -> NDArray[np.float64]:
    """NaN for a row that does not say."""
    return np.array([extra.issued or np.nan for extra in batch.extras]).take(batch.rows["extra"])


def known_at(batch: Batch[Item]) -> NDArray[np.float64]:
    return np.where(np.isnan(issued := issued_at(batch)), batch.rows["time"], issued)
