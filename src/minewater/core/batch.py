"""Readings and signals as arrays: the form in which they go from the gate to the record.

A row is one station at one time, and a cell is one of its values. A row's cells follow those of
the row before. Whatever is no row, such as a command or an alarm, keeps its place among them.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar, overload

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.events import Alarm, Signals
from minewater.core.inputs import Input
from minewater.core.quantities import Value
from minewater.core.readings import Reading, Reported

# A stored format. The first three are places in the batch's `stations`, `panels` and `extras`.
ROW = np.dtype(
    [
        *((name, "<i4") for name in ("station", "panel", "extra", "marks")),
        *((name, "<f8") for name in ("time", "received")),
    ],
    align=True,
)
# A row's marks are a bit for each of these fields of a Reading, or else SIGNALS.
_MARKS = "whole_day", "forecast", "history", "trimmed", "retained", "retried", "undated"
WHOLE_DAY, FORECAST, HISTORY, TRIMMED, RETAINED, RETRIED, UNDATED, SIGNALS = (
    1 << bit for bit in range(8)
)
# A cell's bound. For "<0.5" its value is 0.5.
EXACT, BELOW, ABOVE = range(3)
BOUND_SIGNS = "", "<", ">"
# A cell's flags hold QARTOD's 3 (suspect) or 4 (fail) in these bits for each check, or 0.
CHECKS, FLAG_BITS = ("range", "spike", "rate", "stuck"), 4

Panel: TypeAlias = tuple[str, ...]  # the series of a row's cells, in their order
Item: TypeAlias = Input | Signals | Alarm
T = TypeVar("T", bound=Item, covariant=True)


class Extra(Struct, omit_defaults=True):
    """What few rows have: the other fields of a Reading, or of Signals."""

    note: str = ""
    sample_id: str = ""
    units: dict[str, str] | None = None
    reported: dict[str, Reported] | None = None
    issued: float | None = None
    ensemble: dict[str, list[float]] | None = None


class Batch(Sequence[T]):
    """It is never changed once it is made. Iterating gives objects, and is slow: use the arrays."""

    def __init__(
        self,
        stations: Sequence[str] = (),
        panels: Sequence[Panel] = (),
        extras: Sequence[Extra] = (),
        rows: NDArray[Any] | None = None,
        values: NDArray[np.float64] | None = None,
        bounds: NDArray[np.uint8] | None = None,
        flags: NDArray[np.uint16] | None = None,
        others: Sequence[tuple[int, T]] = (),
    ) -> None:
        self.stations, self.panels = list(stations), list(panels)
        self.extras = list(extras) or [Extra()]  # the first is always empty
        self.rows = np.empty(0, ROW) if rows is None else rows
        self.values = np.empty(0) if values is None else values
        self.bounds = np.zeros(len(self.values), np.uint8) if bounds is None else bounds
        self.flags = np.zeros(len(self.values), np.uint16) if flags is None else flags
        self.others = list(others)  # each with the number of rows that come before it

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each row's cells begin, and then where the last row's end."""
        starts = np.zeros(len(self.rows) + 1, np.int64)
        widths = np.fromiter(map(len, self.panels), np.int64, len(self.panels))
        widths[self.rows["panel"]].cumsum(out=starts[1:])
        return starts

    def series(self) -> tuple[list[str], NDArray[np.int64]]:
        """The names of all series, and which of them each cell is."""
        names, numbers = numbered(chain.from_iterable(self.panels))
        firsts = np.cumsum([0, *map(len, self.panels)])[self.rows["panel"]]
        return names, numbers[ranges(firsts, np.diff(self.starts))]

    def each(self, kind: type[Any]) -> list[Any]:
        """The items of one kind that is no row, such as the alarms."""
        return [item for _, item in self.others if isinstance(item, kind)]

    def take(self, rows: NDArray[Any], others: Sequence[tuple[int, T]] = ()) -> "Batch[T]":
        """Some rows, by their numbers or by a mask, with only the names that they use."""
        own, firsts = self.rows[rows], self.starts[:-1][rows]
        cells = ranges(firsts, self.starts[1:][rows] - firsts)
        used, own["station"] = np.unique(own["station"], return_inverse=True)
        stations = [self.stations[number] for number in used.tolist()]
        used, own["panel"] = np.unique(own["panel"], return_inverse=True)
        panels = [self.panels[number] for number in used.tolist()]
        used, numbers = np.unique(np.append(own["extra"], 0), return_inverse=True)
        extras, own["extra"] = [self.extras[number] for number in used.tolist()], numbers[:-1]
        arrays = self.values[cells], self.bounds[cells], self.flags[cells]
        return Batch(stations, panels, extras, own, *arrays, others=others)

    def having(self, **parts: Any) -> "Batch[Any]":
        """The same, but for some of its parts."""
        return Batch(**{name: own for name, own in vars(self).items() if name != "starts"} | parts)

    def row(self, number: int) -> Any:
        """A row as a Reading or as Signals."""
        start, end = self.starts[number : number + 2].tolist()
        cells = (array[start:end].tolist() for array in (self.values, self.bounds, self.flags))
        return self._object(self.rows[number].item(), *cells)

    def __len__(self) -> int:
        return len(self.rows) + len(self.others)

    def __iter__(self) -> Iterator[T]:
        values, bounds, flags = self.values.tolist(), self.bounds.tolist(), self.flags.tolist()
        starts, done = self.starts.tolist(), 0
        rows = (
            self._object(row, values[start:end], bounds[start:end], flags[start:end])
            for row, start, end in zip(self.rows.tolist(), starts, starts[1:], strict=False)
        )
        for before, item in self.others:
            yield from islice(rows, before - done)
            yield item
            done = before
        yield from rows

    @overload
    def __getitem__(self, place: int) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> "Batch[T]": ...
    def __getitem__(self, place: int | slice) -> "T | Batch[T]":
        span, others = range(len(self))[place], self.others

        def others_before(item: int) -> int:
            return bisect_left(range(len(others)), item, key=lambda n: others[n][0] + n)

        if isinstance(span, int):
            at = others_before(span)
            is_other = at < len(others) and others[at][0] + at == span
            return others[at][1] if is_other else self.row(span - at)
        if len(span) == len(self):
            return self
        first, last = others_before(span.start), others_before(max(span.start, span.stop))
        rows = np.arange(span.start - first, span.stop - last)
        return self.take(rows, [(at - span.start + first, one) for at, one in others[first:last]])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Batch | list) and list(self) == list(other)

    def _object(self, row: Any, numbers: list[Any], bounds: list[int], flags: list[int]) -> Any:
        station, panel, extra, marks, time, received = row
        names, own = self.panels[panel], self.extras[extra]
        values = dict(zip(names, map(as_value, numbers, bounds) if any(bounds) else numbers))  # noqa: B905
        if marks & SIGNALS:
            return Signals(self.stations[station], time, values, own.note)
        reading = Reading(self.stations[station], time, values, received, *_MARKED[marks])
        if any(flags):
            reading.flags = {n: checks_of(f) for n, f in zip(names, flags, strict=True) if f}
        if extra:
            reading.units, reading.reported = own.units, own.reported
            reading.sample_id = own.sample_id
            reading.issued, reading.ensemble = own.issued, own.ensemble
        return reading


