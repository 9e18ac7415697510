"""When each row of a table was measured: its date's order, its zone, and what midnight means."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise

from minewater.core.errors import UserError, quote
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from minewater.formats import title
from minewater.formats.chunks import Intake, Resume
from minewater.formats.dates import Dates, has_time_of_day, order_in, stamp_of, without_midnight
from minewater.formats.header import TIME_ROLES
from minewater.formats.layout import Row
from minewater.formats.numbers import Undecided
from minewater.formats.table import Table
from minewater.formats.zones import in_zone, stated_zone, zone_called
from minewater.site.hints import setting

MOST_STATIONS = 1000  # whose latest time is remembered

_ZONE_NAME = re.compile(r"\b(?:LST|SAST|(?:[ACEMPH]|AK|A[ECW])[SD]T)\b(?!\.)")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class RowTimes:
    def __init__(self, table: Table, intake: Intake, resume: Resume) -> None:
        self._table, self._layout, self._intake = table, table.layout, intake
        layout, header = table.layout, table.header
        if not layout.has(*TIME_ROLES):
            raise UserError(
                f"{layout.name} has no column for the time: name it `time` or `date`, "
                f"or say which it is with {setting('columns')}"
            )
        roles = {n: role for n, role in layout.roles.items() if role in TIME_ROLES and n >= 0}
        columns = [n for n, role in roles.items() if role == "timestamp"] or roles
        about = " ".join(c for n in columns for c in (header.names[n], *header.units[n : n + 1]))
        self.dates = Dates(intake.hints.date_order, resume.date_order, order_in(about))
        self.dates.look_ahead = self._learn_dates
        self.stated_zone, self.standard_time = self._zone_in(about)
        self.has_clock = resume.has_clock or layout.has("timestamp", "time", "hour")
        self.latest = dict(resume.latest)

        self.sub_daily = False
        self._timed: set[tuple[str, str]] = set()  # what has come with a time of day, and where
        opening = [Row(line, layout.labels(cells), cells) for line, cells in table.opening.rows]
        stamps = [stamp_of(row.labels) for row in opening]
        self.dates.learn(stamps)
        with suppress(Undecided):  # the rows name the fault when they are read
            self._learn_pace(opening, list(map(self.dates.iso, stamps)))

    @property
    def zone(self) -> tzinfo:
        return self.stated_zone or self._intake.zone

    def _zone_in(self, about: str) -> tuple[tzinfo | None, bool]:
        """The zone that the header states, and whether it says only that clocks never change."""
        zone, given = self._intake.zone, self._intake.hints.timezone
        name = "".join(_ZONE_NAME.findall(about.upper())[:1])
        ask = f"give the zone with {setting('timezone')}"
        stated = stated_zone(about) or zone_called(name, zone)
        if not (stated or name or given) and (
            said := title.entry(self._table.header.above, "zone")
        ):
            stated = stated_zone(said) or zone_called(said, zone)
            if not stated:
                self._layout.note(f"its times are in {quote(said)}, and are read as {zone}: {ask}")
        if stated or not name:
            return stated, False
        if name != "LST" and not given:
            raise UserError(f"{self._layout.name}: its times are in {name}, not {zone}: {ask}")
        if zone is UTC:
            self._layout.note(f"its times are local standard time: {ask}")
        return None, name.endswith("ST")

    def _learn_dates(self) -> None:
        for rows in self._table.rows_ahead():
            self.dates.learn(stamp_of(self._layout.labels(cells)) for _, cells in rows)
            if self.dates.is_shown:
                return

    def _learn_pace(self, rows: list[Row], stamps: list[str]) -> None:
        """A table is sub-daily once one place has two times on one date, or a few hours apart."""
        if not self.sub_daily:
            moments = sorted({(_place(r), s) for r, s in zip(rows, stamps, strict=True) if s})
            self.sub_daily = any(
                here == there and _are_close(one, other)
                for (here, one), (there, other) in pairwise(moments)
            )
        if len(self._timed) < 100 * MOST_STATIONS and not all(map(has_time_of_day, stamps)):
            self._learn_timed(rows, stamps)
        elif not self._timed:
            self._learn_timed(rows[:200], stamps)

    def _learn_timed(self, rows: list[Row], stamps: list[str]) -> None:
        for row, stamp in zip(rows, stamps, strict=False):
            if has_time_of_day(stamp):
                self._timed |= self._series(row)

    def _series(self, row: Row) -> set[tuple[str, str]]:
        return {(_place(row), subject) for subject in self._layout.subjects(row.cells)}

    def stamps(self, rows: list[Row]) -> list[str]:
        """Each row's time in ISO 8601, or as it was written if it is no time."""
        stamps = [stamp_of(row.labels) for row in rows]
        self.dates.learn(stamps)
        for n, row in enumerate(rows):
            try:
                stamps[n] = self.dates.iso(stamps[n])
            except Undecided as error:
                raise UserError(f"{self._layout.name}, line {row.line}: {error}") from None
        self.has_clock = self.has_clock or any(
            _ISO_DAY.match(stamp) and has_time_of_day(without_midnight(stamp)) for stamp in stamps
        )
        if not (
            self.has_clock or self._layout.has("whole_day")
        ):  # a spreadsheet added midnight to each date
            return list(map(without_midnight, stamps))
        self._learn_pace(rows, stamps)
        return [
            stamp[:10] if _is_whole_day(row) else self._zoned(self._whole(stamp, row), row.labels)
            for stamp, row in zip(stamps, rows, strict=True)
        ]

    def _whole(self, stamp: str, row: Row) -> str:
        """Spreadsheets drop the time from midnight. A lab's or a daily row keeps its whole day."""
        bare = self.sub_daily and _ISO_DAY.fullmatch(stamp) and not row.labels.get("sample_id")
        return f"{stamp}T00:00:00" if bare and self._series(row) & self._timed else stamp

    def _zoned(self, stamp: str, labels: dict[str, str]) -> str:
        if not self.stated_zone and (code := labels.get("zone") or labels.get("us_zone")):
            if zone := stated_zone(code, american="us_zone" in labels):
                return in_zone(stamp, zone)
            if not self._intake.hints.timezone and has_time_of_day(stamp):
                raise UserError(
                    f"{self._layout.name}: the time zone {quote(code)} could be several: "
                    f"give it with {setting('timezone')}"
                )
        if self.stated_zone or self.standard_time:
            return in_zone(stamp, self.zone, self.standard_time)
        return stamp

    def end_days(self, stamps: list[str], readings: list[Reading]) -> None:
        """Some loggers give midnight the date of the day that it ends: 23:59, then 0:00."""
        moved: dict[str, Reading] = {}
        for stamp, reading in zip(stamps, readings, strict=True):
            station = reading.station
            if (midnight := moved.pop(station, None)) and reading.time < midnight.time:
                midnight.time -= DAY_S  # the day goes on, so it was only written twice
            before = self.latest.get(station, reading.time)
            at_midnight = stamp[11:16] == "00:00" and not reading.sample_id
            if at_midnight and is_nearly_a_day(before - reading.time):
                reading.time += DAY_S
                moved[station] = reading
            self.remember(reading)

    def remember(self, reading: Reading) -> None:
        if reading.station in self.latest or len(self.latest) < MOST_STATIONS:
            self.latest[reading.station] = reading.time


def is_nearly_a_day(span_s: float) -> bool:
    return DAY_S - HOUR_S <= span_s < DAY_S


def _is_whole_day(row: Row) -> bool:
    return row.labels.get("whole_day", "").casefold() in ("true", "yes", "1")


def _place(row: Row) -> str:
    return row.labels.get("station") or row.labels.get("place", "")


def _are_close(one: str, other: str) -> bool:
    try:
        early, late = (datetime.fromisoformat(s).replace(tzinfo=None) for s in (one, other))
    except ValueError:
        return False
    return early < late and (early.date() == late.date() or late - early <= timedelta(hours=6))
