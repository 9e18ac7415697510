"""Arithmetic on values that may be bounds, such as "<0.5": each has a least and a most."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from math import inf
from typing import Any, NamedTuple

import numpy as np

from minewater.core.batch import ABOVE, BELOW, EXACT
from minewater.core.series.registry import quantity_of

Numbers = Any  # an array, or one number


class Amount(NamedTuple):
    stated: Numbers  # with each bound taken at its limit
    least: Numbers
    most: Numbers

    @classmethod
    def packed(cls, stated: Numbers, least: Numbers, most: Numbers) -> "Amount":
        """Quicker to work with, if none is a bound."""
        return exactly(stated) if np.array_equal(least, most) else cls(stated, least, most)

    @property
    def is_exact(self) -> bool:
        return self.least is self.most

    def as_bounds(self) -> tuple[Numbers, Numbers]:
        """Values and their kinds of bound. A value is NaN where nothing can be said."""
        stated, least, most = np.broadcast_arrays(*self)
        above = np.isfinite(least) & ((stated == least) | ~np.isfinite(most))
        bounds = np.where(least == most, EXACT, np.where(above, ABOVE, BELOW)).astype(np.uint8)
        values = np.where(above, least, most) + 0.0  # never minus zero
        return np.where(np.isfinite(values), values, np.nan), bounds


def exactly(numbers: Numbers) -> Amount:
    return Amount(numbers, numbers, numbers)


def amount_of(series: str, values: Numbers, bounds: Numbers = EXACT) -> Amount:
    """A series' values with their kinds of bound. No concentration is under zero."""
    values = np.asarray(values, float)
    if not np.any(bounds):
        return exactly(values)
    floor = 0.0 if quantity_of(series).possible[0] == 0 else -inf
    least, most = np.where(bounds == BELOW, floor, values), np.where(bounds == ABOVE, inf, values)
    return Amount(values, least, most)


def through(
    function: Callable[..., Numbers], amounts: Sequence[Amount], turns: Sequence[float] | None
) -> Amount:
    """Apply a function that only rises or only falls between its turns. None: it has too many."""
    stated = function(*(amount.stated for amount in amounts))
    if all(amount.is_exact for amount in amounts):
        return exactly(stated)
    if turns is None:
        exact = reduce(np.logical_and, (amount.least == amount.most for amount in amounts))
        return Amount(stated, np.where(exact, stated, -inf), np.where(exact, stated, inf))
    # The least and the most lie at an end of each argument's range, or at a turn within it.
    ends = [
        [own.stated] if own.is_exact else [np.clip(x, *own[1:]) for x in (-inf, *turns, inf)]
        for own in amounts
    ]
    results = [function(*corner) for corner in product(*ends)]
    return Amount(stated, reduce(np.fmin, results), reduce(np.fmax, results))


def look_up(xs: Sequence[float], ys: Sequence[float], amount: Amount) -> Amount:
    """Between its rows a table is a straight line. Beyond them it gives only a bound.

    A table that starts from nothing, as a weir's rating does, gives nothing below its start.
    """
    found = through(lambda x: np.interp(x, xs, ys), [amount], xs)
    for beyond, step in (
        (amount.most > xs[-1], ys[-1] - ys[-2]),
        (amount.least < xs[0], (ys[0] - ys[1]) * bool(ys[0])),
    ):
        if step and np.any(beyond):
            least = np.where(beyond & (step < 0), -inf, found.least)
            found = Amount(found.stated, least, np.where(beyond & (step > 0), inf, found.most))
    return found
