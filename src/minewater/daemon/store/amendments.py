"""Tells the newest form of each value from its earlier forms, and from mere repeats."""

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import numbered
from minewater.core.quantities import UNUSUAL, is_about_intrusion, model_of
from minewater.daemon.store.cells import Table, changes, codes, numbers
from minewater.site.storage import OUTLOOK_SIGNALS

NEWEST, EARLIER, REPEAT = range(3)
# Not flags or notes: a value that is sent again is late, and so is not checked in the same way.
_COMPARED = "series", "bound", "unit", "reported", "reported_unit"


def forms(table: Table) -> NDArray[np.int8]:
    """Which of the three each cell is. The table is in order of station, time and arrival."""
    found = np.zeros(len(table), np.int8)
    keys = [codes(table, "station")[1], numbers(table, "time"), codes(table, "kind")[1]]
    seq = numbers(table, "seq")
    # Few times have two rows of one kind, and only those need a closer look.
    firsts = np.flatnonzero(changes(seq))
    moment = np.cumsum(changes(keys[0][firsts], keys[1][firsts])) * 3 + keys[2][firsts]
    rivals = np.bincount(moment)[moment] > 1
    if not rivals.any():
        return found
    widths = np.diff(firsts, append=len(seq))
    at, moment = np.flatnonzero(np.repeat(rivals, widths)), np.repeat(moment, widths * rivals)
    names, series = codes(table, "series")
    part = numbered(map(_part, [*names, ""]))[1][series[at]]
    subject = (moment * 2 + numbers(table, "whole_day")[at]) * (len(names) + 1) + part
    order = np.lexsort((series[at], seq[at], subject))
    at, subject = at[order], subject[order]
    # Named samples stand side by side. A value with no sample's name replaces them all.
    sample = codes(table, "sample_id")[1][at]
    era = np.cumsum(changes(subject, sample < 0))
    is_current = era == era[np.searchsorted(subject, subject, "right") - 1]
    order = np.lexsort((sample, era))
    at, subject = at[order], np.cumsum(changes(era, sample[order]))

    # A version is what one row said of one subject. Compare each with the one before it.
    starts = np.flatnonzero(changes(subject, seq[at]))
    sizes = np.diff(starts, append=len(at))
    before = at[np.arange(len(at)) - np.repeat(sizes, sizes)]
    columns = numbers(table, "value"), *(codes(table, name)[1] for name in _COMPARED)
    same = np.logical_and.reduce([column[at] == column[before] for column in columns])
    repeats = np.logical_and.reduceat(same, starts) & ~changes(subject[starts], sizes)
    form, new = np.full(len(starts), REPEAT), np.flatnonzero(~repeats)
    is_last = np.roll(changes(subject[starts[new]]), -1)
    form[new] = np.where(is_last & is_current[starts[new]], NEWEST, EARLIER)
    found[at] = np.repeat(form, sizes)
    return found


def _part(series: str) -> tuple[str, bool]:
    """What is replaced as one: a measurement, or a model's whole answer.

    A sonde can speak of an intrusion alone, and that leaves a lab sample's answer standing.
    """
    model = "pond" if series in OUTLOOK_SIGNALS else model_of(series)
    return (f"\n{model}" if model else series), is_about_intrusion(series) or series == UNUSUAL
