"""Reads a block of plain logger rows with PyArrow, many times faster than row by row.

It decides nothing itself. Each distinct day, time of day, station and flag goes through the code
that reads single rows, and a row with anything odd in it is handed back to that code.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from minewater.formats.cells import MISSING, is_result
from minewater.formats.chunks import clocks_change
from minewater.formats.dates import Dates, stamp_of
from minewater.formats.numbers import Undecided
from minewater.formats.units import ROUNDING, SAME
from minewater.formats.wide import Wide
from minewater.quantities import NO_DATA_MARKS, QUANTITIES, Quantity, Value
from minewater.readings import MAX_VALUES, Reading
from minewater.times import DAY_S, HOUR_S, local_time

if TYPE_CHECKING:
    from minewater.formats.table_readings import TableReadings

_PLAIN_ROLES = {"timestamp", "date", "time", "station", "place", "quality", "status"}
_PLAIN_ROLES |= {"year", "month", "day", "hour", "minute"}
_NULLS = sorted({form(word) for word in MISSING for form in (str, str.upper, str.title)} | {"NaN"})
_EPOCH_DAY = date(1970, 1, 1).toordinal()


def read_in_bulk(
    text: str, lines: int, table: TableReadings, layout: Wide
) -> tuple[list[Reading], set[int]] | None:
    """A reading for each line, and the lines for which it is not to be used."""
    roles = {role: column for column, role in layout.roles.items()}
    names = [found.name for found in layout.measured.values()]
    marks, separator = layout.numbers.marks, layout.header.separator
    if (
        not roles.keys() <= _PLAIN_ROLES
        or roles.keys().isdisjoint(("timestamp", "date", "time"))
        or ("hour" in roles and roles.keys().isdisjoint(("timestamp", "time")))
        or {"station", "place"} <= roles.keys()
        or len(set(names)) != len(names)
        or not 0 < len(names) <= MAX_VALUES
        or layout.derives
        or table.standard_time
        or len(marks) > 1
        or (not marks and separator != "," and "." in text)
        or not text.endswith("\n")
    ):
        return None
    numeric = [column for column in layout.measured if column not in layout.wordy]
    try:
        cells = _parse(text, layout, numeric)
        times = _times(cells, roles, table)
    except (pa.ArrowException, Undecided):
        return None
    if len(times) != lines:
        return None  # a cell holds a line break, or a time has no date
    odd = np.isnan(times)
    for column in layout.wordy:
        odd |= _each(cells[column], is_result, bool)
    flags = [
        *layout.flag_columns,
        *(n for n, r in layout.roles.items() if r in ("quality", "status")),
    ]
    for column in flags:
        odd |= _each(cells[column].cast(pa.string()), lambda f: _matters(f, layout), bool)

    role = "station" if "station" in roles else "place"
    if role in roles:
        stations = _each(cells[roles[role]], lambda name: _station({role: name}, table), object)
        odd |= ~stations.astype(bool)
        stations = stations.tolist()
    else:
        stations = [_station({}, table)] * lines
        odd |= not stations[0]
    values = _values(cells, layout, numeric, odd)
    readings = list(map(Reading, stations, times.tolist(), values))
    return readings, set(np.flatnonzero(odd).tolist())


def _parse(text: str, layout: Wide, numeric: list[int]) -> list[Any]:
    titles = [str(column) for column in range(len(layout.header.names))]
    types = {title: pa.float64() if int(title) in numeric else pa.string() for title in titles}
    table = csv.read_csv(
        pa.BufferReader(content := text.encode()),
        csv.ReadOptions(column_names=titles, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(delimiter=layout.header.separator, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=_NULLS,
            check_utf8=False,
            decimal_point="".join(layout.numbers.marks) or ".",
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _each(cells: Any, read: Callable[[str], object], kind: Any) -> Any:
    """Read each distinct cell once."""
    coded = cells.dictionary_encode(null_encoding="encode")
    distinct = np.array([read((cell or "").strip()) for cell in coded.dictionary.to_pylist()], kind)
    return distinct.take(_array(coded.indices, np.int32), axis=0)


def _array(cells: Any, kind: Any) -> Any:
    """PyArrow's own `to_numpy` imports pandas wherever that is installed."""
    return np.frombuffer(cells.buffers()[1], kind, len(cells) + cells.offset)[cells.offset :]


def _matters(flag: str, layout: Wide) -> bool:
    said = [("quality", flag), ("qualifier", flag)] if flag else []
    return any(layout.verdicts(said)) or "blank" in flag.casefold() or "spike" in flag.casefold()


def _station(labels: dict[str, str], table: TableReadings) -> str:
    name, stations = table.station(labels) or "", table.intake.stations
    known = name.isprintable() and (stations is None or name in stations)
    return name if known and not table.layout.quality_control(labels, []) else ""


