"""The weather that may come: many traces of it, spread about a forecast as real forecasts err.

Each day's possible temperatures and amounts of rain are drawn up and sorted. Fixed ranks then deal
them out (the Schaake shuffle, Clark et al. 2004), so a warm or wet trace tends to stay so, a trace
is the same weather for every station, and nothing is left to chance.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow.catchment import Catchment, day_of_year
from minewater.models.stored import Floats

TRACES = 200
SHARES = (np.arange(TRACES) + 0.5) / TRACES
NORMAL = np.array(list(map(NormalDist().inv_cdf, SHARES)))
# How each follows from the day before: temperature, rain, and the flow model's own error.
PERSISTENCE = np.array([0.55, 0.25, 0.85])
NEAR_DAYS = 7  # either side of a date, from which its usual weather is drawn

# A forecast's errors until the site has its own, at these leads in days.
LEADS = (1, 3, 7, 14)
TEMP_ERROR_C = (1.5, 2.2, 4.0, 8.0)
RAIN_TRUST = (0.8, 0.65, 0.25, 0.0)  # the share of traces in which its rain comes, more or less
RAIN_ERROR = (0.5, 0.6, 0.7, 0.7)  # of the log of that rain


@lru_cache(maxsize=8)
def ranks(days: int) -> NDArray[np.int64]:
    """Day, kind of `PERSISTENCE`, trace. A longer run begins as a shorter one does."""
    # The legacy generator's stream is the same in every release of numpy.
    draws = np.random.RandomState(0).standard_normal((days, len(PERSISTENCE), TRACES))
    kept = PERSISTENCE[:, None]
    for day in range(1, days):
        draws[day] = kept * draws[day - 1] + np.sqrt(1 - kept**2) * draws[day]
    return draws.argsort().argsort()


def weather_traces(catchment: Catchment, first_day: int, foreseen: Floats, leads: Floats) -> Floats:
    """Day, trace, (°C, mm), from each day's forecast and its lead. NaN is no forecast."""
    traces = np.empty((len(foreseen), TRACES, 2))
    for row, ((temp_c, mm), lead) in enumerate(zip(foreseen, leads, strict=True)):
        usual_c, usual_mm = _usual(catchment, int(day_of_year(np.array(first_day + row))))
        pools = _temperatures(temp_c, lead, usual_c), _rains(mm, lead, usual_mm)
        for kind, pool in enumerate(pools):
            traces[row, :, kind] = pool[ranks(len(foreseen))[row, kind]]
    return traces


def _usual(catchment: Catchment, date: int) -> Floats:
    """Past years' temperatures and rain near a day of the year, each sorted."""
    near = catchment.past_years[np.arange(date - NEAR_DAYS, date + NEAR_DAYS + 1) % 366]
    return np.sort(near.reshape(-1, 2).T)


def _evenly(ordered: Floats, count: int) -> Floats:
    return ordered.take((2 * np.arange(count) + 1) * len(ordered) // max(2 * count, 1))


def _temperatures(temp_c: float, lead: float, usual_c: Floats) -> Floats:
    """The less a forecast can be trusted, the more it is drawn toward the usual."""
    if np.isnan(temp_c):
        return _evenly(usual_c, TRACES)
    error_c, variance = np.interp(lead, LEADS, TEMP_ERROR_C), usual_c.var() + 1
    trust = variance / (variance + error_c**2)
    middle_c = usual_c.mean() + trust * (temp_c - usual_c.mean())
    return np.asarray(middle_c + np.sqrt(trust) * error_c * NORMAL)


def _rains(mm: float, lead: float, usual_mm: Floats) -> Floats:
    """In some traces the forecast rain comes, and in the rest the rain of past years."""
    if np.isnan(mm):
        return _evenly(usual_mm, TRACES)
    trusting = round(TRACES * np.interp(lead, LEADS, RAIN_TRUST))
    error = np.interp(lead, LEADS, RAIN_ERROR)
    comes = mm * np.exp(error * _evenly(NORMAL, trusting) - error**2 / 2)
    return np.sort(np.append(comes, _evenly(usual_mm, TRACES - trusting)))