_MARKED = [tuple(bool(marks >> bit & 1) for bit in range(len(_MARKS))) for marks in range(SIGNALS)]
_MARKS_OF = {marked: marks for marks, marked in enumerate(_MARKED)}


def as_value(number: float, bound: int) -> Value:
    return f"{BOUND_SIGNS[bound]}{number:.15g}" if bound else number


def checks_of(flags: int) -> dict[str, int]:
    each = (flags >> FLAG_BITS * place & 2**FLAG_BITS - 1 for place in range(len(CHECKS)))
    return {check: flag for check, flag in zip(CHECKS, each, strict=True) if flag}


def ranges(firsts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """So many numbers from each first, one run after another."""
    offsets: NDArray[np.int64] = np.repeat(firsts - np.cumsum(counts) + counts, counts)
    return offsets + np.arange(len(offsets))


def numbered(keys: Iterable[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct keys in the order of their first coming, and which of them each key is."""
    keys = list(keys)
    distinct = list(dict.fromkeys(keys))
    number_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(number_of.__getitem__, keys), np.int64, len(keys))


def batch_of(items: Iterable[T]) -> Batch[T]:
    if isinstance(items, Batch):
        return items
    own: list[Any] = []
    others, marks, extras, with_extra = [], [], [Extra()], []
    item: Any
    for item in items:
        if type(item) is Reading:
            marks.append(_MARKS_OF[msgspec.structs.astuple(item)[4 : 4 + len(_MARKS)]])
            if item.units or item.reported or item.sample_id or item.issued or item.ensemble:
                with_extra.append(len(own))
                details = item.sample_id, item.units, item.reported, item.issued, item.ensemble
                extras.append(Extra("", *details))
        elif type(item) is Signals:
            marks.append(SIGNALS)
            if item.note:
                with_extra.append(len(own))
                extras.append(Extra(item.note))
        else:
            others.append((len(own), item))
            continue
        own.append(item)
    rows = np.zeros(len(own), ROW)
    stations, rows["station"] = numbered([one.station for one in own])
    panels, rows["panel"] = numbered([tuple(one.values) for one in own])
    rows["marks"], rows["time"] = marks, [one.time for one in own]
    rows["received"] = [getattr(one, "received", 0.0) for one in own]
    rows["extra"][with_extra] = np.arange(1, len(extras))
    cells = list(chain.from_iterable([one.values.values() for one in own]))
    bounds = np.zeros(len(cells), np.uint8)
    if str in set(map(type, cells)):
        for at, cell in enumerate(cells):
            if isinstance(cell, str):
                cells[at], bounds[at] = float(cell[1:]), BOUND_SIGNS.index(cell[0])
    batch = Batch(stations, panels, extras, rows, np.array(cells, float), bounds, None, others)
    for number, one in enumerate(own):
        for name, checks in one.flags.items() if type(one) is Reading and one.flags else ():
            packed = sum(flag << FLAG_BITS * CHECKS.index(check) for check, flag in checks.items())
            batch.flags[batch.starts[number] + list(one.values).index(name)] = packed
    return batch


def join(batches: Iterable[Batch[T]]) -> Batch[T]:
    """One after another."""
    parts = [batch for batch in batches if batch]
    if len(parts) < 2:
        return parts[0] if parts else Batch()
    rows = np.frombuffer(bytearray().join(part.rows.tobytes() for part in parts), ROW)
    counts, extras = [len(part.rows) for part in parts], [part.extras[1:] for part in parts]

    def before(sizes: Iterable[int]) -> NDArray[np.int64]:
        return np.cumsum([0, *sizes])[:-1]

    def renumber(column: str, names: list[list[Any]]) -> list[Any]:
        distinct, numbers = numbered(chain.from_iterable(names))
        rows[column] = numbers[rows[column] + np.repeat(before(map(len, names)), counts)]
        return distinct

    rows["extra"] += (rows["extra"] > 0) * np.repeat(before(map(len, extras)), counts)
    return Batch(
        renumber("station", [part.stations for part in parts]),
        renumber("panel", [part.panels for part in parts]),
        [Extra(), *chain.from_iterable(extras)],
        rows,
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.bounds for part in parts]),
        np.concatenate([part.flags for part in parts]),
        [
            (first + at, item)
            for first, part in zip(before(counts).tolist(), parts, strict=True)
            for at, item in part.others
        ],
    )
