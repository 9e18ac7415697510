"""Gives each row of a table its station and time, and so makes it a reading."""

import re
from collections.abc import Generator, Iterator

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import join
from minewater.core.quantities import MAX_NAME_LENGTH
from minewater.core.readings import Reading, Rejected
from minewater.core.words import say
from minewater.formats import rain, tally
from minewater.formats.chunks import Chunk, Intake, Resume, TableStart
from minewater.formats.layout import Row
from minewater.formats.lines import Fault, Lines
from minewater.formats.long import Long
from minewater.formats.repeats import check_repeats
from minewater.formats.row_stations import RowStations
from minewater.formats.row_times import RowTimes
from minewater.formats.spare_columns import SpareColumns
from minewater.formats.table import Table
from minewater.formats.text import Block, Place
from minewater.formats.wide import Wide
from minewater.site.hints import setting

# Below this, loading PyArrow takes longer than it saves.
QUICK_FROM_CHARS = 2**18
# A lab's result may outrank one that is added later, so its file is read from the start again.
REREAD_BYTES = 2**22

_DAY_NUMBER = re.compile(r"\d{5}(?:[.,]\d+)?")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)


def table_chunks(first: Table, intake: Intake, own_name: str, resume: Resume) -> Iterator[Chunk]:
    """The readings of a file's or a sheet's tables, from where `resume` says."""
    going_on: Resume | None = resume
    while going_on is not None:
        table, place = first, Place(int(going_on.position), going_on.line)
        if start := going_on.table:
            table = first.following(Place(int(start.position), start.line), start.header_line)
            if table.is_empty and table.text.growing:
                return  # its header may not be whole yet
        if place != table.text.start:
            table.layout.drain()  # what there is to say of the header has been said
        going_on = yield from TableReadings(table, intake, own_name, going_on).chunks(place)


