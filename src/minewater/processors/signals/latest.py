"""A station's latest values. Order is kept for each quantity, as labs run days behind sensors."""

import numpy as np
from numba import njit

from minewater.core.batch import RETAINED, UNDATED
from minewater.processors.frame import UNMEASURED, Frame, Stage, Table
from minewater.processors.tracks import LATEST, Ints, Records


class LatestValues(Stage):
    def run(self, frame: Frame) -> None:
        batch, latest = frame.batch, frame.table("latest", LATEST, frame.slot_counts)
        frame.measured_before = latest.records["time"].copy()
        cells = frame.slots, batch.values, batch.bounds, frame.late
        kept = _take_in(frame.rows, _second_samples(frame), frame.starts, *cells, latest)
        if not (kept.all() and frame.widths.all()):
            frame.keep(kept)


def _second_samples(frame: Frame) -> Records:
    """A field duplicate is no repeat of the sample before it, even with the same results."""
    batch, found = frame.batch, np.zeros(len(frame.rows), bool)
    if any(named := [bool(extra.sample_id) for extra in batch.extras]):
        for row in np.flatnonzero(np.take(named, frame.rows["extra"]) & ~frame.marked(UNMEASURED)):
            station, _, extra, _, time, _ = frame.rows[row].tolist()
            state, sample_id = frame.states[batch.stations[station]], batch.extras[extra].sample_id
            if time >= state.sample[0]:
                found[row] = time == state.sample[0] and sample_id != state.sample[1]
                state.sample = time, sample_id
    return found


@njit(cache=True, nogil=True)
def _take_in(
    rows: Records,
    second_samples: Records,
    starts: Ints,
    slots: Ints,
    values: Records,
    bounds: Records,
    late: Records,
    latest: Table,
) -> Records:
    """Return which cells are kept: none of a row that only repeats the latest values."""
    kept = np.ones(len(values), np.bool_)
    for n, row in enumerate(rows):
        if row.marks & UNMEASURED:
            continue
        repeat = not second_samples[n]
        for cell in range(starts[n], starts[n + 1]):
            t = latest.records[latest.firsts[row.station] + slots[cell]]
            same = t.value == values[cell] and t.bound == bounds[cell]
            # With no time of its own, only another value than the latest shows that it is newer.
            if row.marks & RETAINED and (same if row.marks & UNDATED else row.time < t.time):
                kept[cell] = False
                continue
            repeat = repeat and same and row.time == t.time
            late[cell] = row.time < t.time
            if not late[cell]:
                t.time, t.value, t.bound = row.time, values[cell], bounds[cell]
        if repeat:
            kept[starts[n] : starts[n + 1]] = False
    return kept
