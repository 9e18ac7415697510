"""Signs that a lab result is wrong. They flag a sample; they never hide it."""

from functools import cache

import numpy as np

from minewater.core.series.registry import QUANTITIES
from minewater.core.words import say
from minewater.models.source.chemistry import MAJOR_IONS, columns
from minewater.models.stored import Floats

BALANCE_LIMIT_PERCENT = 5.0
SCREENED = (*MAJOR_IONS, "pH", "TDS", "EC")
_LOW, _HIGH = np.array([QUANTITIES[name].plausible for name in SCREENED]).T


def flags(table: Floats) -> list[tuple[str, ...]]:
    """What is suspect about each row of a factor table."""
    found: list[tuple[str, ...]] = [()] * len(table)
    values, names = table[:, columns(SCREENED)], SCREENED
    for row, column in np.argwhere((values < _LOW) | (values > _HIGH)).tolist():
        found[row] += (
            say("result-implausible", name=names[column], value=f"{values[row, column]:g}"),
        )
    (balance,) = table[:, columns(["charge_balance"])].T
    rows = np.flatnonzero(np.abs(balance) > BALANCE_LIMIT_PERCENT)
    for row, percent in zip(rows.tolist(), balance[rows].round(1).tolist(), strict=True):
        found[row] += _imbalance(percent)
    return found


@cache
def _imbalance(percent: float) -> tuple[str]:
    return (say("charge-balance", share=f"{percent:+.1f}%"),)
