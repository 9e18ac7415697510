"""Reads a block of plain logger rows with PyArrow, many times faster than row by row.

It decides nothing itself. Each distinct day, time of day, station and flag goes through the code
that reads single rows, and a row with anything odd in it is handed back to that code.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from itertools import compress
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from minewater.core.batch import ROW, Batch, Extra
from minewater.core.gate import MAX_VALUES
from minewater.core.readings import Reading
from minewater.core.series.registry import quantity_of
from minewater.core.series.units import SAME
from minewater.core.times import DAY_S, HOUR_S, local_time
from minewater.core.values import standard_name
from minewater.formats.about_results import role_by_cells
from minewater.formats.cells import is_result
from minewater.formats.chunks import clocks_change
from minewater.formats.dates import Dates, has_time_of_day, stamp_of
from minewater.formats.layout import Row
from minewater.formats.no_data import MISSING
from minewater.formats.numbers import Undecided
from minewater.formats.row_stations import RowStations
from minewater.formats.row_times import RowTimes, is_nearly_a_day
from minewater.formats.spare_columns import SpareColumns
from minewater.formats.wide import Wide

_PLAIN_ROLES = {"timestamp", "date", "time", "station", "place", "quality", "status"}
_PLAIN_ROLES |= {"year", "month", "day", "day_of_year", "hour", "minute"}
_PAIR = np.dtype((float, 2))
_EPOCH_DAY = date(1970, 1, 1).toordinal()


def read_in_bulk(
    text: str, lines: int, layout: Wide, clock: RowTimes, places: RowStations, spare: SpareColumns
) -> tuple[Batch[Reading], Any] | None:
    """A reading for each plain line, and a mask of the other lines."""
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
        or layout.varies
        or clock.standard_time
        or len(marks) > 1
        or (not marks and separator != "," and "." in text)
        or not text.endswith("\n")
    ):
        return None
    numeric = [column for column in layout.measured if column not in layout.wordy]
    numeric = [c for c in numeric if c in layout.numeric or c not in spare.watched]
    if not set(numeric).isdisjoint(spare.watched):
        return None
    try:
        cells = _parse(text, layout, numeric)
        times = _times(cells, roles, clock)
    except (pa.ArrowException, Undecided):
        return None
    if len(times) != lines:
        return None  # a cell holds a line break, or a time has no date
    odd = np.isnan(times)
    for column in spare.watched:
        spare.see(column, _distinct(cells[column]))
    for column in layout.measured.keys() - numeric:
        odd |= _each(cells[column], is_result, bool)
    for column in layout.unused.seen.keys() - numeric:  # its first mark may come late
        title, said = layout.header.names[column], layout.unused.seen[column]
        if not said and role_by_cells(title, set(_distinct(cells[column])) - MISSING):
            return None
    flags = [
        *layout.flag_columns,
        *(n for n, r in layout.roles.items() if r in ("quality", "status")),
    ]
    for column in flags:
        odd |= _each(cells[column].cast(pa.string()), lambda f: _matters(f, layout), bool)

    role = "station" if "station" in roles else "place"
    if role in roles:
        coded = cells[roles[role]].dictionary_encode()
        labels = [{role: name.strip()} for name in coded.dictionary.to_pylist()]
        which = _array(coded.indices, np.int32)
    else:
        labels, which = [{}], np.zeros(lines, np.int32)
    places.learn(labels)
    known, codes = np.unique([_station(own, layout, places) for own in labels], return_inverse=True)
    odd |= (known == "")[codes := codes[which]]
    names, values, units = _values(cells, layout, numeric, odd)
    if not (np.diff(times, prepend=max(clock.latest.values(), default=-np.inf)) > 0).all():
        if _steps_back_to_midnight(times, clock):
            return None
        _mark_repeats(values, codes, times, odd)
    plain = ~odd if odd.any() else slice(None)
    return _batch(known, codes[plain], times[plain], names, values[plain], units), odd


def _steps_back_to_midnight(times: Any, clock: RowTimes) -> bool:
    """Whether a row may be a midnight that has the date of the day before."""
    known = np.concatenate([sorted(clock.latest.values())[-1:], times[~np.isnan(times)]])
    steps = np.diff(known)
    return any(map(is_nearly_a_day, np.unique(-steps[steps < 0])))


def _mark_repeats(values: Any, stations: Any, times: Any, odd: Any) -> None:
    """Rows of one station and time are odd if their values differ."""
    order = np.lexsort((times, stations))
    same = (np.diff(times[order]) == 0) & (np.diff(stations[order]) == 0)
    ones, others = order[:-1][same], order[1:][same]
    alike = np.isclose(values[ones], values[others], 0, 0, equal_nan=True).all(axis=1)
    for one, other, agree in zip(ones.tolist(), others.tolist(), alike.tolist(), strict=True):
        if odd[one] or odd[other] or not agree:
            odd[one] = odd[other] = True


def _parse(text: str, layout: Wide, numeric: list[int]) -> list[Any]:
    titles = [str(column) for column in range(len(layout.header.names))]
    types = {title: pa.float64() if int(title) in numeric else pa.string() for title in titles}
    words = layout.numbers.no_data.words
    nulls = {form(word) for word in words for form in (str, str.upper, str.title)} | {"NaN"}
    table = csv.read_csv(
        pa.BufferReader(content := text.encode()),
        csv.ReadOptions(column_names=titles, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(delimiter=layout.header.separator, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=sorted(nulls),
            check_utf8=False,
            decimal_point="".join(layout.numbers.marks) or ".",
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _each(cells: Any, read: Callable[[str], object], kind: Any) -> Any:
    """Read each distinct cell once."""
    coded = cells.dictionary_encode(null_encoding="encode")
    texts = coded.dictionary.to_pylist()
    distinct = np.fromiter((read((cell or "").strip()) for cell in texts), kind, len(texts))
    return distinct.take(_array(coded.indices, np.int32), axis=0)


def _distinct(cells: Any) -> list[str]:
    return [(cell or "").strip() for cell in cells.unique().to_pylist()]


def _array(cells: Any, kind: Any) -> Any:
    """PyArrow's own `to_numpy` imports pandas wherever that is installed."""
    return np.frombuffer(cells.buffers()[1], kind, len(cells) + cells.offset)[cells.offset :]