def _times(cells: list[Any], roles: dict[str, int], table: TableReadings) -> Any:
    if "timestamp" not in roles and {"date", "time"} <= roles.keys():
        days, clocks = cells[roles["date"]], cells[roles["time"]]
    else:
        stamps = cells[next(roles[role] for role in ("timestamp", "date", "time") if role in roles)]
        between = "T" if stamps[0].as_py()[10:11] == "T" else " "
        days, clocks = _split(stamps, between)
        if len(clocks) != len(days):
            return np.empty(0)
    day_s, offset_s = _each(days, lambda day: _day(day, table), float).T
    clock_s, own_offset_s = _each(clocks, _clock, float).T
    local_s, zone = day_s + clock_s, table.header_zone or table.intake.zone
    if (changing := np.isnan(offset_s) & ~np.isnan(local_s)).any():
        hours, which = np.unique(local_s[changing] // HOUR_S * HOUR_S, return_inverse=True)
        offset_s[changing] = np.array([_offset_s(zone, hour, HOUR_S) for hour in hours])[which]
    return local_s - np.where(np.isnan(own_offset_s), offset_s, own_offset_s)


def _split(stamps: Any, between: str) -> tuple[Any, Any]:
    ends = _array(pc.find_substring(stamps, between), np.int32)
    if (end := int(ends.max())) == ends.min() > 0:  # the usual case, in half the time
        raw = stamps.view(pa.binary())
        days, clocks = pc.binary_slice(raw, 0, end), pc.binary_slice(raw, end + 1, 2**20)
        return days.view(pa.string()), clocks.view(pa.string())
    parts = pc.split_pattern(stamps, between, max_splits=1)
    return pc.list_slice(parts, 0, 1).flatten(), pc.list_slice(parts, 1, 2).flatten()


def _offset_s(zone: tzinfo, local_s: float, span_s: float) -> float:
    """The zone's offset through a span of local time, or NaN if it changes in or near that."""
    start = local_time(local_s, UTC).replace(tzinfo=zone).timestamp()
    changes = clocks_change(zone, (start - 2 * HOUR_S, start + span_s + 2 * HOUR_S))
    return nan if changes else local_s - start


def _day(cell: str, table: TableReadings) -> tuple[float, float]:
    """Its midnight as if in UTC, and the zone's offset unless that changes about then."""
    table.dates.learn([cell])
    try:
        day = date.fromisoformat(table.dates.iso(cell))
    except ValueError:
        return nan, nan
    if not 1800 < day.year < 2200:
        return nan, nan
    as_utc = (day.toordinal() - _EPOCH_DAY) * DAY_S
    return as_utc, _offset_s(table.header_zone or table.intake.zone, as_utc, DAY_S)


@lru_cache(maxsize=2**17)
def _clock(cell: str) -> tuple[float, float]:
    """Seconds since midnight, and its own offset if it has one."""
    if len(cell) <= 2:  # hours or minutes: the rest of the column says which
        return nan, nan
    try:
        stamp = Dates(None).iso(stamp_of({"date": "2000-01-01", "time": cell}))
        moment = datetime.fromisoformat(stamp)
    except (ValueError, Undecided):
        return nan, nan
    if ":" not in stamp or not stamp.startswith("2000-01-01") or moment.microsecond:
        return nan, nan
    offset = moment.utcoffset()
    seconds = moment.hour * HOUR_S + moment.minute * 60 + moment.second
    return seconds, nan if offset is None else offset.total_seconds()


def _values(cells: list[Any], layout: Wide, numeric: list[int], odd: Any) -> list[dict[str, Value]]:
    """Each row's values. Rows with one that the gate would refuse, or with none, become odd."""
    columns, empty = {}, np.ones(len(odd), bool)
    for column in numeric:
        found, numbers = layout.measured[column], _array(cells[column], np.float64)
        missing = np.isin(numbers, list(NO_DATA_MARKS))
        if cells[column].null_count:
            valid = np.frombuffer(cells[column].buffers()[0], np.uint8)
            missing |= np.unpackbits(valid, count=len(numbers), bitorder="little") == 0
        if found.convert != SAME:
            with np.errstate(all="ignore"):
                scale, offset = found.convert
                numbers = np.rint((numbers * scale + offset) * ROUNDING) / ROUNDING
        _, lowest, highest = QUANTITIES.get(found.name, Quantity(""))
        odd |= ~(missing | ((numbers >= lowest) & (numbers <= highest)))
        if column not in layout.numeric:  # its first numbers
            odd |= ~missing
        if not missing.all():
            columns[found.name] = numbers, missing
            empty &= missing
    odd |= empty
    # Filling a column at a time takes half as long as making each row's dict from its cells.
    blank: dict[str, Value] = dict.fromkeys(columns, 0.0)
    rows = [blank.copy() for _ in range(len(odd))]
    for name, (numbers, missing) in columns.items():
        for row, number in zip(rows, memoryview(numbers), strict=True):
            row[name] = number
        for index in np.flatnonzero(missing).tolist():
            del rows[index][name]
    return rows
