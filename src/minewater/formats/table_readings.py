"""Gives each row of a table its station and time, and so makes it a reading."""

import re
from collections.abc import Iterator
from datetime import UTC, tzinfo

from minewater.errors import UserError, quote
from minewater.formats.chunks import Chunk, Intake, Resume
from minewater.formats.dates import Dates, in_zone, stamp_of, stated_zone, zone_called
from minewater.formats.header import TIME_ROLES
from minewater.formats.layout import Row
from minewater.formats.long import Long
from minewater.formats.names import hinted
from minewater.formats.numbers import Undecided
from minewater.formats.table import Fault, Table
from minewater.formats.text import Block, Place
from minewater.formats.wide import Wide
from minewater.hints import setting
from minewater.quantities import MAX_NAME_LENGTH
from minewater.readings import Reading, Rejected

# Below this, loading PyArrow takes longer than it saves.
QUICK_FROM_CHARS = 2**18
# A lab's result may outrank one that is added later, so its file is read from the start again.
REREAD_BYTES = 2**22

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)
_ZONE_NAME = re.compile(r"\b(?:LST|SAST|(?:[ACEMPH]|AK|A[ECW])[SD]T)\b(?!\.)")
_MIDNIGHT = ("", " 00:00:00", " 00:00", "T00:00:00", "T00:00")


