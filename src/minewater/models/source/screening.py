"""Signs that a lab result is wrong. They flag a sample; they never hide it."""

import numpy as np

from minewater.core.series.registry import QUANTITIES
from minewater.models.source.chemistry import MAJOR_IONS, columns
from minewater.models.stored import Floats

BALANCE_LIMIT_PERCENT = 5.0
SCREENED = (*MAJOR_IONS, "pH", "TDS", "EC")
_LOW, _HIGH = np.array([QUANTITIES[name].plausible for name in SCREENED]).T


def flags(table: Floats) -> list[list[str]]:
    """What is suspect about each row of a factor table."""
    found: list[list[str]] = [[] for _ in table]
    values, names = table[:, columns(SCREENED)], SCREENED
    for row, column in np.argwhere((values < _LOW) | (values > _HIGH)).tolist():
        found[row].append(f"{names[column]} of {values[row, column]:g} is implausible")
    (balance,) = table[:, columns(["charge_balance"])].T
    for row in np.flatnonzero(np.abs(balance) > BALANCE_LIMIT_PERCENT).tolist():
        found[row].append(f"the charge balance is off by {balance[row]:+.1f}%")
    return found
