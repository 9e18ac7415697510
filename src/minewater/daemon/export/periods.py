"""Means and totals over the hours, days and months of the site's calendar."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import ABOVE, BELOW, CHECKS, FLAG_BITS
from minewater.core.errors import UserError, quote
from minewater.core.times import DAY_S, HOUR_S, local_time, parse_duration, zone_offsets
from minewater.daemon.export.cells import CELL, Cells
from minewater.daemon.store.cells import changes
from minewater.formats.cells import FALLS

_MONDAY_S = 4 * DAY_S  # the first of 1970
_DIGITS = 12  # of a mean or a total. The rest is rounding error
# What is kept of a period's values, and how two of them combine.
_SUMS: dict[str, np.ufunc] = {
    **dict.fromkeys(("count", "total", "below", "above", "limits"), np.add),
    **dict.fromkeys(("highest", *CHECKS), np.maximum),
    "lowest": np.minimum,
}
_KEYS = "time", "whole_day", "series"
_SUM = np.dtype([*((key, CELL[key]) for key in _KEYS), *((name, "f8") for name in _SUMS)])


class Periods:
    def __init__(self, every: str, zone: tzinfo, start: float | None) -> None:
        """Periods of several days are counted from `start`, or else from a Monday."""
        self._zone, self._changes = zone, np.array(zone_offsets(zone)).T
        self._months, self._size_s, self._origin_s = 0, DAY_S, 0.0
        if long := re.fullmatch(r"([1-9]\d{0,2}) ?(w|mo|y)", every):
            self._months = int(long[1]) * {"w": 0, "mo": 1, "y": 12}[long[2]]
            self._size_s, self._origin_s = int(long[1]) * 7 * DAY_S, _MONDAY_S
            return
        try:
            self._size_s = size_s = parse_duration(every)
        except ValueError:
            size_s = 0.0
        if not 1 <= size_s <= 1e4 * DAY_S or (DAY_S % size_s and size_s % DAY_S):
            raise UserError(
                f"`every`: {quote(every)} does not fit the calendar: give an even part of a day "
                "such as 15m or 1h, or whole days, weeks, months or years such as 1d, 1w, 1mo or 1y"
            )
        if size_s > DAY_S:
            self._origin_s = _MONDAY_S if start is None else self.day(np.array(start)) * DAY_S

    @property
    def are_days(self) -> bool:
        return self._size_s >= DAY_S

    def day(self, times: NDArray[Any]) -> Any:
        return self._on_the_clock(times) // DAY_S

    def start(self, times: NDArray[Any]) -> Any:
        """Of the period that each time falls in."""
        clock_s = self._on_the_clock(times)
        starts = clock_s - (clock_s - self._origin_s) % self._size_s
        if self._months:
            months = np.floor(clock_s).astype(np.int64).astype("M8[s]").astype("M8[M]").astype(int)
            starts = (months - months % self._months).astype("M8[M]").astype("M8[s]").astype(float)
        elif HOUR_S % self._size_s == 0:  # an hour that repeats is two hours
            return starts - np.rint(clock_s - times)
        distinct, which = np.unique(starts, return_inverse=True)
        moments = (local_time(own, UTC).replace(tzinfo=self._zone) for own in distinct.tolist())
        return np.array([moment.timestamp() for moment in moments])[which]

    def _on_the_clock(self, times: NDArray[Any]) -> Any:
        since, offsets_s = self._changes
        return times + offsets_s[(np.searchsorted(since, times, "right") - 1).clip(0)]


def summed(parts: Iterable[Cells], periods: Periods, series: Sequence[str]) -> Iterator[Cells]:
    """A cell for each series in each period. The parts are one station's, in order of time."""
    held = np.empty(0, _SUM)
    for cells in _in_whole_days(parts, periods):
        sums = _combined(np.concatenate([held, _sums(cells, periods, series)]))
        over = sums["time"] < sums["time"].max()
        held = sums[~over]
        if over.any():
            yield _results(sums[over], series)
    if len(held):
        yield _results(held, series)


def _in_whole_days(parts: Iterable[Cells], periods: Periods) -> Iterator[Cells]:
    held = np.empty(0, CELL)
    for part in parts:
        cells = np.concatenate([held, part])
        over = (days := periods.day(cells["time"])) < days[-1]
        held = cells[~over]
        if over.any():
            yield cells[over]
    if len(held):
        yield held


def _sums(cells: Cells, periods: Periods, series: Sequence[str]) -> NDArray[Any]:
    # Rain that is given both for a day and for its hours fell only once.
    falls, daily = np.isin(series, FALLS)[cells["series"]], cells["whole_day"]
    preferred = daily if periods.are_days else ~daily
    keys = periods.day(cells["time"]) * len(series) + cells["series"]
    cells = cells[~(falls & ~preferred & np.isin(keys, keys[falls & preferred]))]

    sums, values, below = np.zeros(len(cells), _SUM), cells["value"], cells["bound"] == BELOW
    sums["series"], sums["whole_day"] = cells["series"], cells["whole_day"] | periods.are_days
    unsplit = cells["whole_day"] & (not periods.are_days)
    sums["time"] = np.where(unsplit, cells["time"], periods.start(cells["time"]))
    sums["count"], sums["below"], sums["above"] = 1, below, cells["bound"] == ABOVE
    sums["limits"] = values
    counted = np.where(below, np.minimum(values, values / 2), values)  # as the models take it
    sums["total"] = sums["lowest"] = sums["highest"] = counted
    for place, check in enumerate(CHECKS):
        sums[check] = cells["flags"] >> FLAG_BITS * place & 2**FLAG_BITS - 1
    return sums


def _combined(sums: NDArray[Any]) -> NDArray[Any]:
    order = np.lexsort([sums[key] for key in reversed(_KEYS)])
    firsts = np.flatnonzero(changes(*(sums[key][order] for key in _KEYS)))
    combined = sums[order[firsts]]
    for name, combine in _SUMS.items():
        combined[name] = combine.reduceat(sums[name][order], firsts)
    return combined


def _results(sums: NDArray[Any], series: Sequence[str]) -> Cells:
    cells, names = np.zeros(len(sums), CELL), np.array(series)[sums["series"]]
    for key in _KEYS:
        cells[key] = sums[key]
    all_below = sums["below"] == sums["count"]
    cells["bound"] = BELOW * all_below + ABOVE * ((sums["above"] > 0) & (sums["below"] == 0))
    values = np.where(all_below, sums["limits"], sums["total"])
    values /= np.where(np.isin(names, FALLS), 1, sums["count"])
    for name, extreme in ("temp_min_c", "lowest"), ("temp_max_c", "highest"):
        values = np.where((names == name) & ~all_below, sums[extreme], values)
    decimals = _DIGITS - np.ceil(np.log10(np.abs(values).clip(1e-10, 1e12)))
    rounded = np.rint(values * 10**decimals) / 10**decimals
    cells["value"] = np.where(np.abs(values) > 1e-10, rounded, values)
    cells["flags"] = sum(sums[check] * 2 ** (FLAG_BITS * n) for n, check in enumerate(CHECKS))
    return cells
