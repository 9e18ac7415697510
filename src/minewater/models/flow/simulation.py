"""The flow that one station's weather explains, through one 365-day block.

A block is simulated from two years before it starts. So an answer depends only on the last three
years of records, and a daemon that keeps those agrees with `flow predict` on a longer file.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow.blend import Blend, Inputs
from minewater.models.flow.catchment import FLOW, WATER, Catchment, Run
from minewater.models.flow.correction import Course, stirring, wetness
from minewater.models.flow.estimate import MOST_OUTLOOK_DAYS
from minewater.models.flow.freshet import Season
from minewater.models.flow.weather import WeatherRecord
from minewater.models.stored import Floats

BLOCK_DAYS = 365
SPIN_UP_DAYS = 2 * BLOCK_DAYS
GAUGE_DAYS = BLOCK_DAYS  # how far before its block a gauging is heeded
LOOK_ON_DAYS = 90  # how far past its block the freshet's onset may be sought


class Parts(NamedTuple):
    catchment: Catchment
    blend: Blend
    weights: Floats
    season: Season
    offset_m3s: float
    mean_water_mm: float
    spread: Floats  # flows, and the standard deviation at each

    def course(self, run: Run, rows: slice, flow_m3s: Floats, gauged_m3s: Floats) -> Course:
        """All that the correction and the leak test need, on their log scale."""
        offset = self.offset_m3s
        flow = np.log(flow_m3s + offset)
        spread = np.interp(flow, np.log(self.spread[0] + offset), self.spread[1])
        table = run.table[rows]
        wet = wetness(table[:, WATER] / self.mean_water_mm)
        stir = stirring(np.log(table[:, FLOW, None] + offset), wet.reshape(-1, 1)).ravel()
        twins = twins_of(run.traces_m3s[rows], offset)
        return Course(flow, np.log(gauged_m3s + offset) - flow, spread, stir, wet, twins)


def twins_of(traces_m3s: NDArray[np.floating], offset_m3s: float) -> Floats:
    """How far each bucket model's two traces differ, as a share of their flow."""
    one, other = np.split(traces_m3s, 2, axis=1)
    return np.asarray((one - other) / ((one + other) / 2 + np.float64(offset_m3s)))


class Simulation:
    def __init__(self, parts: Parts, block: int) -> None:
        self._parts = parts
        self.start = block * BLOCK_DAYS - GAUGE_DAYS  # of all that is handed out
        most_days = SPIN_UP_DAYS + BLOCK_DAYS + MOST_OUTLOOK_DAYS
        self.run = Run(parts.catchment, block * BLOCK_DAYS - SPIN_UP_DAYS, most_days)
        self._flow_m3s = np.full(most_days, np.nan)  # worked out only when asked for

    def follow(self, weather: WeatherRecord, last_day: int) -> NDArray[np.bool_]:
        """Catch up with the record. Return which days from `start` on lack observed weather."""
        first = self.run.first_day
        observed = weather.series(first, last_day)
        self.run_through(weather.with_forecast(observed, first))
        return np.asarray(np.isnan(observed[self.start - first :]).any(axis=1))

    def run_through(self, weather: Floats) -> None:
        """Day, (°C, mm), from the run's first day on."""
        self._flow_m3s[self.run.update(weather) :] = np.nan

    def flow_m3s(self, days: NDArray[np.int64]) -> Floats:
        rows = days - self.run.first_day
        if (new := np.isnan(self._flow_m3s[rows])).any():
            members = self._parts.blend.members_m3s(Inputs(self.run, days[new]))
            self._flow_m3s[rows[new]] = (members * self._parts.weights).sum(axis=1)
        return self._flow_m3s[rows]

    def course(self, gauged_m3s: Floats, wanted: NDArray[np.bool_]) -> Course:
        """Both are one value a day from `start` on."""
        needed = np.flatnonzero(wanted | np.isfinite(gauged_m3s))
        flow_m3s = np.full(len(wanted), np.nan)
        flow_m3s[needed] = self.flow_m3s(self.start + needed)
        first = self.start - self.run.first_day
        return self._parts.course(self.run, slice(first, first + len(wanted)), flow_m3s, gauged_m3s)