class TableReadings:
    def __init__(self, table: Table, intake: Intake, own_name: str, resume: Resume) -> None:
        """`own_name` is the file's or the sheet's, which may be a station's."""
        self.table, self.layout, self.intake = table, table.layout, intake
        layout, hints, name = table.layout, intake.hints, table.text.name
        if not layout.has(*TIME_ROLES):
            raise UserError(
                f"{name} has no column for the time: name it `time` or `date`, "
                f"or say which it is with {setting('columns')}"
            )
        layout.numbers.marks |= set(resume.decimal_marks)
        self.dates = Dates(hints.date_order, resume.date_order)
        self.dates.look_ahead = self._learn_dates
        first = [layout.labels(cells) for _, cells in table.first_lines]
        self.dates.learn(map(stamp_of, first))
        self._has_clock = resume.has_clock or layout.has("timestamp", "time", "hour")
        self._large = False
        self._daily: dict[tuple[object, ...], object] = {}

        self.header_zone, self.standard_time = self._zone_in_header()

        stations, logger = intake.stations, table.header.logger or ""
        logger = hinted(hints.station_names, logger) or logger
        self._default = intake.default_station(logger if logger in (stations or ()) else own_name)
        self._chosen = bool(hints.station) or own_name in (stations or ())
        self._places = {labels.get("place", "") for labels in first} - {""}
        unnamed = self._default is None and not layout.has("station", "place")
        if unnamed and not any(map(self.station, first)):
            raise UserError(
                f"{name} has no `station` column: name its station with {setting('station')}"
            )

    def _zone_in_header(self) -> tuple[tzinfo | None, bool]:
        """The zone that the header states, and whether it says only that clocks never change."""
        header, zone = self.table.header, self.intake.zone
        about_time = " ".join(
            cell
            for column, role in self.layout.roles.items()
            if role in TIME_ROLES and column >= 0
            for cell in (header.names[column], *header.units[column : column + 1])
        )
        name = "".join(_ZONE_NAME.findall(about_time.upper())[:1])
        if (stated := stated_zone(about_time) or zone_called(name, zone)) or not name:
            return stated, False
        ask = f"give the zone with {setting('timezone')}"
        if name != "LST" and not self.intake.hints.timezone:
            raise UserError(f"{self.table.text.name}: its times are in {name}, not {zone}: {ask}")
        if zone is UTC:
            self.layout.note(f"its times are local standard time: {ask}")
        return None, name.endswith("ST")

    def _learn_dates(self) -> None:
        for lines in self.table.all_lines():
            self.dates.learn(stamp_of(self.layout.labels(cells)) for _, cells in lines)
            if self.dates.order:
                return

    def chunks(self, place: Place) -> Iterator[Chunk]:
        faults: list[Fault] = []
        held, since = False, place.line
        of_a_lab = not self._has_clock or self.layout.has("sample_id", "fraction")
        if isinstance(self.layout, Long) and of_a_lab and place.position < REREAD_BYTES:
            self.layout.from_line, place = since, Place()
        for block in self.table.text.blocks(place):
            place = block.end
            if chunk := self._quickly(block):
                yield chunk
                continue
            lines, broken = self.table.lines(block)
            faults += [fault for fault in broken if fault[0] >= since]
            self.layout.take(lines)
            rows = self.layout.release(last=len(faults) > 10_000)
            if not (held := rows is None):
                yield self._chunk(rows or [], faults, place)[0]
                faults = []
        if held:
            yield self._chunk(self.layout.release(last=True) or [], faults, place)[0]

    def _quickly(self, block: Block) -> Chunk | None:
        """A logger's plain rows are read in bulk, and only its odd ones singly."""
        self._large |= len(block.text) >= QUICK_FROM_CHARS
        if not self._large or not self._has_clock or not isinstance(self.layout, Wide):
            return None
        from minewater.formats.bulk import read_in_bulk

        skipped = max(self.table.header.last_line + 1 - block.first_line, 0)
        text, first_line = block.text.split("\n", skipped)[-1], block.first_line + skipped
        if not (bulk := read_in_bulk(text, block.end.line - first_line, self, self.layout)):
            return None
        readings, odd = bulk
        texts = text.split("\n") if odd else []
        rest = "\n".join(texts[n] if n in odd else "" for n in range(len(texts)))
        lines, faults = self.table.lines(Block(rest + "\n", first_line, block.end))
        self.layout.take(lines)
        chunk, by_line = self._chunk(self.layout.release(last=False), faults, block.end)
        if odd:
            placed = (
                by_line.get(first_line + n) if n in odd else reading
                for n, reading in enumerate(readings)
            )
            readings = [reading for reading in placed if reading]
        chunk.readings = readings
        return chunk

    def _chunk(
        self, rows: list[Row], faults: list[Fault], end: Place
    ) -> tuple[Chunk, dict[int, Reading]]:
        name, chunk, by_line = self.table.text.name, Chunk(), {}
        chunk.rejected = [Rejected("format", f"{name}, line {n}: {why}") for n, why in faults]
        rows = [row for row in rows if row.values or row.faults]
        self._places |= {row.labels.get("place", "") for row in rows[:1000]} - {""}
        self._daily.clear()
        stations = self.intake.stations
        for row, stamp in zip(rows, self._stamps(rows), strict=True):
            where, station = f"{name}, line {row.line}", self.station(row.labels)
            known = station if stations is None or station in stations else None
            if row.faults:
                reason = f"{where}: {'; '.join(list(row.faults.values())[:8])}"
                chunk.rejected.append(Rejected("value", reason, known, 0.0, tuple(row.faults)))
            if not row.values:
                continue
            if re.fullmatch(r"\d{5}(?:[.,]\d+)?", stamp):
                reason = f"{stamp} is a spreadsheet's day number: format the column as dates"
                names = tuple(row.values)
                chunk.rejected.append(Rejected("time", f"{where}: {reason}", known, 0, names))
                continue
            forecast = row.labels.get("forecast", "")
            if len(stamp) == len("2027-03-01"):
                self._check_daily(row, (station, stamp, forecast))
            record = {"station": station, "time": stamp, "values": row.values}
            flag = {"forecast": _FLAGS.get(forecast.casefold(), forecast)}
            if reading := self.intake.admit(record | flag, where, chunk):
                reading.trimmed |= bool(row.faults)
                reading.sample_id = row.labels.get("sample_id", "")[:MAX_NAME_LENGTH]
                reading.units = {n: row.units[n] for n in row.units if n in reading.values} or None
                reading.reported = {
                    n: row.reported[n] for n in row.reported if n in reading.values
                } or None
                by_line[row.line] = reading
        chunk.rows_left_out = self.layout.left_out.total()
        chunk.lost = dict(self.layout.lost)
        chunk.notes, chunk.columns = self.layout.drain()
        chunk.resume = Resume(
            position=str(end.position),
            line=end.line,
            date_order=self.dates.order,
            decimal_marks="".join(sorted(self.layout.numbers.marks)),
            has_clock=self._has_clock,
            near_clock_change=self.intake.near_clock_change(),
        )
        return chunk, by_line

    def _stamps(self, rows: list[Row]) -> list[str]:
        stamps = [stamp_of(row.labels) for row in rows]
        self.dates.learn(stamps)
        for n, row in enumerate(rows):
            try:
                stamps[n] = self.dates.iso(stamps[n])
            except Undecided as error:
                raise UserError(f"{self.table.text.name}, line {row.line}: {error}") from None
        self._has_clock |= any(s[10:] not in _MIDNIGHT and s[4:5] == "-" for s in stamps)
        if not self._has_clock:  # a spreadsheet added midnight to each date
            return [stamp[:10] if stamp[10:] in _MIDNIGHT else stamp for stamp in stamps]
        return [self._zoned(stamp, row.labels) for stamp, row in zip(stamps, rows, strict=True)]

    def _zoned(self, stamp: str, labels: dict[str, str]) -> str:
        if code := labels.get("zone") or labels.get("us_zone"):
            if zone := stated_zone(code, american="us_zone" in labels):
                return in_zone(stamp, zone)
            if not self.intake.hints.timezone and len(stamp) > len("2027-03-01"):
                raise UserError(
                    f"{self.table.text.name}: the time zone {quote(code)} could be several: "
                    f"give it with {setting('timezone')}"
                )
        if self.header_zone or self.standard_time:
            return in_zone(stamp, self.header_zone or self.intake.zone, self.standard_time)
        return stamp

    def _check_daily(self, row: Row, day: tuple[object, ...]) -> None:
        """Hours that have lost their time of day would each replace the last."""
        for quantity in row.values.keys() & {"precip_mm", "air_temp_c"}:
            value = row.values[quantity]
            if self._daily.setdefault((*day, quantity), value) != value:
                raise UserError(
                    f"{self.table.text.name}, line {row.line}: {day[1]} has more than one "
                    f"{quantity}: keep one row a day, or put the time of day in a `time` column"
                )

    def station(self, labels: dict[str, str]) -> str | None:
        hints, stations = self.intake.hints, self.intake.stations or ()
        for role in ("station", "place", "point", "sample_id"):
            if not (name := labels.get(role)):
                continue
            if hints.station_names and (renamed := hinted(hints.station_names, name)):
                return renamed
            if role == "station" or (name in stations and (role == "place" or not self._chosen)):
                return name
            if role == "place":
                # An agency's name for the file's only station gives way to the user's.
                return self._default if self._chosen and len(self._places) == 1 else name
        return hints.station if self.layout.has("station") else self._default
