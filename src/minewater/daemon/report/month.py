"""All of a month's figures."""

import re
from collections.abc import Callable

from minewater.core.errors import UserError, quote
from minewater.daemon.report.analyses import Analyses, analyses
from minewater.daemon.report.flows import FlowMonth, daily_rain, flow_month
from minewater.daemon.report.limits import LimitMonth
from minewater.daemon.report.record import FLOW, INFLOW, Period, read_stations, read_steps
from minewater.models.stored import Floats
from minewater.processors.alarms.backfill import FOUND
from minewater.processors.backtest import Backtest
from minewater.site.file import Site
from minewater.site.permit import limits_at


class Month:
    """`check` is called as the record is read, and may raise."""

    def __init__(
        self, site: Site, month: str, now: float, check: Callable[[], object] = lambda: None
    ) -> None:
        self.site, self.period = site, (period := Period(parse_month(month), site.zone, now))
        if period.start >= now:
            raise UserError(f"{month} has not begun: give an earlier month")
        self.limits: list[LimitMonth] = []
        self.flows: dict[str, FlowMonth] = {}
        self.inflows: dict[str, FlowMonth] = {}  # of storages
        self.rain: dict[str, Floats] = {}
        self.analyses: dict[str, Analyses] = {}
        for series in read_stations(site, period, check):
            station = series.station
            for name, limit in limits_at(site.limits, station).items():
                if any(map(limit.applies_on, period.days)):
                    self.limits.append(LimitMonth(name, limit, series, period))
            if flow := flow_month(series, FLOW, period):
                self.flows[station] = flow
            if inflow := flow_month(series, INFLOW, period) or flow:
                self.inflows[station] = inflow
            if (rain := daily_rain(series, period)) is not None:
                self.rain[station] = rain
            if (found := analyses(series, period)).total:
                self.analyses[station] = found
        order = {station: place for place, station in enumerate(site.stations)}
        self.limits.sort(key=lambda own: order[own.station])

        # Nobody was called for an alarm that was found in history.
        steps = [step for step in read_steps(site, period) if not step.message.startswith(FOUND)]
        self.alarms = Backtest(steps, period.start, period.until, is_record=True)

    def gauge_of(self, station: str) -> str | None:
        """Whose rain fell there: its weather station's, its own, or the site's only gauge's."""
        only = next(iter(self.rain)) if len(self.rain) == 1 else None
        named = self.site.stations[station].weather
        return next((name for name in (named, station, only) if name in self.rain), None)


def parse_month(text: str) -> int:
    if not (match := re.fullmatch(r"(19\d\d|2[01]\d\d)-(0?[1-9]|1[0-2])", text.strip(), re.ASCII)):
        raise UserError(f"{quote(text)} is not a month: write one like 2026-05")
    return 12 * int(match[1]) + int(match[2]) - 1
