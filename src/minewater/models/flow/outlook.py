"""The volume and the peak of the months ahead, from today's snow and soil and past years' weather.

This is ensemble streamflow prediction (Day 1985). Each bucket model goes on from today through
past years, and each such trace is then given the errors that the model makes in known weather.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from minewater.core.errors import UserError
from minewater.core.times import DAY_S
from minewater.models.flow.catchment import FLOW, day_of_year
from minewater.models.flow.correction import FAST_DAYS, SLOW_DAYS, SLOW_SHARE, corrected
from minewater.models.flow.estimate import AHEAD_DAYS, MOST_OUTLOOK_DAYS, PERCENTILES, Outlook
from minewater.models.flow.freshet import Season
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.simulation import Parts, Simulation
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import months
from minewater.models.stored import Floats

DRAWS = 4  # of the model's error, for each trace of the weather
BLEND_EVERY_DAYS = 10  # past the first week. The blend is slow, and smooth in usual weather
# The daemon gives the melt season's outlook while its end is this far off.
SEASON_LEFT_DAYS = range(31, 185)
MOST_STORM_MM, MOST_STORM_C = 1000, 50


class Storm(NamedTuple):
    mm: float  # on top of the day's forecast or usual precipitation
    in_days: int = 1
    temp_c: float | None = None  # that day's mean, which decides between rain and snow

    @classmethod
    def of(cls, mm: float | None, in_days: int | None, temp_c: float | None) -> Self | None:
        """From what a user gave."""
        if mm is None:
            if (in_days, temp_c) != (None, None):
                raise UserError("a storm's day or temperature needs its amount in mm too")
            return None
        if not 0 <= mm <= MOST_STORM_MM:
            raise UserError(f"the storm is {mm:g} mm: give 0 to {MOST_STORM_MM}")
        if temp_c is not None and not abs(temp_c) <= MOST_STORM_C:
            raise UserError(
                f"the storm is at {temp_c:g} °C: give -{MOST_STORM_C} to {MOST_STORM_C}"
            )
        return cls(mm, 1 if in_days is None else in_days, temp_c)


def days_left(season: Season, today: int) -> int | None:
    """To the end of the melt months, from about a month before them until their last."""
    if season.threshold_m3s is None:
        return None
    after = months(today + 1 + np.arange(SEASON_LEFT_DAYS.stop + 1))
    last = np.flatnonzero((after[:-1] == season.melt_months[-1]) & (after[1:] != after[:-1]))
    return int(last[0]) + 1 if len(last) and last[0] + 1 in SEASON_LEFT_DAYS else None


def outlook_of(
    parts: Parts,
    simulation: Simulation,
    records: tuple[WeatherRecord, GaugeRecord],
    days: range,
    storm: Storm | None = None,
) -> Outlook:
    """`days` follow the last one that is over."""
    (weather, gauge), run, offset = records, simulation.run, parts.offset_m3s
    known = weather.with_forecast(weather.series(run.first_day, days[-1]), run.first_day)
    if storm:
        day = np.array(days[storm.in_days - 1])
        own, usual = known[int(day) - run.first_day], parts.catchment.usual_mean[day_of_year(day)]
        own[0] = own[0] if storm.temp_c is None else storm.temp_c
        own[1] = storm.mm + (usual[1] if np.isnan(own[1]) else own[1])
    simulation.run_through(known)

    ahead, past = np.arange(len(days)), days[0] - simulation.start
    blended = ahead[(ahead < AHEAD_DAYS) | (ahead[::-1] % BLEND_EVERY_DAYS == 0)]
    wanted = np.isin(np.arange(past + len(days)), past + blended)
    gauged_m3s = np.append(gauge.series(simulation.start, days[0] - 1), ahead * np.nan)
    course = simulation.course(gauged_m3s, wanted)
    own_error = corrected(course, 1, wanted)
    rows = slice(days[0] - run.first_day, days[-1] + 1 - run.first_day)
    # What the rest of the blend and the gauge add to the buckets, and how far that may be out.
    gain = (course.flow + own_error.shift)[wanted] - np.log(run.table[rows, FLOW][blended] + offset)
    deviation = own_error._replace(unknown=0 * course.flow).deviation(course.spread)[wanted]
    gain, deviation = (np.interp(ahead, blended, own)[:, None] for own in (gain, deviation))

    traces_m3s = np.tile(run.traces_m3s[rows], DRAWS)
    errors = _errors(traces_m3s.shape[1])[: len(days)]
    factors = np.exp(gain + deviation * errors - deviation**2 / 2)
    m3s = np.maximum((traces_m3s + offset) * factors - offset, 0)
    volume_m3, peak_m3s = np.percentile(
        [m3s.sum(axis=0) * DAY_S, m3s.max(axis=0)], PERCENTILES, 1
    ).T
    return Outlook(volume_m3.round(0).tolist(), peak_m3s.round(8).tolist())


@cache
def _errors(traces: int) -> Floats:
    """Day, trace: errors of unit size, with the fading and the lasting part that the filter has."""
    # The legacy generator's stream is the same in every release of numpy.
    draws = np.random.RandomState(0).standard_normal((MOST_OUTLOOK_DAYS, traces // 2, 2))
    kept = np.exp(-1 / np.array([FAST_DAYS, SLOW_DAYS]))
    for day in range(1, len(draws)):
        draws[day] = kept * draws[day - 1] + np.sqrt(1 - kept**2) * draws[day]
    half = (draws * np.sqrt([1 - SLOW_SHARE, SLOW_SHARE])).sum(axis=2)
    return np.hstack([half, -half])
