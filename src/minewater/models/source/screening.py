"""Signs that a lab result is wrong. They flag a sample; they never hide it."""

import numpy as np

from minewater.models.source.chemistry import MAJOR_IONS, columns
from minewater.models.stored import Floats

BALANCE_LIMIT_PERCENT = 5.0
# Possible, but beyond nearly all mine water: more often a slipped digit or the wrong unit.
PLAUSIBLE = {
    **dict.fromkeys(MAJOR_IONS, (0.0, 50_000.0)),
    "HCO3": (0.0, 10_000.0),
    "pH": (2.0, 12.5),
    "TDS": (10.0, 100_000.0),
    "EC": (15.0, 150_000.0),
}
_LOW, _HIGH = np.array(list(PLAUSIBLE.values())).T


def flags(table: Floats) -> list[list[str]]:
    """What is suspect about each row of a factor table."""
    found: list[list[str]] = [[] for _ in table]
    values, names = table[:, columns(PLAUSIBLE)], list(PLAUSIBLE)
    for row, column in np.argwhere((values < _LOW) | (values > _HIGH)).tolist():
        found[row].append(f"{names[column]} of {values[row, column]:g} is implausible")
    (balance,) = table[:, columns(["charge_balance"])].T
    for row in np.flatnonzero(np.abs(balance) > BALANCE_LIMIT_PERCENT).tolist():
        found[row].append(f"the charge balance is off by {balance[row]:+.1f}%")
    return found
