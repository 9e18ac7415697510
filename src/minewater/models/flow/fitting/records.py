"""A site's weather and gaugings as training sees them, and their split into blocks of years."""

from datetime import date
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from minewater.core.errors import UserError
from minewater.models.flow.freshet import Season, find_season, monthly_means
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS, Windows, months
from minewater.models.stored import Floats

MIN_GAUGINGS = 40
MIN_SPAN_DAYS = 365
FOLDS = 4
STUB_DAYS = 120

Days = NDArray[np.int64]


def years_of(days: Days) -> Days:
    return np.array([date.fromordinal(day).year for day in days.tolist()], np.int64)


class Records(NamedTuple):
    weather: WeatherRecord
    days: Days  # those gauged, in order
    flow_m3s: Floats
    usable: NDArray[np.bool_]  # with a full enough window; only the freshet tree takes the rest
    threshold_m3s: float | None  # the freshet's, if the user set it

    @classmethod
    def of(cls, weather: WeatherRecord, gauge: GaugeRecord, threshold_m3s: float | None) -> Self:
        days = sorted(d for d in gauge.flow_m3s if weather.first_day <= d <= weather.newest_day)
        usable = Windows.ending(weather, days).usable() if days else np.zeros(0, bool)
        flow_m3s = np.array([gauge.flow_m3s[day] for day in days])
        records = cls(weather, np.array(days, np.int64), flow_m3s, usable, threshold_m3s)
        count = int(usable.sum())
        if (
            count < MIN_GAUGINGS
            or np.ptp(records.days[usable]) < MIN_SPAN_DAYS
            or min(f.usable.sum() for f, _ in records.folds()) < MIN_GAUGINGS / 4
        ):
            raise UserError(
                f"{count} of {len(gauge.flow_m3s)} gauged days have {WINDOW_DAYS} days of "
                f"temperature and precipitation before them; training needs {MIN_GAUGINGS}, "
                "spread over more than a year"
            )
        if np.ptp(flow_m3s[usable]) == 0:
            only = flow_m3s[usable][0]
            raise UserError(f"every gauged flow is {only:g}, so there is nothing to learn")
        return records

    def take(self, which: NDArray[np.bool_]) -> Self:
        return self._replace(
            days=self.days[which], flow_m3s=self.flow_m3s[which], usable=self.usable[which]
        )

    def years(self, days: Days) -> Days:
        """Each day's year. A record's stub of a first or last year counts as its neighbour."""
        gauged = self.days[self.usable]
        first, last = years_of(np.array([gauged[0] + STUB_DAYS, gauged[-1] - STUB_DAYS])).tolist()
        if first < last:
            return years_of(days).clip(first, last)
        return np.asarray(first + (days > np.median(gauged)))

    def year_count(self) -> int:
        return len(np.unique(years_of(self.days[self.usable])))

    def folds(self) -> list[tuple[Self, Days]]:
        """What each fit may see, and every day of the years that it is scored on.

        Held-out years are neighbours. A gauge or a weather station drifts, and years held out
        between their own neighbours would hide that.
        """
        years = self.years(self.days)
        distinct, counts = np.unique(years[self.usable], return_counts=True)
        fold = (FOLDS * (np.cumsum(counts) - counts / 2) / counts.sum()).astype(int)
        every_day = np.arange(self.days[0], self.days[-1] + 1)
        every_year = self.years(every_day)
        return [
            (self.take(~np.isin(years, held)), every_day[np.isin(every_year, held)])
            for held in (distinct[fold == number] for number in np.unique(fold))
        ]

    def monthly_weather(self) -> Floats:
        """Mean temperature and precipitation by month, over the gauged years."""
        days = np.arange(self.days[0] - WINDOW_DAYS, self.days[-1] + 1)
        series = self.weather.series(days[0], days[-1])
        return np.column_stack([monthly_means(days, column) for column in series.T])

    def season(self) -> Season:
        monthly_flow = monthly_means(self.days, self.flow_m3s)
        found = find_season(monthly_flow, self.monthly_weather()[:, 0])
        if self.threshold_m3s is None:
            return found
        return Season(self.threshold_m3s, found.melt_months)

    def in_high_season(self, days: Days) -> NDArray[np.bool_]:
        return np.isin(months(days), self.season().melt_months[1:-1])

    def climatology_m3s(self) -> Floats:
        """The smoothed mean flow on each day of the year."""
        apart = (np.arange(366)[:, None] - self.days + 182.6) % 365.2425 - 182.6
        weights = np.exp(-((apart / 10) ** 2) / 2) + 1e-9 / (1 + apart**2)
        return np.asarray(weights @ self.flow_m3s / weights.sum(axis=1))
