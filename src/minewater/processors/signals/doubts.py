"""Says which of a batch's values are in doubt. `alarms/evidence.py` says what follows from that."""

from collections.abc import Collection
from itertools import compress
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import HISTORY, UNDATED, Panel
from minewater.core.readings import CLOCK_SKEW_S
from minewater.core.times import HOUR_S
from minewater.processors.alarms.evidence import DOUBTS, SAME_DELIVERY_S
from minewater.processors.frame import EARLY, UNMEASURED, Frame, Stage
from minewater.processors.signals.quality import has_failed
from minewater.processors.state import Lag

PACED_DELIVERIES = 2
SECOND_ROUTE = -1  # in place of that count, once timely values have come between the late ones
SLOWEST_PACE_S = 6 * HOUR_S  # a lab's results may well keep arriving days late


class Doubts(Stage):
    def run(self, frame: Frame) -> None:
        batch, doubts = frame.batch, frame.doubts
        doubts[frame.marked(UNDATED)[frame.row_of]] = DOUBTS.index("undated")
        doubts[has_failed(batch.flags, batch.bounds)] = DOUBTS.index("failed")
        doubts[frame.marked(EARLY)[frame.row_of]] = DOUBTS.index("fast-clock")
        late = frame.late
        if own := frame.inherited:  # a result that is late says nothing of any clock
            np.maximum(doubts, own.doubts, out=doubts)
            np.maximum(batch.flags, own.flags, out=batch.flags)
            late = late & ~own.is_result

        live = ~frame.marked(UNMEASURED | UNDATED | HISTORY)
        lagging = np.fromiter(map(bool, map(attrgetter("lags"), frame.before)), bool)
        lagging[frame.stations[frame.row_of[late & live[frame.row_of]]]] = True
        for row in np.flatnonzero(live & lagging[frame.stations]).tolist():
            station, panel, _, _, time, received = frame.rows[row].tolist()
            names, start = batch.panels[panel], frame.starts[row]
            behind = set(compress(names, late[start : start + len(names)].tolist()))
            lags = frame.states[batch.stations[station]].lags
            for name in _slow_clocks(lags, names, behind, time, received):
                doubts[start + names.index(name)] = DOUBTS.index("slow-clock")


def _slow_clocks(
    lags: dict[str, Lag], names: Panel, late: Collection[str], time: float, received: float
) -> list[str]:
    """The quantities whose clock has been set back.

    A backlog comes quicker than it was measured, or between newer values. Late values that come
    at the pace of their stamps, with nothing newer among them, are being measured now.
    """
    slow = []
    for name in names:
        if name not in late or received - time <= CLOCK_SKEW_S:
            if (lag := lags.pop(name, None)) and lag.paced and received - lag.received <= HOUR_S:
                lags[name] = replace(lag, paced=SECOND_ROUTE)
            continue
        lag = lags.get(name)
        if lag is None or abs(received - lag.received) >= SAME_DELIVERY_S:
            paced = 0
            if lag and _keeps_pace(lag, time, received):
                paced = SECOND_ROUTE if lag.paced == SECOND_ROUTE else lag.paced + 1
            lag = lags[name] = Lag(time, received, paced)
        if lag.paced >= PACED_DELIVERIES:
            slow.append(name)
    return slow


def _keeps_pace(lag: Lag, time: float, received: float) -> bool:
    apart_s = time - lag.time
    return apart_s <= SLOWEST_PACE_S and abs(received - lag.received - apart_s) <= apart_s / 2
