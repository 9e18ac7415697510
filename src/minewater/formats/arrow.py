"""Batches as Arrow tables, with a row for each reading and a column for each quantity."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from minewater.core.batch import BOUND_SIGNS, FORECAST, WHOLE_DAY, Batch, checks_of
from minewater.core.series.registry import QUANTITIES

Table: TypeAlias = Any  # a pyarrow.Table
BOUND, UNIT, FLAG = "_bound", "_unit", "_flag"  # after a quantity's name
_OWN_COLUMNS = "station", "time", "sample_id", "whole_day", "forecast", "issued"
_PLACES = {name: place for place, name in enumerate(QUANTITIES)}


class Columns:
    """Those that some batches need. Add them all, and then make a table of each."""

    def __init__(self, zone: tzinfo, first: Sequence[str] = ()) -> None:
        self._time = time_type(zone)
        self._first = list(first)
        self._names: set[str] = set()
        self._beside: dict[str, set[str]] = {BOUND: set(), UNIT: set(), FLAG: set()}
        self._day_kinds: set[int] = set()
        self._has_forecasts = self._has_issues = self._has_samples = False
        self.is_ascii = True

    def add(self, batch: Batch[Any]) -> None:
        self._names.update(*batch.panels)
        for suffix, cells in (BOUND, batch.bounds), (FLAG, batch.flags):
            if cells.any():
                names, series = batch.series()
                self._beside[suffix].update(names[n] for n in np.unique(series[cells > 0]))
        for extra in batch.extras:
            self._beside[UNIT].update(extra.units or ())
            self._has_samples |= bool(extra.sample_id)
        self._day_kinds.update(np.unique(batch.rows["marks"] & WHOLE_DAY).tolist())
        self._has_forecasts |= bool((batch.rows["marks"] & FORECAST).any())
        self._has_issues |= any(own.issued for own in batch.extras)
        details = ([own.sample_id, *(own.units or {}).values()] for own in batch.extras)
        self.is_ascii &= "".join(chain(batch.stations, *batch.panels, *details)).isascii()

    @property
    def only_days(self) -> list[str]:
        """The columns of times that are all whole days."""
        return ["time"] * (self._day_kinds == {WHOLE_DAY})

    def table(self, batch: Batch[Any]) -> Table:
        rows, (names, series) = batch.rows, batch.series()
        columns = {
            "station": _words(batch.stations, rows["station"]),
            "time": pa.array(np.rint(rows["time"] * 1e6).astype(np.int64)).view(self._time),
        }
        row_of = np.repeat(np.arange(len(rows)), np.diff(batch.starts))
        order = np.argsort(series, kind="stable")
        cells_of = dict(zip(names, np.split(order, np.cumsum(np.bincount(series))), strict=False))

        def spread(of_cells: Any, name: str, empty: float) -> Any:
            column, cells = np.full(len(rows), empty, of_cells.dtype), cells_of.get(name, order[:0])
            column[row_of[cells]] = of_cells[cells]
            return column

        taken = {*_OWN_COLUMNS, *(n + end for end, own in self._beside.items() for n in own)}
        for name in sorted(self._names, key=self._place):
            title, values = name + " value" * (name in taken), spread(batch.values, name, np.nan)
            columns[title] = pa.array(values, mask=np.isnan(values))
            if name in self._beside[BOUND]:
                columns[title + BOUND] = _words(BOUND_SIGNS, spread(batch.bounds, name, 0))
            if name in self._beside[UNIT]:
                units = [(own.units or {}).get(name, "") for own in batch.extras]
                columns[title + UNIT] = _words(units, np.where(np.isnan(values), 0, rows["extra"]))
            if name in self._beside[FLAG]:
                kinds, which = np.unique(spread(batch.flags, name, 0), return_inverse=True)
                worst = [max(checks_of(int(kind)).values(), default=None) for kind in kinds]
                columns[title + FLAG] = pa.array(worst, pa.int8()).take(which)
        if self._has_samples:
            columns["sample_id"] = _words([own.sample_id for own in batch.extras], rows["extra"])
        if len(self._day_kinds) > 1:
            columns["whole_day"] = pa.array(rows["marks"] & WHOLE_DAY > 0)
        if self._has_forecasts:
            columns["forecast"] = pa.array(rows["marks"] & FORECAST > 0)
        if self._has_issues:
            issued_us = [round(own.issued * 1e6) if own.issued else None for own in batch.extras]
            columns["issued"] = pa.array(issued_us, self._time).take(rows["extra"])
        return pa.table(columns)

    def _place(self, name: str) -> tuple[int, int, str]:
        asked = self._first.index(name) if name in self._first else len(self._first)
        return asked, _PLACES.get(name, len(_PLACES)), name


def whole_table(batches: Iterable[Batch[Any]], zone: tzinfo, first: Sequence[str] = ()) -> Table:
    columns, parts = Columns(zone, first), list(batches) or [Batch()]
    for batch in parts:
        columns.add(batch)
    return pa.concat_tables(map(columns.table, parts))


def time_type(zone: tzinfo) -> Any:
    """A zone's own name is like America/Edmonton, UTC or UTC-07:00."""
    return pa.timestamp("us", str(zone).removeprefix("UTC") or "UTC")


def _words(words: Sequence[str], numbers: Any) -> Any:
    return pa.array([word or None for word in words], pa.string()).take(numbers.astype(np.int32))
