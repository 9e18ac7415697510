"""One station's values, from the record's row for each value to a batch of readings."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import BOUND_SIGNS, CHECKS, FLAG_BITS, ROW, WHOLE_DAY, Batch, Extra
from minewater.core.readings import Reading, Reported
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.units import SAME, between
from minewater.daemon.store.cells import Table, among, changes, codes, numbers, seconds

# `series`, `sample` and `reported` are numbers that `Names` gives.
CELL = np.dtype(
    [
        *((name, "f8") for name in ("time", "value")),
        *((name, "i4") for name in ("series", "sample", "reported")),
        ("flags", "u2"),
        ("bound", "u1"),
        ("whole_day", "?"),
    ]
)
Cells: TypeAlias = NDArray[Any]


class Names:
    def __init__(self, station: str, units: Mapping[str, str] = {}) -> None:
        """`units` are those to keep quantities in that have no standard one."""
        self.station = station
        self.series: list[str] = []  # it only grows, so a period may span two tables
        self.units = {name: unit for name, unit in units.items() if name not in QUANTITIES}
        self.samples = [""]  # this and the next are of the latest table
        self.reported = [Reported("")]

    def cells(self, table: Table, with_flags: bool) -> Cells:
        cells = np.zeros(len(table), CELL)
        cells["time"], cells["value"] = seconds(table, "time"), numbers(table, "value")
        # A model's answer for a day joins that day's reading.
        days = numbers(table, "whole_day")
        is_signal = among(table, "kind", ["signal"])
        cells["whole_day"] = days | is_signal & np.isin(cells["time"], cells["time"][days])
        self._in_one_unit(table, cells)
        signs, bounds = codes(table, "bound")
        cells["bound"] = np.array([*map(BOUND_SIGNS.index, signs), 0])[bounds]
        if with_flags:
            texts, checks = codes(table, "checks")
            cells["flags"] = np.array([*map(_flags, texts), 0])[checks]
        samples, sample = codes(table, "sample_id")
        self.samples, cells["sample"] = ["", *samples], sample + 1
        # Signals join the sample of their time, if there is only one.
        starts = np.flatnonzero(begins := changes(cells["time"]))
        most = np.maximum.reduceat(cells["sample"], starts)
        least = np.minimum.reduceat(np.where(is_signal, len(samples), cells["sample"]), starts)
        cells["sample"][is_signal] = (most * (most == least))[begins.cumsum()[is_signal] - 1]
        results, result = codes(table, "reported")
        units, unit = codes(table, "reported_unit")
        units, given = [*units, ""], np.flatnonzero(result >= 0)
        self.reported[1:] = (Reported(results[result[n]], units[unit[n]]) for n in given)
        cells["reported"][given] = np.arange(len(given)) + 1
        return cells

    def _in_one_unit(self, table: Table, cells: Cells) -> None:
        """A quantity with no standard unit may have changed its own. It keeps its first here.

        Values that cannot be converted to that are another series.
        """
        (names, series), (units, unit) = codes(table, "series"), codes(table, "unit")
        keys = series.astype(np.int64) * (len(units) + 1) + unit + 1
        _, firsts, case = np.unique(keys, return_index=True, return_inverse=True)
        places = np.zeros(len(firsts), int)
        for first in np.sort(firsts):
            name = names[series[first]]
            if name not in QUANTITIES and unit[first] >= 0:
                own = units[unit[first]]
                if not (convert := between(own, self.units.setdefault(name, own))):
                    self.units[name := f"{name} in {own}"] = own
                elif convert != SAME:
                    at = case == case[first]
                    cells["value"][at] = convert.apply(cells["value"][at], np.rint)
            self.series += [name] * (name not in self.series)
            places[case[first]] = self.series.index(name)
        cells["series"] = places[case]

    def batch(self, cells: Cells) -> Batch[Reading]:
        """The values of one time make one reading, but each lab sample keeps its own."""
        keys = "time", "whole_day", "sample"
        cells = cells[np.lexsort([cells[key] for key in ("series", *reversed(keys))])]
        begins = changes(*(cells[key] for key in keys))
        row_of, starts = np.cumsum(begins) - 1, np.append(np.flatnonzero(begins), len(cells))
        rows, firsts, series = np.zeros(len(starts) - 1, ROW), cells[begins], cells["series"]
        rows["time"], rows["marks"] = firsts["time"], firsts["whole_day"] * WHOLE_DAY

        bits = np.zeros((len(rows), len(self.series) // 8 + 1), np.uint8)
        np.add.at(bits, (row_of, series // 8), (1 << series % 8).astype(np.uint8))
        patterns = bits.view(f"V{bits.shape[1]}").ravel()
        _, examples, rows["panel"] = np.unique(patterns, return_index=True, return_inverse=True)
        panels = [
            tuple(self.series[n] for n in series[starts[row] : starts[row + 1]]) for row in examples
        ]
        units = [{n: self.units[n] for n in own if n in self.units} or None for own in panels]
        extras, rows["extra"] = [Extra(), *(Extra(units=own) for own in units)], rows["panel"] + 1
        for row in np.unique(row_of[(cells["sample"] | cells["reported"]) > 0]).tolist():
            panel, own = rows["panel"][row], cells["reported"][starts[row] : starts[row + 1]]
            reported = {n: self.reported[r] for n, r in zip(panels[panel], own, strict=True) if r}
            sample_id, rows["extra"][row] = self.samples[firsts["sample"][row]], len(extras)
            extras.append(Extra("", sample_id, units[panel], reported or None))
        values, bounds, flags = (
            np.ascontiguousarray(cells[key]) for key in ("value", "bound", "flags")
        )
        return Batch([self.station], panels, extras, rows, values, bounds, flags)


def _flags(checks: str) -> int:
    """From the record's "range=4 spike=3"."""
    pairs = (check.split("=") for check in checks.split())
    return sum(int(flag) << FLAG_BITS * CHECKS.index(check) for check, flag in pairs)
