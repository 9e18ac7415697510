"""Signals that are nearly always 0. Rules see each value, but the record has only the 1s and the
0 that ends them, as a signal on every reading costs disk and InfluxDB time."""

from collections.abc import Sequence

import numpy as np

from minewater.core.batch import numbered
from minewater.processors.frame import Answers
from minewater.processors.tracks import Ints, Records

OFF, ENDED, ON = range(3)


def rare_signal(name: str, rows: Ints, steps: Records, notes: Sequence[str] = ()) -> Answers:
    """Each row has one of those steps. The notes, if any, are for the rows that are ON."""
    for_rules = (steps == ON)[:, None].astype(float)
    values = np.where(steps[:, None] == OFF, np.nan, for_rules)
    (distinct, numbers), note_of = numbered(["", *notes]), np.zeros(len(rows), np.int64)
    if notes:
        note_of[steps == ON] = numbers[1:]
    shown, doubts = np.zeros(len(rows), np.int64), np.zeros(values.shape, np.uint8)
    return Answers(name, rows, (name,), values, distinct, note_of, shown, for_rules, doubts)
