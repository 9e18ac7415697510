"""Merges a reading into the sample of its time, as a lab may send one in parts or amend it."""

from math import nan
from typing import NamedTuple

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, UNDATED
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, major_ions
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import FAILED, PARTIAL
from minewater.processors.frame import EARLY, Table
from minewater.processors.tracks import Ints, Records, blank

# Samples that lack some ions have their own room, after the others, where a sonde's stream of EC
# and pH cannot push them out.
KEEP_SAMPLES = 2
KEEP_UNFINISHED = 32
SAMPLES_TO_FORGET_AN_ION = 3

SAMPLE = blank(
    [
        ("time", "f8"),
        ("order", "i8"),  # of their coming, from 1. Zero is an empty place
        ("values", "f8", len(ANALYTES)),
        ("bounds", "u1", len(ANALYTES)),
    ]
)


def ion_bits(analytes: tuple[str, ...] | list[str]) -> int:
    """A set of major ions, as a bit for each."""
    return sum(1 << MAJOR_IONS.index(ion) for ion in major_ions(analytes))


_ION_OF = np.array([ion_bits([name]) for name in ANALYTES])
_COUNT = len(ANALYTES)


class Samples(NamedTuple):
    """One row for each reading that was merged."""

    analytes: Floats  # NaN where it has none
    lacking: Ints  # of its model's ions
    sonde_only: Records  # it has no ions, though the station does: too vague to show in their place
    doubts: Records  # an answer is as doubtful as the worst of its inputs
    empty: Records  # it has only tracers, and no sample of its time to join


@njit(cache=True, nogil=True)
def merge(
    chosen: Ints,
    wanted: Ints,
    rows: Records,
    starts: Ints,
    cells: tuple[Ints, Ints, Records, Records, Records],
    kept: Table,
    measured: Table,
    analyte_of: Table,
) -> Samples:
    """For the chosen rows, whose models want those ions. `measured` has each slot's latest time."""
    slots, analytes, values, bounds, doubts = cells
    count = len(chosen)
    found = Samples(
        np.full((count, _COUNT), nan),
        np.zeros(count, np.int64),
        np.zeros(count, np.bool_),
        np.zeros(count, np.uint8),
        np.ones(count, np.bool_),
    )
    signs, failed = np.zeros(_COUNT, np.uint8), np.zeros(_COUNT, np.bool_)
    for n in range(count):
        row, sample, doubt, ions = rows[chosen[n]], found.analytes[n], 0, 0
        own = kept.records[kept.firsts[row.station] : kept.firsts[row.station + 1]]
        own = own.copy() if row.marks & (UNDATED | EARLY) else own  # these must teach nothing
        times = measured.records[measured.firsts[row.station] : measured.firsts[row.station + 1]]
        signs[:], failed[:], order = 0, False, 0
        for earlier in own:
            order = max(order, earlier.order)
            if earlier.order and earlier.time == row.time:
                earlier.order = 0
                for at in range(_COUNT):
                    sample[at], signs[at] = earlier.values[at], earlier.bounds[at]
        for cell in range(starts[chosen[n]], starts[chosen[n] + 1]):
            at = analytes[cell]
            if at >= 0:
                sample[at], signs[at] = values[cell], bounds[cell]
                failed[at], doubt = doubts[cell] == FAILED, max(doubt, doubts[cell])
                if not row.marks & EARLY:
                    times[slots[cell]] = max(times[slots[cell]], row.time)
        for at in range(_COUNT):
            ions |= 0 if np.isnan(sample[at]) else _ION_OF[at]
            found.empty[n] &= np.isnan(sample[at])
        if found.empty[n]:
            continue
        lacking = found.lacking[n] = wanted[n] & ~ions
        # It is whole with every major ion that this station usually reports.
        of_slot = analyte_of.records[analyte_of.firsts[row.station] :]
        if lacking and lacking & _expected(own[KEEP_SAMPLES:], times, of_slot, row.time):
            doubt, found.sonde_only[n] = max(doubt, PARTIAL), not ions

        room = own[KEEP_SAMPLES:] if ions and lacking else own[:KEEP_SAMPLES]
        place = room[0]
        for other in room:
            place = other if other.order < place.order else place
        place.time, place.order = row.time, order + 1
        for at in range(_COUNT):  # a later part of the sample must not make a failed value good
            place.values[at] = nan if failed[at] else sample[at]
            place.bounds[at] = 0 if failed[at] else signs[at]
            if signs[at] == BELOW:
                sample[at] = min(sample[at], sample[at] / 2)
            elif signs[at] == ABOVE:  # a model cannot use a bound's proof
                doubt = max(doubt, FAILED)
        found.doubts[n] = doubt
    return found


@njit(cache=True, nogil=True)
def _expected(unfinished: Records, times: Floats, analyte_of: Ints, time: float) -> int:
    """Those reported lately. If a lab drops an ion for good, alarms must still be able to clear."""
    ions = 0
    for slot, last in enumerate(times):
        if analyte_of[slot] >= 0 and np.isfinite(last):
            since = 0
            for sample in unfinished:
                since += sample.order and last < sample.time < time
            ions |= _ION_OF[analyte_of[slot]] * (since < SAMPLES_TO_FORGET_AN_ION)
    return ions
