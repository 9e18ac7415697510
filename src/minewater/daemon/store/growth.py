"""Foresees a full disk, from how its free space has fallen."""

import sqlite3
from itertools import pairwise
from statistics import median_low

from minewater.core.times import HOUR_S

KEEP_HOURS = 15 * 24
# Each way of looking: its step in hours, the fewest and most steps, and the days of warning.
# The second is for a disk that would fill before the first has days enough to judge by.
OUTLOOKS = (24, 4, 14, 42), (1, 12, 24, 5)
CLEAR_RATIO = 1.25


def days_left(db: sqlite3.Connection, now: float, free_bytes: int, warned: bool) -> float | None:
    """Note the free space. Return the days until there is none, if they are few.

    The rate is that of the middle step, so one load of history, however large, does not count.
    """
    hour = int(now // HOUR_S)
    with db:
        db.execute("DELETE FROM growth WHERE hour NOT BETWEEN ?1 - ?2 AND ?1", (hour, KEEP_HOURS))
        db.execute("INSERT OR IGNORE INTO growth VALUES (?, ?)", (hour, free_bytes))
    noted = db.execute("SELECT hour, free_bytes FROM growth ORDER BY hour").fetchall()
    for step, fewest, most, warn_days in OUTLOOKS:
        ends = list({(hour - at) // step: (at, free) for at, free in noted}.values())[-most - 1 :]
        a_day = [24 * (old - new) / (end - start) for (start, old), (end, new) in pairwise(ends)]
        rate = median_low(a_day) if len(a_day) >= fewest else 0
        if free_bytes < rate * warn_days * (CLEAR_RATIO if warned else 1):
            return float(free_bytes / rate)
    return None