class TableReadings:
    def __init__(self, table: Table, intake: Intake, own_name: str, resume: Resume) -> None:
        self.table, self.layout, self.intake = table, table.layout, intake
        self.layout.numbers.marks |= set(resume.decimal_marks)
        self.times = RowTimes(table, intake, resume)
        self.spare = SpareColumns(self.layout, table.opening.rows)
        self.stations = RowStations(table, intake, own_name)
        if self.times.sub_daily and isinstance(self.layout, Wide):
            rain.leave_out_counters(self.layout)
        self._start, self._large = resume.table, False

    def chunks(self, place: Place) -> Generator[Chunk, None, Resume | None]:
        """Returns where the next table begins, if there is one."""
        text, faults, held, since = self.table.text, [], False, place.line
        of_a_lab = not self.times.has_clock or self.layout.has("sample_id", "fraction")
        if isinstance(self.layout, Long) and of_a_lab and place.position < REREAD_BYTES:
            self.layout.from_line, place = since, text.start
        for block in text.blocks(place):
            place = block.end
            if chunk := self._quickly(block):
                yield chunk
                continue
            lines = self.table.lines(block)
            faults += [fault for fault in lines.faults if fault[0] >= since]
            self.spare.see_rows(lines.rows)
            self.table.take(lines)
            if lines.next_header:
                place = text.place_of(block, lines.next_title)
                chunk = self._chunk(self.layout.release(last=True) or [], faults, place)[0]
                start = TableStart(str(place.position), place.line, lines.next_header)
                chunk.resume = replace(chunk.resume, table=start, has_clock=False, latest={})
                yield chunk
                return chunk.resume
            rows = self.layout.release(last=len(faults) > 10_000)
            if not (held := rows is None):
                yield self._chunk(rows or [], faults, place)[0]
                faults = []
        if held:
            yield self._chunk(self.layout.release(last=True) or [], faults, place)[0]
        return None

    def _quickly(self, block: Block) -> Chunk | None:
        """A logger's plain rows are read in bulk, and only its odd ones singly."""
        self._large |= len(block.text) >= QUICK_FROM_CHARS
        if not self._large or not self.times.has_clock or not isinstance(self.layout, Wide):
            return None
        if self.table.opening.next_header or (self.table.opening.faults and block.first_line == 1):
            return None
        from minewater.formats.bulk import read_in_bulk

        skipped = max(self.table.header.last_line + 1 - block.first_line, 0)
        text, first_line = block.text.split("\n", skipped)[-1], block.first_line + skipped
        count = block.end.line - first_line
        bulk = read_in_bulk(text, count, self.layout, self.times, self.stations, self.spare)
        if not bulk:
            return None
        readings, odd = bulk
        lines = self._odd_lines(text, first_line, set(np.flatnonzero(odd).tolist()))
        if lines.next_header or lines.left_out:
            return None  # a header or a remark may bear on the plain rows after it
        self.table.take(lines)
        chunk, read_singly = self._chunk(self.layout.release(last=False), lines.faults, block.end)
        chunk.tally.read += len(readings)
        if read_singly:
            order = np.argsort(np.append(first_line + np.flatnonzero(~odd), read_singly))
            readings = join([readings, chunk.readings]).take(order)
        for reading in readings[-200:]:
            self.times.remember(reading)
        chunk.readings, chunk.resume.latest = readings, dict(self.times.latest)
        return chunk

    def _odd_lines(self, text: str, first_line: int, odd: set[int]) -> Lines:
        span = range(min(odd), max(odd) + 1) if odd else range(0)
        texts = text.split("\n", span.stop) if odd else []
        rest = "".join(f"{texts[n]}\n" if n in odd else "\n" for n in span)
        return self.table.lines(Block(rest, first_line + span.start, Place()))

    def _chunk(self, rows: list[Row], faults: list[Fault], end: Place) -> tuple[Chunk, list[int]]:
        """The chunk, and the line of each of its readings."""
        layout, chunk = self.layout, Chunk()
        chunk.rejected = [
            Rejected("format", f"{layout.name}, line {n}: {why}") for n, why in faults
        ]
        layout.tally.rejected += len(faults)
        for row in rows:
            if not (row.values or row.faults) and row.results is None:
                layout.leave_out(row.line, tally.NO_VALUE)
        rows = [row for row in rows if row.values or row.faults]
        self.stations.learn(row.labels for row in rows)
        kept, stamps = [], []
        for own in zip(rows, self.times.stamps(rows), strict=True):
            for row, stamp in (*rain.share_over_days(*own, layout), own):
                reading = self._admit(row, stamp, chunk)
                layout.count(row, reading.values if reading else ())
                if reading:
                    kept.append(row)
                    stamps.append(stamp)
        self.times.end_days(stamps, self.intake.admitted)
        check_repeats(kept, self.intake.admitted, layout, self.spare)

        chunk.readings = self.intake.take_batch()
        chunk.rows_left_out = layout.not_water.total()
        chunk.lost = dict(layout.lost)
        chunk.notes, chunk.columns, chunk.tally = layout.drain()
        chunk.resume = Resume(
            position=str(end.position),
            line=end.line,
            date_order=self.times.dates.order,
            decimal_marks="".join(sorted(layout.numbers.marks)),
            has_clock=self.times.has_clock,
            near_clock_change=self.intake.near_clock_change(),
            table=self._start,
            latest=dict(self.times.latest),
        )
        return chunk, [row.line for row in kept]

    def _admit(self, row: Row, stamp: str, chunk: Chunk) -> Reading | None:
        where, station = (
            say("at-line", path=self.layout.name, line=row.line),
            self.stations.of(row.labels),
        )
        stations = self.intake.stations
        known = station if stations is None or station in stations else None
        if row.faults:
            reason = f"{where}: {'; '.join(list(row.faults.values())[:8])}"
            chunk.rejected.append(Rejected("value", reason, known, 0.0, tuple(row.faults)))
        if not row.values:
            return None
        if not station:
            reason = f"{where}: {say('row-no-station', setting=setting('station'))}"
            chunk.rejected.append(Rejected("station", reason, None, 0, tuple(row.values)))
            return None
        if _DAY_NUMBER.fullmatch(stamp):
            reason = f"{where}: {say('day-number', stamp=stamp)}"
            chunk.rejected.append(Rejected("time", reason, known, 0, tuple(row.values)))
            return None
        forecast = row.labels.get("forecast", "")
        record = {"station": station, "time": stamp, "values": row.values}
        flag: dict[str, object] = {"forecast": _FLAGS.get(forecast.casefold(), forecast)}
        flag["issued"] = row.labels.get("issued") or None
        if reading := self.intake.admit(record | flag, where, chunk):
            reading.trimmed |= bool(row.faults)
            reading.sample_id = row.labels.get("sample_id", "")[:MAX_NAME_LENGTH]
            if row.units or row.reported:
                kept = reading.values
                reading.units = {n: unit for n, unit in row.units.items() if n in kept} or None
                reading.reported = {n: r for n, r in row.reported.items() if n in kept} or None
        return reading
