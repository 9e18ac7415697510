"""A station's flow today and in the days ahead, from its weather, forecast and gauge."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.core.words import say
from minewater.models.flow import estimate as names
from minewater.models.flow.correction import Course, band_m3s
from minewater.models.flow.estimate import (
    AHEAD_DAYS,
    Answer,
    Estimate,
    Outlook,
    lacking,
    warming_up,
)
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.leak import unexplained_m3s
from minewater.models.flow.outlook import Storm, days_left, outlook_of
from minewater.models.flow.scenarios import weather_traces
from minewater.models.flow.simulation import BLOCK_DAYS, LOOK_ON_DAYS, Parts, Simulation
from minewater.models.flow.traces import Traces, swing_of, traces_of
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS, months

GAP_DAYS, GAP_AMONG_DAYS = 3, 7
NOTABLE_DAYS_A_YEAR = 15
SEASON_DAYS = 153  # the melt months


class Stretch(NamedTuple):
    """Some days of one block."""

    start: int
    wanted: NDArray[np.bool_]  # this and the rest have one row a day from `start` on
    missing: NDArray[np.bool_]
    course: Course


class Forecaster:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._simulations: dict[int, Simulation] = {}

    def estimate(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int], lead: int = 1
    ) -> list[Estimate]:
        estimates = [
            estimate
            for stretch in self._stretches(weather, gauge, days)
            for estimate in self._estimates(stretch, np.flatnonzero(stretch.wanted), weather, lead)
        ]
        today = max([weather.today(), *(day for day in gauge.flow_m3s if day <= days[-1])])
        ahead = min(days[-1] - today, LOOK_ON_DAYS)
        if ahead > 0 and today >= weather.first_day + WINDOW_DAYS - 1:
            bands = self.traces(weather, gauge, today, ahead, lead).band.tolist()
            for row, day in enumerate(days):
                if today < day <= today + ahead:
                    middle, low, high = bands[day - today - 1]
                    estimates[row] = estimates[row]._replace(flow_m3s=middle, low=low, high=high)
        return estimates

    def answer(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int]
    ) -> list[Answer]:
        today, ready = days[-1], weather.first_day + WINDOW_DAYS - 1
        answers = []
        for stretch in self._stretches(weather, gauge, days):
            start, wanted, missing, course = stretch
            every_day, rows = np.arange(start, start + len(missing)), np.flatnonzero(wanted)
            judged, accepted = (
                ~missing & (every_day >= ready),
                np.isin(every_day, gauge.accepted_days),
            )
            excess = unexplained_m3s(course, self._parts.offset_m3s, judged, accepted)[rows].round(
                8
            )
            for estimate, m3s in zip(
                self._estimates(stretch, rows, weather, 1), excess.tolist(), strict=True
            ):
                answers.append(Answer(estimate, {} if isnan(m3s) else {names.UNEXPLAINED: m3s}))
        if today >= ready:
            traces = self.traces(weather, gauge, today, AHEAD_DAYS)
            ahead = answers[-1].further
            ahead.update(
                zip(chain(*names.AHEAD_SIGNALS), traces.band.ravel().tolist(), strict=True)
            )
            ahead[names.HIGHEST] = float(traces.band.max())
            ahead[names.FORESEEN] = float(weather.days_foreseen(today, AHEAD_DAYS))
            if (onset := self._freshet_in_days(weather, today)) is not None:
                ahead[names.ONSET] = onset
            if left := days_left(self._parts.season, today):
                ahead[names.SEASON_DAYS_LEFT] = float(left)
                figures = chain(*self.outlook(weather, gauge, today, left))
                ahead.update(zip(names.SEASON_SIGNALS, figures, strict=True))
            logged = traces.unstretched if ahead[names.FORESEEN] else None
            answers[-1] = Answer(answers[-1].estimate, ahead, traces.m3s, logged)
        return answers

    def traces(
        self, weather: WeatherRecord, gauge: GaugeRecord, today: int, days: int, lead: int = 1
    ) -> Traces:
        """The flows that so many days after today may bring."""
        parts, simulation = self._parts, self._simulation(today // BLOCK_DAYS)
        simulation.follow(weather, today + days)
        gauged_m3s = np.append(gauge.series(simulation.start, today), [np.nan] * days)
        course = simulation.course(gauged_m3s, np.arange(len(gauged_m3s))[::-1] < days)
        possible = weather_traces(parts.catchment, weather, today, days)
        swing = swing_of(parts, simulation.run, today, possible)
        # Days that assume usual weather neither teach the track record nor follow it.
        foreseen, stretches = (
            weather.days_foreseen(today, min(days, AHEAD_DAYS)),
            np.ones((days, 2)),
        )
        if foreseen and (past := gauge.track_record):
            gauged_m3s = gauge.series(past.first_day + 1, past.last_day + AHEAD_DAYS)
            gauged_m3s[max(today - past.first_day, 0) :] = np.nan
            stretches[:foreseen] = past.stretches(gauged_m3s, parts.offset_m3s)[:foreseen]
        traces = traces_of(course, swing, lead, stretches, parts.offset_m3s)
        traces.unstretched[foreseen:] = np.nan
        return traces

    def outlook(
        self,
        weather: WeatherRecord,
        gauge: GaugeRecord,
        today: int,
        days: int,
        storm: Storm | None = None,
    ) -> Outlook:
        """The volume and the peak of so many days after today."""
        simulation, ahead = (
            self._simulation(today // BLOCK_DAYS),
            range(today + 1, today + 1 + days),
        )
        return outlook_of(self._parts, simulation, (weather, gauge), ahead, storm)

    def _estimates(
        self, stretch: Stretch, rows: NDArray[np.int64], weather: WeatherRecord, lead: int
    ) -> Iterator[Estimate]:
        (start, wanted, missing, course), offset_m3s = stretch, self._parts.offset_m3s
        bands = band_m3s(course, lead, wanted, offset_m3s)[rows].round(8)
        # By the weather alone, so that a leak is not taken for the melt.
        freshet = self._parts.season.holds(start + rows, np.exp(course.flow[rows]) - offset_m3s)
        count = np.cumsum(missing)
        lacks = [count[rows] - count[rows - n] for n in (GAP_AMONG_DAYS, WINDOW_DAYS, BLOCK_DAYS)]
        columns = start + rows - weather.first_day + 1, bands, freshet, *lacks
        for row in zip(*(column.tolist() for column in columns), strict=True):
            recorded, (flow_m3s, low, high), in_freshet, lately, in_window, in_year = row
            if recorded < WINDOW_DAYS:
                yield Estimate(None, None, None, None, in_window, False, warming_up(in_window))
            else:
                note = _note(recorded, in_window, in_year)
                yield Estimate(flow_m3s, low, high, in_freshet, in_window, lately >= GAP_DAYS, note)

    def _freshet_in_days(self, weather: WeatherRecord, today: int) -> float | None:
        """0 in freshet. None once it is over, or if most traces do not reach it in 90 days."""
        season = self._parts.season
        days = np.arange(today - SEASON_DAYS, today + LOOK_ON_DAYS + 1)
        melting = np.isin(months(days), season.melt_months)
        if season.threshold_m3s is None or not melting[days >= today].any():
            return None
        simulation = self._simulation(today // BLOCK_DAYS)
        near = days[melting & (days <= today + AHEAD_DAYS)]
        freshet = near[simulation.flow_m3s(near) > season.threshold_m3s]
        if today in freshet:
            return 0.0
        if len(freshet):
            return float(freshet[0] - today) if freshet[0] > today else None
        simulation.follow(weather, today + LOOK_ON_DAYS)
        far = days[melting & (days > today + AHEAD_DAYS)]
        traces = simulation.run.traces_m3s[far - simulation.run.first_day]
        begun = np.logical_or.accumulate(traces > season.threshold_m3s).mean(axis=1) >= 0.5
        return float(far[begun][0] - today) if begun.any() else None

    def _stretches(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int]
    ) -> Iterator[Stretch]:
        for block, own in groupby(days, lambda day: day // BLOCK_DAYS):
            simulation = self._simulation(block)
            start = simulation.start
            rows = np.array(list(own)) - start
            missing = simulation.follow(weather, start + rows[-1])
            wanted = np.zeros(len(missing), bool)
            wanted[rows] = True
            course = simulation.course(gauge.series(start, start + rows[-1]), wanted)
            yield Stretch(start, wanted, missing, course)

    def _simulation(self, block: int) -> Simulation:
        if block not in self._simulations:
            self._simulations = {b: s for b, s in self._simulations.items() if abs(b - block) == 1}
            self._simulations[block] = Simulation(self._parts, block)
        return self._simulations[block]


def _note(recorded_days: int, missing_in_window: int, missing_in_year: int) -> str:
    if recorded_days < BLOCK_DAYS:
        return say("flow-short-record", days=recorded_days)
    if missing_in_year - missing_in_window >= NOTABLE_DAYS_A_YEAR:
        return lacking(missing_in_year, BLOCK_DAYS)
    return lacking(missing_in_window) if missing_in_window else ""
