"""Fits the bucket models to the gaugings, and picks the past years that fill their gaps."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from minewater.models.flow import buckets
from minewater.models.flow.catchment import day_of_year
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.simulation import SPIN_UP_DAYS
from minewater.models.stored import Arrays, Floats

MODELS_A_FIT = 6  # half of each structure, each from its own start
STARTS, MOST_ROUNDS = 40, 40
# Pulls a parameter that the gaugings say little about to the middle of its range. A short record
# is pulled harder, since a few winters can be fitted in many wrong ways.
SHRINKAGE_BY_YEARS = (6, 14), (0.025, 0.01)

_LOWEST, _HIGHEST, _ON_LOG_SCALE = np.array(list(buckets.RANGES.values()), float).T


class Climate:
    """The site's weather from two years before the first gauging. No flow goes into it."""

    def __init__(self, records: Records) -> None:
        self.days = np.arange(records.days[0] - SPIN_UP_DAYS, records.days[-1] + 1)
        self.observed = records.weather.series(self.days[0], self.days[-1])
        self._monthly = records.monthly_weather()
        middles = (np.arange(12) + 0.5) * 365.2425 / 12
        turn = np.exp(2j * np.pi * middles / 365.2425)
        self.warmest_day = float(np.angle(self._monthly[:, 0] @ turn) * 365.2425 / (2 * np.pi))
        self._usual = np.column_stack(
            [
                np.interp(np.arange(366), middles, means, period=365.2425)
                for means in self._monthly.T
            ]
        )
        gaps = np.isnan(self.observed)
        self.filled = np.where(gaps, self._usual[day_of_year(self.days)], self.observed)

    def arrays(self, parameters: Floats, seed: int) -> Arrays:
        """A catchment's arrays. A trace's year starts up to ten days early or late, for variety."""
        random = np.random.default_rng(seed)
        traces = 2 * len(parameters)
        new_years = np.flatnonzero(day_of_year(self.days) == 0)
        starts = np.append(new_years[0] - 365, new_years)
        years = np.full((366, traces, 2), np.nan)
        for _ in range(len(starts) * 2):  # what one year lacks, the next draw gives
            drawn = np.resize(random.permutation(starts), traces) + random.integers(-10, 11, traces)
            rows = np.arange(366)[:, None] + random.permutation(drawn)
            inside = (rows >= 0) & (rows < len(self.days))
            years = np.where(
                np.isnan(years) & inside[..., None], self.observed[rows * inside], years
            )
        return {
            "parameters": parameters,
            "past_years": np.where(np.isnan(years), self._usual[:, None], years).astype(np.float32),
            "warmest_day": np.array(self.warmest_day),
        }


def calibrate(records: Records, climate: Climate, seed: tuple[int, int]) -> Floats:
    """One row of parameters a bucket model."""
    with ThreadPoolExecutor() as pool:
        return np.array(list(pool.map(partial(_fit, records, climate, seed), range(MODELS_A_FIT))))


def _fit(records: Records, climate: Climate, seed: tuple[int, int], number: int) -> Floats:
    """Least squares on the root of flow, which heeds both the floods and the low water."""
    rows = records.days[records.usable] - climate.days[0]
    gauged = np.sqrt(records.flow_m3s[records.usable])
    weather = np.ascontiguousarray(climate.filled[: rows[-1] + 1, None])
    sun = buckets.sunshine(climate.days[: len(weather)], climate.warmest_day)
    mean_mm = climate.filled[:, 1].mean()
    norm = np.linalg.norm(gauged - gauged.mean()) or 1.0
    shrinkage = np.interp(records.year_count(), *SHRINKAGE_BY_YEARS)

    def simulate(free: Floats) -> tuple[Floats, Floats]:
        parameters = np.append(_in_range(free), [number % 2, 1, mean_mm])[None]
        out = buckets.advance(parameters, buckets.first_state(parameters), weather, sun)
        root = np.sqrt(out[rows, 0, 0])
        scale = root @ gauged / (root @ root + 1e-300)  # so the catchment's area need not be known
        parameters[0, -2] = scale**2
        return parameters[0], scale * root

    def misfit(free: Floats) -> Floats:
        return np.append((simulate(free)[1] - gauged) / norm, shrinkage * free)

    starts = np.random.default_rng([*seed, number]).normal(0, 1.2, (STARTS, len(buckets.RANGES)))
    start = min(starts, key=lambda free: float(np.linalg.norm(misfit(free))))
    best: Floats = least_squares(misfit, start, max_nfev=MOST_ROUNDS, ftol=2e-3).x
    return simulate(best)[0]


def _in_range(free: Floats) -> Floats:
    share = expit(free)
    by_ratio = _LOWEST * (_HIGHEST / np.where(_ON_LOG_SCALE, _LOWEST, _HIGHEST)) ** share
    return np.asarray(np.where(_ON_LOG_SCALE, by_ratio, _LOWEST + (_HIGHEST - _LOWEST) * share))
