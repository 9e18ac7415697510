"""Reads what a month's report needs of the record, and no more, however long that is."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from minewater.core.errors import Damaged
from minewater.core.events import Alarm, decode_alarm
from minewater.core.quantities import THIN, is_signal
from minewater.core.series.registry import fractions_of
from minewater.core.times import DAY_S, day_start
from minewater.daemon.export.cells import CELL, Cells, Names
from minewater.daemon.store.cells import Table, among, codes, joined, numbers, only, seconds
from minewater.daemon.store.history import read_history
from minewater.daemon.store.schema import opened, snapshot
from minewater.models.stored import Floats
from minewater.processors.permit import loads
from minewater.processors.permit.calendar import first_day, month_span, year_span
from minewater.site.file import Site
from minewater.site.permit import limits_at

FLOW, INFLOW = "flow_m3s", "storage.inflow_m3s"
SIGNALS = INFLOW, THIN, "source.unknown", "source.probability."  # or how their names begin
# How far to look for the samples either side of the month: at first, and if there were none.
NEAR_S, FAR_S = 10 * DAY_S, 100 * DAY_S
SHELVES_S = 31 * DAY_S  # longer than any shelf lasts


@dataclass(frozen=True)
class Period:
    """A month, or as much of it as has passed."""

    month: int
    zone: tzinfo
    now: float

    @property
    def start(self) -> float:
        return month_span(self.month, self.zone)[0]

    @property
    def end(self) -> float:
        return month_span(self.month, self.zone)[1]

    @property
    def until(self) -> float:
        return min(self.end, self.now)

    @cached_property
    def days(self) -> list[int]:
        days = range(first_day(self.month), first_day(self.month + 1))
        return [day for day in days if day_start(day, self.zone) < self.until]

    @cached_property
    def edges(self) -> Floats:
        return np.array([*(day_start(day, self.zone) for day in self.days), self.until])

    def holds(self, times: Floats) -> NDArray[np.bool_]:
        return (self.start <= times) & (times < self.end)

    def day_of(self, times: Floats) -> NDArray[np.int64]:
        """As a place in `days`."""
        return np.asarray(self.edges[:-1].searchsorted(times, "right") - 1)


class Series:
    """One station's cells in the month, and those around it that its limits and flows need."""

    def __init__(self, site: Site, station: str, tables: list[Table]) -> None:
        self.station, self.names = station, Names(station, site.about.units)
        self._zone, self._settings = site.zone, site.stations[station]
        table = joined(tables)
        cells = self.names.cells(table, True) if len(table) else np.empty(0, CELL)
        superseded = numbers(table, "superseded") if len(table) else np.empty(0, bool)
        self.cells, self.earlier = cells[~superseded], cells[superseded]  # before an amendment

    def of(self, *names: str) -> Cells:
        wanted = np.array([name in names for name in self.names.series], bool)
        return np.asarray(self.cells[wanted[self.cells["series"]]])

    def flow(self, name: str) -> Cells:
        cells = self.of(name)
        return np.asarray(cells[~loads.is_beyond_sensor(cells["flags"])])

    def line(self, name: str, start: float, end: float) -> loads.Line | None:
        """Of a flow, if it has a reading between those times."""
        cells, sensor = self.flow(name), self._settings.sensors.get(name)
        if not ((start <= cells["time"]) & (cells["time"] < end)).any():
            return None
        every = (sensor and sensor.expect_every) or None
        facts = cells["whole_day"], self._zone, every.seconds if every else 0.0
        return loads.line(cells["time"], cells["value"], *facts)


def read_stations(site: Site, period: Period, check: Callable[[], object]) -> Iterator[Series]:
    """Each station that has values or a limit. `check` is called as the work goes on."""
    first, last, done = period.start - NEAR_S, period.end + NEAR_S, set()
    tables = _read(site, list(site.stations), None, first, last)
    for station, own in groupby(tables, lambda table: table["station"][0].as_py()):
        check()
        done.add(station)
        yield _with_neighbours(site, station, period, own)
    for station in site.stations:
        if station not in done and limits_at(site.limits, station):
            yield _with_neighbours(site, station, period, iter(()))


def _with_neighbours(site: Site, station: str, period: Period, near: Iterator[Table]) -> Series:
    limits = limits_at(site.limits, station).values()
    around = {FLOW, INFLOW, *(name for limit in limits for name in (*limit.needs, limit.flow))}
    tables, before, after = [], set[str](), set[str]()
    for table in near:
        (names, series), times = codes(table, "series"), seconds(table, "time")
        kept = [name for name in names if not is_signal(name) or name.startswith(SIGNALS)]
        wanted = np.where(period.holds(times), *(among(table, "series", n) for n in (kept, around)))
        tables.append(only(table, wanted))
        before.update(names[n] for n in np.unique(series[times < period.start]))
        after.update(names[n] for n in np.unique(series[times >= period.end]))

    first, last = nearest = period.start - NEAR_S, period.end + NEAR_S
    for limit in limits:
        reach_s = max(FAR_S, 2 * limit.sample_every.seconds if limit.sample_every else 0)
        own = fractions_of(limit.signal)
        own = own if own[len(own) // 2] == limit.signal else (limit.signal,)
        if limit.annual_load_kg:
            first = min(first, year_span(period.month, period.zone)[0] - FAR_S)
        first = min(first, period.start - reach_s) if before.isdisjoint(own) else first
        last = max(last, period.end + reach_s) if after.isdisjoint(own) else last
    for start, end in (first, nearest[0]), (nearest[1], last):
        tables += _read(site, [station], around, start, end) if start < end else ()
    return Series(site, station, tables)


def _read(
    site: Site, stations: list[str], series: Collection[str] | None, start: float, end: float
) -> Iterator[Table]:
    folder = site.about.state_dir
    return read_history(folder, stations, series, start, end, earlier=True, on_damage=_refuse)


def _refuse(why: str) -> None:
    raise Damaged(f"{why}: restore a backup, since a report without them would mislead")


def read_steps(site: Site, period: Period) -> list[Alarm]:
    """The month's alarm steps, those around it, and the raises of older alarms that still stood."""
    query = """
        SELECT seq, alarm FROM steps WHERE time >= :first AND time < :last
        UNION ALL
        SELECT seq, alarm FROM steps WHERE +time < :first AND state = 'raised' AND episode NOT IN
            (SELECT episode FROM steps WHERE state = 'cleared' AND +time < :first)
    """
    span = {"first": period.start - SHELVES_S, "last": period.end + NEAR_S}
    with opened(site.about.state_dir, steps=True) as db, snapshot(db):
        return [decode_alarm(alarm) for _, alarm in sorted(db.execute(query, span))]
