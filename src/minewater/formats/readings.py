"""The readings in a JSON Lines or CSV file."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from tqdm import tqdm

from minewater.errors import UserError
from minewater.formats.dates import DateOrder, iso_times
from minewater.formats.table import TIME_COLUMNS, Table, read_table
from minewater.formats.text import read_text
from minewater.readings import Gate, Reading, Rejected, decode_json
from minewater.times import day_start, site_day

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)


@dataclass(frozen=True)
class Hints:
    """What a file may not say for itself."""

    station: str | None = None
    timezone: tzinfo | None = None
    date_order: DateOrder | None = None


@dataclass
class Contents:
    readings: list[Reading] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")


def read_readings(
    path: Path, hints: Hints, site_zone: tzinfo = UTC, stations: Collection[str] | None = None
) -> Contents:
    """Read a file in its own order. With `stations`, readings of any other are rejected."""
    text = read_text(path)
    contents = Contents()
    station = hints.station or _default_station(path, stations)
    if is_json(path, text):
        records = _json_records(text, station)
    else:
        table = read_table(path, text)
        if station is None and "station" not in table.columns:
            raise UserError(f"{path} has no `station` column: name its station with --station")
        station = hints.station if "station" in table.columns else station
        records = _table_records(table, station, hints.date_order)
        contents.notes = table.notes

    zone = hints.timezone or site_zone
    gate = Gate(zone, stations)
    for line, record in tqdm(records, path.name, unit=" rows", delay=2, leave=False, disable=None):
        reading, rejected = (None, record) if isinstance(record, Rejected) else gate.admit(record)
        if reading:
            if reading.whole_day and zone is not site_zone:
                reading.time = day_start(site_day(reading.time, zone), site_zone)
            contents.readings.append(reading)
        if rejected:
            rejected.reason = f"{path}, line {line}: {rejected.reason}"
            contents.rejected.append(rejected)
    if not contents.readings and not contents.rejected:
        raise UserError(f"{path} holds no readings")
    return contents


def _default_station(path: Path, stations: Collection[str] | None) -> str | None:
    if stations is None or path.stem in stations:
        return path.stem
    return next(iter(stations)) if len(stations) == 1 else None


def _json_records(text: str, station: str | None) -> Iterator[tuple[int, object]]:
    try:
        documents = [(1, decode_json(text))]  # one array, as the HTTP route takes
    except ValueError:
        documents = []
    for line, document in documents or _json_lines(text):
        for record in document if isinstance(document, list) else [document]:
            if isinstance(record, dict):
                record.setdefault("station", station)
            yield line, record


def _json_lines(text: str) -> Iterator[tuple[int, object]]:
    for line, row in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        if row.strip():
            try:
                yield line, decode_json(row)
            except ValueError as error:
                yield line, Rejected("format", str(error))


def _table_records(
    table: Table, station: str | None, order: DateOrder | None
) -> Iterator[tuple[int, object]]:
    name = next((name for name in TIME_COLUMNS if name in table.columns), None)
    if name is None:
        raise UserError(f"{table.path} has no column for the time: name it `time` or `date`")
    stamps = table.columns[name]
    if name == "date":
        stamps = [
            clock
            if len(clock) > len("12:00:00.000+08:00")
            else f"{day} {_with_colon(clock)}".strip()
            for day, clock in zip(stamps, table.labels("time"), strict=True)
        ]
    try:
        stamps = iso_times(stamps, table.lines, order)
    except ValueError as error:
        raise UserError(f"{table.path}, {error}") from None
    dates_only = name == "date" and "time" not in table.columns
    if dates_only and all(stamp[10:] in (" 00:00:00", " 00:00", "T00:00:00") for stamp in stamps):
        stamps = [stamp[:10] for stamp in stamps]  # a spreadsheet added midnight to each date

    for line, fault in table.broken:
        yield line, Rejected("format", fault)
    labels = table.labels("station"), table.labels("forecast")
    rows = zip(table.lines, stamps, table.measurements(), *labels, strict=True)
    weather: dict[tuple[str, ...], str] = {}
    for line, stamp, values, named, forecast in rows:
        for quantity in ("precip_mm", "air_temp_c") if len(stamp) == len("2027-03-01") else ():
            key = named, stamp, forecast, quantity
            if quantity in values and weather.setdefault(key, values[quantity]) != values[quantity]:
                raise UserError(
                    f"{table.path}, line {line}: {stamp} has more than one {quantity}: "
                    "keep one row a day, or put the time of day in a `time` column"
                )
        if values:
            record = {"station": named or station, "time": stamp, "values": values}
            yield line, record | {"forecast": _FLAGS.get(forecast.casefold(), forecast)}


def _with_colon(clock: str) -> str:
    return f"{clock[:-2]}:{clock[-2:]}" if clock.isdecimal() and len(clock) in (3, 4) else clock
