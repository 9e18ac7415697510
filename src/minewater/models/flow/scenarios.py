"""The weather that may come: many traces of it, spread about a forecast as real forecasts err.

Each day's possible temperatures and amounts of rain are drawn up and sorted. Fixed ranks then deal
them out (the Schaake shuffle, Clark et al. 2004), so a warm or wet trace tends to stay so, a trace
is the same weather for every station, and nothing is left to chance.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow.catchment import TRACES, Catchment, day_of_year, evenly
from minewater.models.flow.forecasts import LOGGED_DAYS, LOGGED_LEADS
from minewater.models.flow.weather import WeatherRecord
from minewater.models.stored import Floats

SHARES = (np.arange(TRACES) + 0.5) / TRACES
NORMAL = np.array(list(map(NormalDist().inv_cdf, SHARES)))
# How each follows from the day before: temperature, rain, and the flow model's own error.
PERSISTENCE = np.array([0.55, 0.25, 0.85])

# A forecast's errors until the site has its own, at these leads in days.
LEADS = (0, 1, 3, 7, 14)
TEMP_ERROR_C = (1.4, 1.6, 2.4, 4.2, 8.0)
RAIN_TRUST = (
    0.85,
    0.8,
    0.6,
    0.25,
    0.0,
)  # the share of traces in which its rain comes, more or less
RAIN_ERROR = 0.6  # of the log of that rain
# With this many of its own at a lead, half the traces come from them.
HALF_OWN_DAYS, FEWEST_OWN_DAYS = 40, 15
ALIKE_SHARE = 0.2  # of the past forecasts of rain, that count as like this one
# An ensemble is of a grid cell's weather, from which a station's own differs.
LOCAL_ERROR_C, LOCAL_RAIN_ERROR = 1.2, 0.4


@lru_cache(maxsize=8)
def ranks(days: int) -> NDArray[np.int64]:
    """Day, kind of `PERSISTENCE`, trace. A longer run begins as a shorter one does."""
    # The legacy generator's stream is the same in every release of numpy.
    draws = np.random.RandomState(0).standard_normal((days, len(PERSISTENCE), TRACES))
    kept = PERSISTENCE[:, None]
    for day in range(1, days):
        draws[day] = kept * draws[day - 1] + np.sqrt(1 - kept**2) * draws[day]
    return draws.argsort().argsort()


def weather_traces(catchment: Catchment, record: WeatherRecord, today: int, days: int) -> Floats:
    """Day, trace, (°C, mm), on the days after today."""
    observed = record.series(today + 1, today + days)
    foreseen = record.with_forecast(observed, today + 1)
    past = _past_forecasts(catchment, record, today)
    traces = np.empty((days, TRACES, 2))
    for row, date in enumerate(day_of_year(today + 1 + np.arange(days)).tolist()):
        issue = record.log.standing.get(today + 1 + row)
        lead = issue.lead if issue else row
        for kind, members in enumerate(record.log.members(today + 1 + row)):
            usual, order, value = (
                catchment.usual[date, kind],
                ranks(days)[row, kind],
                foreseen[row, kind],
            )
            pairs = past[:, [min(lead, LOGGED_LEADS - 1), -1], kind]
            pairs = pairs[np.isfinite(pairs).all(axis=1) & (lead < LOGGED_LEADS)]
            own = (
                TRACES
                * len(pairs)
                // (len(pairs) + HALF_OWN_DAYS)
                * (len(pairs) >= FEWEST_OWN_DAYS)
            )
            if np.isfinite(observed[row, kind]):
                traces[row, :, kind] = value
            elif np.isnan(value):
                traces[row, :, kind] = usual[order]
            elif members:
                traces[row, :, kind] = _dressed(kind, members, NORMAL[order], pairs)
            else:
                pool = (_rains if kind else _temperatures)(value, lead, usual, pairs, own)
                traces[row, :, kind] = np.sort(pool)[order]
    return traces


def _past_forecasts(catchment: Catchment, record: WeatherRecord, today: int) -> Floats:
    """Day, each lead and then what was observed, (°C, mm), all against the usual for the date."""
    first = today - LOGGED_DAYS + 1
    if not record.log.said:
        return np.empty((0, LOGGED_LEADS + 1, 2))
    past = np.hstack([record.log.series(first, today), record.series(first, today)[:, None]])
    usual = catchment.usual_mean[day_of_year(np.arange(first, today + 1)), None]
    past[..., 0] -= usual[..., 0]
    past[..., 1] = np.sqrt(past[..., 1] / (usual[..., 1] + 1))
    return past


def _temperatures(temp_c: float, lead: int, usual_c: Floats, pairs: Floats, own: int) -> Floats:
    """The less a forecast can be trusted, the more it is drawn toward the usual."""
    error_c, variance = np.interp(lead, LEADS, TEMP_ERROR_C), usual_c.var() + 1
    trust, mean_c = variance / (variance + error_c**2), usual_c.mean()
    built_in = trust * (temp_c - mean_c) + np.sqrt(trust) * error_c * evenly(NORMAL, TRACES - own)
    return np.append(built_in, _as_before(temp_c - mean_c, pairs, 1.0, own)) + float(mean_c)


def _rains(mm: float, lead: int, usual_mm: Floats, pairs: Floats, own: int) -> Floats:
    """In some traces the forecast rain comes, and in others the rain of past years."""
    trusting, scale_mm = (
        round((TRACES - own) * np.interp(lead, LEADS, RAIN_TRUST)),
        usual_mm.mean() + 1,
    )
    comes = mm * _factors(evenly(NORMAL, trusting), RAIN_ERROR)
    learned = np.maximum(_as_before(np.sqrt(mm / scale_mm), pairs, ALIKE_SHARE, own), 0)
    return np.concatenate([comes, evenly(usual_mm, TRACES - own - trusting), scale_mm * learned**2])


def _as_before(forecast: float, pairs: Floats, share: float, count: int) -> Floats:
    """What came of the past forecasts most like this one, moved along the line through them all."""
    if not count:
        return np.empty(0)
    said, came = pairs.T
    spread = said - said.mean()
    # Forecasts that have all been alike say nothing against taking another at its word.
    slope = np.clip(((spread * came).sum() + 1) / ((spread**2).sum() + 1), 0, 1.2)
    apart = np.abs(said - forecast)
    near = apart <= np.sort(apart)[max(int(share * len(apart)), FEWEST_OWN_DAYS) - 1]
    return evenly(np.sort(came[near] + slope * (forecast - said[near])), count)


def _dressed(kind: int, members: list[float], normal: Floats, pairs: Floats) -> Floats:
    """Each trace follows one member from day to day."""
    values = evenly(np.array(members), TRACES)
    if kind:
        return values * _factors(normal, LOCAL_RAIN_ERROR)
    bias_c = float(np.diff(pairs).sum()) / (len(pairs) + HALF_OWN_DAYS)
    return values + bias_c + LOCAL_ERROR_C * normal


def _factors(normal: Floats, error: float) -> Floats:
    """Their mean is 1."""
    return np.exp(error * normal - error**2 / 2)
