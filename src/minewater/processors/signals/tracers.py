"""Finds each sample's trace elements, isotopes and temperature, which a lab may send apart."""

from math import nan

import numpy as np
from numba import njit

from minewater.core.batch import BELOW, UNDATED, Panel
from minewater.core.place import PLACE
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import FAILED
from minewater.processors.frame import EARLY, Frame, Table, places
from minewater.processors.tracks import LATEST, Ints, Records


def gather(frame: Frame, rows: Ints, names: Panel) -> Floats:
    """For each row and name, its own value, or else the station's newest if that has its time.

    A place is left NaN: it comes from the site file, whatever a reading says.
    """
    names = tuple("" if name in PLACE else name for name in names)
    if not any(names):
        return np.full((len(rows), len(names)), nan)
    slots = np.array([places(names, own) for _, own in frame.kinds])[frame.kind_of]
    counts = np.zeros_like(frame.slot_counts)
    counts[frame.stations[rows]] = frame.slot_counts[frame.stations[rows]]
    columns = frame.by_cell(lambda _, __, panel: places(panel, names))
    values = frame.batch.values
    values = np.where(frame.batch.bounds == BELOW, np.minimum(values, values / 2), values)
    values[frame.doubts == FAILED] = nan
    kept = frame.table("tracers", LATEST, counts)
    return _gather(rows, frame.rows, frame.starts, columns, values, slots, kept)


@njit(cache=True, nogil=True)
def _gather(
    chosen: Ints,
    rows: Records,
    starts: Ints,
    columns: Ints,
    values: Floats,
    slots: Ints,
    kept: Table,
) -> Floats:
    found = np.full((len(chosen), slots.shape[1]), nan)
    for n in range(len(chosen)):
        row = rows[chosen[n]]
        own = kept.records[kept.firsts[row.station] :]
        for column, slot in enumerate(slots[row.station]):
            if slot >= 0 and own[slot].time == row.time:
                found[n, column] = own[slot].value
        for cell in range(starts[chosen[n]], starts[chosen[n] + 1]):
            if columns[cell] >= 0:
                found[n, columns[cell]], slot = values[cell], slots[row.station, columns[cell]]
                if slot >= 0 and row.time >= own[slot].time and not row.marks & (UNDATED | EARLY):
                    own[slot].time, own[slot].value = row.time, values[cell]
    return found
