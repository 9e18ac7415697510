"""What fraction of a water each source makes up, and how far that can be known."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models.source.blend import SURE, has_leader
from minewater.models.source.chemistry import MAJOR_IONS, SHARES, columns
from minewater.models.source.library import INTRUDER_SHARES
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees

FACTORS = (*MAJOR_IONS, *SHARES[:-1], "hardness")
WIDEST_USEFUL_INTERVAL = 0.5
TAIL = 0.025  # a 95% interval by the library holds about 90% of waters that are not in it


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


def new_water_share(likelihood: Floats) -> Floats:
    """The median and 90% interval, from each row's likelihood of each of INTRUDER_SHARES."""
    weights = likelihood * INTRUDER_SHARES  # any share is as likely, and the steps grow
    weights /= weights.sum(axis=1, keepdims=True)
    logs, reached = np.log(INTRUDER_SHARES), weights.cumsum(axis=1)
    levels = np.array([0.5, TAIL, 1 - TAIL])
    step = (reached[:, None] < levels[:, None]).sum(axis=2)
    # Each share stands for those that are within half a step of it.
    over = (np.take_along_axis(reached, step, 1) - levels) / np.take_along_axis(weights, step, 1)
    shares = np.exp(logs[step] + (0.5 - over) * (logs[1] - logs[0])).clip(None, 1)
    shares[step[:, 1] == 0, 1] = 0.0  # it may be less than was tried
    shares[shares[:, 2] - shares[:, 1] > WIDEST_USEFUL_INTERVAL] = np.nan
    return np.asarray(shares.round(6))


def shares_in_intrusion(new: Floats, intruder: Floats, usual: Floats, in_usual: Shares) -> Shares:
    """share = (1 - new) * share of the usual water + new * (whether it is the intruder).

    `intruder` and `usual` are the two waters' probabilities. The usual water counts as wholly of
    its own source, but for any other that it surely holds. NaN is what cannot be known.
    """
    sources = np.arange(usual.shape[1])
    is_usual = (sources == usual.argmax(axis=1)[:, None]) & (usual >= SURE)
    named = (has_leader(intruder) & (intruder.max(axis=1) >= 0.5))[:, None]
    is_new = named & (sources == intruder.argmax(axis=1)[:, None])
    held = (in_usual.low > 0) & ~is_usual
    mean, low, high = (np.where(held, part, 0.0) for part in in_usual)
    mean, low, high = (
        np.where(is_usual, (1 - rest.sum(axis=1, keepdims=True)).clip(0), own)
        for own, rest in ((mean, mean), (low, high), (high, low))
    )
    middle, ends = new[:, :1], new.T[1:, :, None]
    mean = (1 - middle) * mean + middle * is_new
    low = ((1 - ends) * low + ends * (intruder >= 1 - TAIL)).min(axis=0)
    high = ((1 - ends) * high + ends * (intruder > TAIL)).max(axis=0)
    known = named & is_usual.any(axis=1, keepdims=True) | is_new & (usual < 0.25) & ~held
    known &= high - low <= WIDEST_USEFUL_INTERVAL
    return Shares(*np.where(known, [mean, low, high], np.nan).round(6))
