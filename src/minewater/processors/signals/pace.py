"""How far apart each quantity's values are measured: the one estimate that all detectors use.

History that is loaded behind the live readings is a second lane, with a pace of its own.
`alarms/cadence.py` asks something else: how long a feed may be quiet, by the wall clock.
"""

from math import inf

import numpy as np
from numba import njit

from minewater.core.batch import HISTORY, UNDATED
from minewater.core.times import HOUR_S
from minewater.models.stored import Floats
from minewater.processors.frame import UNMEASURED, Frame, Stage, Table
from minewater.processors.tracks import Ints, Records, blank

LIVE, PAST = range(2)
LAB_GAP_S = 6 * HOUR_S  # values that usually come this far apart are each trusted alone
OUTAGE = 4  # a gap counts as no more than so many usual ones
MEMORY = 8  # values

PACE = blank([("time", "f8", 2), ("gap_s", "f8", 2), ("values", "i4", 2)])


class Pace(Stage):
    def run(self, frame: Frame) -> None:
        table = frame.table("pace", PACE, frame.slot_counts)
        cells = frame.starts, frame.slots, frame.late
        frame.gaps_s = _usual_gaps_s(frame.rows, frame.times, *cells, table)


@njit(cache=True, nogil=True, error_model="numpy")
def _usual_gaps_s(
    rows: Records, times: Floats, starts: Ints, slots: Ints, late: Records, table: Table
) -> Floats:
    gaps_s = np.zeros(len(slots))
    for n, row in enumerate(rows):
        for cell in range(starts[n], starts[n + 1]):
            if slots[cell] < 0:
                continue
            t = table.records[table.firsts[row.station] + slots[cell]]
            lane = PAST if late[cell] and row.marks & HISTORY else LIVE
            count, usual_s, gap_s = t.values[lane], t.gap_s[lane], times[n] - t.time[lane]
            if not row.marks & (UNMEASURED | UNDATED) and (gap_s > 0 or not count):
                if count:
                    t.gap_s[lane] += (min(gap_s, OUTAGE * usual_s or inf) - usual_s) / count
                t.time[lane], t.values[lane] = times[n], min(count + 1, MEMORY)
            gaps_s[cell] = t.gap_s[lane]
    return gaps_s
