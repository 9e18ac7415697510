"""What fraction of a water each source makes up, and how far that can be known."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models.source.chemistry import MAJOR_IONS, SHARES, columns
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees

FACTORS = (*MAJOR_IONS, *SHARES[:-1], "hardness")
WIDEST_USEFUL_INTERVAL = 0.5


class MixtureSpec(Struct):
    """Measured on simulated mixtures of waters that the fit had not seen."""

    margin: float  # added to each side of an interval, so that 90% hold the truth
    explained: dict[str, float]  # how much of each source's varying share is recovered: R²


class Shares(NamedTuple):
    """One row a sample, one column a source."""

    mean: Floats
    low: Floats
    high: Floats

    def identifiable(self) -> NDArray[np.bool_]:
        return np.asarray((self.high - self.low).max(axis=1) <= WIDEST_USEFUL_INTERVAL)


class Mixture:
    """Trees whose leaves hold the mean, 5th and 95th percentile of shares in simulated mixtures."""

    def __init__(self, arrays: Arrays) -> None:
        self._trees = Trees(arrays, len(FACTORS))

    def shares(self, table: Floats, margin: float) -> Shares:
        mean, low, high = np.hsplit(self._trees.probabilities(table[:, columns(FACTORS)]), 3)
        low, high = np.minimum(low - margin, mean), np.maximum(high + margin, mean)
        return Shares(mean.round(6), low.clip(0).round(6), high.clip(None, 1).round(6))