def _matters(flag: str, layout: Wide) -> bool:
    said = [("quality", flag), ("qualifier", flag)] if flag else []
    return any(layout.verdicts(said)) or "blank" in flag.casefold() or "spike" in flag.casefold()


def _station(labels: dict[str, str], layout: Wide, places: RowStations) -> str:
    name = places.of(labels) or ""
    known = name.isprintable() and (places.known is None or name in places.known)
    return name if known and not layout.quality_control(labels, []) else ""


def _times(cells: list[Any], roles: dict[str, int], clock: RowTimes) -> Any:
    if "timestamp" not in roles and {"date", "time"} <= roles.keys():
        days, clocks = cells[roles["date"]], cells[roles["time"]]
    else:
        stamps = cells[next(roles[role] for role in ("timestamp", "date", "time") if role in roles)]
        between = "T" if stamps[0].as_py()[10:11] == "T" else " "
        days, clocks = _split(stamps, between)
        if len(clocks) != len(days):
            return np.empty(0)
    day_s, offset_s = _each(days, lambda day: _day(day, clock), _PAIR).T
    clock_s, own_offset_s = _each(clocks, _clock, _PAIR).T
    local_s, zone = day_s + clock_s, clock.zone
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


@lru_cache(maxsize=2**14)
def _offset_s(zone: tzinfo, local_s: float, span_s: float) -> float:
    """The zone's offset through a span of local time, or NaN if it changes in or near that."""
    start = local_time(local_s, UTC).replace(tzinfo=zone).timestamp()
    changes = clocks_change(zone, (start - 2 * HOUR_S, start + span_s + 2 * HOUR_S))
    return nan if changes else local_s - start


def _day(cell: str, clock: RowTimes) -> tuple[float, float]:
    """Its midnight as if in UTC, and the zone's offset unless that changes about then."""
    clock.dates.learn([cell])
    try:
        day = date.fromisoformat(clock.dates.iso(cell))
    except ValueError:
        return nan, nan
    if not 1800 < day.year < 2200:
        return nan, nan
    as_utc = (day.toordinal() - _EPOCH_DAY) * DAY_S
    return as_utc, _offset_s(clock.zone, as_utc, DAY_S)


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
    if not has_time_of_day(stamp) or not stamp.startswith("2000-01-01") or moment.microsecond:
        return nan, nan
    offset = moment.utcoffset()
    seconds = moment.hour * HOUR_S + moment.minute * 60 + moment.second
    return seconds, nan if offset is None else offset.total_seconds()


def _values(
    cells: list[Any], layout: Wide, numeric: list[int], odd: Any
) -> tuple[list[str], Any, dict[str, str]]:
    """The quantities, a matrix of them with NaN where one is missing, and their stated units.

    Rows with a value that the gate would refuse, or with none, become odd.
    """
    marks, stated = np.array([*layout.numbers.no_data.numbers]), Row(0, {}, [])
    columns, empty = {}, np.ones(len(odd), bool)
    for column in numeric:
        found, numbers = layout.measured[column], _array(cells[column], np.float64)
        missing = np.abs(numbers) >= np.abs(marks).min()
        if missing.any():
            missing[missing] = np.isin(numbers[missing], marks)
        if cells[column].null_count:
            valid = np.frombuffer(cells[column].buffers()[0], np.uint8)
            missing |= np.unpackbits(valid, count=len(numbers), bitorder="little") == 0
        if found.convert != SAME:
            with np.errstate(all="ignore"):
                numbers = found.convert.apply(numbers, np.rint)
        lowest, highest = quantity_of(found.name).possible
        odd |= ~(missing | ((numbers >= lowest) & (numbers <= highest)))
        if column not in layout.numeric:  # its first numbers
            odd |= ~missing
        if not missing.all():
            columns[found.name] = numbers, missing
            empty &= missing
            stated.put(found, 0.0)
    odd |= empty
    for name, (_, missing) in columns.items():
        if (standard := standard_name(name)) != name:  # it stands in where that is missing
            odd |= ~missing & (columns[standard][1] if standard in columns else True)
    values = np.empty((len(odd), len(columns)))
    for place, (numbers, missing) in enumerate(columns.values()):
        values[:, place] = np.where(missing, nan, numbers)
    return list(columns), values, stated.units


def _batch(
    stations: Any, codes: Any, times: Any, names: list[str], values: Any, units: dict[str, str]
) -> Batch[Reading]:
    rows, present = np.zeros(len(times), ROW), ~np.isnan(values)
    used = np.bincount(codes, minlength=len(stations)) > 0
    rows["station"], rows["time"] = (np.cumsum(used) - 1)[codes], times
    panels = [tuple(names)]
    if not present.all():
        bits = np.packbits(present, axis=1)
        patterns = bits.view(f"V{bits.shape[1]}").ravel()
        _, firsts, rows["panel"] = np.unique(patterns, return_index=True, return_inverse=True)
        panels = [tuple(compress(names, present[first])) for first in firsts]
    extras = [Extra()]
    if units:
        extras += [Extra(units={n: units[n] for n in own if n in units} or None) for own in panels]
        rows["extra"] = rows["panel"] + 1
    return Batch(stations[used].tolist(), panels, extras, rows, values[present])
