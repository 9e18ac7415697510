"""Runs an ensemble of bucket models through the weather, and carries their stores along.

Where a day's weather is unknown, each model takes that date's weather from a different past year.
This one device serves a new daemon, a gap, and the days past the end of a forecast. Each model
runs twice, on two such years, so the difference between the twins is what the gap costs.
"""

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow import buckets
from minewater.models.stored import Arrays, Floats

CHECKPOINT_DAYS = 32
TRACES = 200  # of the days ahead
NEAR_DAYS = 7  # either side of a date, from which its usual weather is drawn
COLUMNS = ("temp_c", "precip_mm", *buckets.OUTPUTS)
FLOW, WATER = COLUMNS.index("flow_m3s"), COLUMNS.index("water_mm")


def day_of_year(days: NDArray[np.int64]) -> NDArray[np.int64]:
    """0 to 365, at the same point of the season in any year."""
    return np.asarray(days % 365.2425).astype(np.int64)


def evenly(ordered: Floats, count: int) -> Floats:
    """So many quantiles of values that are in order along their last axis."""
    return ordered[..., (2 * np.arange(count) + 1) * ordered.shape[-1] // max(2 * count, 1)]


class Catchment:
    def __init__(self, arrays: Arrays) -> None:
        self.parameters = np.tile(buckets.in_full(arrays["parameters"].astype(np.float64)), (2, 1))
        self.past_years = arrays["past_years"].astype(np.float64)  # day of year, trace, (°C, mm)
        self.warmest_day = float(arrays["warmest_day"])
        traces = len(self.parameters)
        shapes = self.parameters.shape, self.past_years.shape
        if shapes != ((traces, buckets.PARAMETERS), (366, traces, 2)):
            raise ValueError("its bucket models are malformed")
        near = (np.arange(366)[:, None] + np.arange(-NEAR_DAYS, NEAR_DAYS + 1)) % 366
        pooled = self.past_years[near].reshape(366, -1, 2).transpose(0, 2, 1)
        self.usual = evenly(np.sort(pooled), TRACES)  # day of year, (°C, mm), in order of size
        self.usual_mean = self.usual.mean(axis=2)


class Run:
    """The ensemble's course from one first day. New weather re-runs only what it changes."""

    def __init__(self, catchment: Catchment, first_day: int, most_days: int) -> None:
        self.first_day = first_day
        self.table = np.empty((most_days, len(COLUMNS)))  # the ensemble's means
        self.traces_m3s = np.empty((most_days, len(catchment.parameters)), np.float32)
        self._catchment = catchment
        self._weather = np.empty((0, 2))
        self._checkpoints = [buckets.first_state(catchment.parameters)]

    def update(self, weather: Floats) -> int:
        """Take the weather from the first day on. Return how many days stay as they were."""
        shared = min(len(weather), len(self._weather))
        differs = weather[:shared].view(np.int64) != self._weather[:shared].view(np.int64)
        same = int(differs.argmax()) // 2 if differs.any() else shared
        if same < len(weather):
            self._weather = weather
            del self._checkpoints[same // CHECKPOINT_DAYS + 1 :]
            for start in range(same - same % CHECKPOINT_DAYS, len(weather), CHECKPOINT_DAYS):
                self._advance(start, weather[start : start + CHECKPOINT_DAYS])
            return same
        return len(self._weather)

    def branch(self, day: int, traces: NDArray[np.int64], weather: Floats) -> Floats:
        """The buckets' outputs if some traces went on from the end of a day in other weather."""
        catchment, end = self._catchment, day + 1 - self.first_day
        start = end - end % CHECKPOINT_DAYS
        state = self._checkpoints[start // CHECKPOINT_DAYS].copy()
        self._through(start, self._weather[start:end], state)
        sun = buckets.sunshine(day + 1 + np.arange(len(weather)), catchment.warmest_day)
        weather = np.ascontiguousarray(weather)
        return buckets.advance(catchment.parameters[traces], state[traces], weather, sun)

    def _advance(self, start: int, known: Floats) -> None:
        rows, state = slice(start, start + len(known)), self._checkpoints[-1].copy()
        columns = self._through(start, known, state)
        self.table[rows], self.traces_m3s[rows] = columns.mean(axis=1), columns[:, :, FLOW]
        if len(known) == CHECKPOINT_DAYS:
            self._checkpoints.append(state)

    def _through(self, start: int, known: Floats, state: Floats) -> Floats:
        """Day, trace, column. The state is changed in place."""
        catchment, days = self._catchment, self.first_day + start + np.arange(len(known))
        # Traces change places each year, so that none lives through the same wet year twice.
        traces = len(catchment.parameters)
        places = (np.arange(traces) + days[:, None] // 365) % traces
        past = catchment.past_years[day_of_year(days)[:, None], places]
        weather = np.where(np.isnan(known)[:, None], past, known[:, None])
        sun = buckets.sunshine(days, catchment.warmest_day)
        out = buckets.advance(catchment.parameters, state, weather, sun)
        return np.concatenate([weather, out], axis=2)
