"""Rolls weather readings, daily or sub-daily, into the site's days.

Training, `flow predict` and the daemon all use this record, so they see the same days.
"""

from collections.abc import Iterable
from datetime import tzinfo
from math import inf, isnan
from typing import Self

import numpy as np
from msgspec import Struct, field

from minewater.core.quantities import as_number
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, day_start, site_day
from minewater.models.flow.day import (
    AMOUNTS,
    DAILY_ONLY,
    DENSE_SAMPLES_A_DAY,
    Day,
    gaps_s,
    is_weather,
)
from minewater.models.flow.forecasts import LOGGED_DAYS, ForecastLog
from minewater.models.flow.gauge import by_day
from minewater.models.stored import Floats

# Samples are kept so that a single one can be corrected, but dense ones only for a while.
KEEP_DENSE_DAYS = 3
RESTATED_DAYS = 60  # that are given as changed, when it turns out that dry days are left out


class WeatherRecord(Struct):
    days: dict[int, Day] = {}
    first_day: int = 10**9
    newest_day: int = 0
    # Older days, of which only what the models use is kept.
    past_temp_c: dict[int, float] = {}
    past_precip_mm: dict[int, float] = {}
    forecast: "WeatherRecord | None" = None
    forecast_from: int = 0  # the day before the newest forecast arrived
    # The first day on which each amount was given as zero, and as more. None if never looked for.
    first_dry: dict[str, int] | None = None
    first_wet: dict[str, int] = {}
    log: ForecastLog = field(default_factory=ForecastLog)

    def __post_init__(self) -> None:
        if self.first_dry is None:
            dry = [number for number, mm in self.past_precip_mm.items() if not mm]
            self.first_dry = dict.fromkeys(AMOUNTS, min(dry)) if dry else {}
            for number, day in self.days.items():
                sampled = ((n, value) for n in day.samples for value in day.samples[n].values())
                self._note_amounts(number, [*day.stated.items(), *day.rolled.items(), *sampled])

    @classmethod
    def of(cls, readings: Iterable[Reading], zone: tzinfo) -> Self:
        record = cls()
        for reading in sorted(
            (r for r in readings if is_weather(r.values)), key=lambda r: r.issued or r.time
        ):
            (record.add_forecast if reading.forecast else record.add)(reading, zone)
        return record

    def add_forecast(self, reading: Reading, zone: tzinfo) -> list[int]:
        """As `add`. What was issued last counts, or else what came last, daily or hourly."""
        number = site_day(reading.time, zone)
        lead = number - (site_day(reading.issued, zone) if reading.issued else self.today() + 1)
        if self.log.is_outdated(number, reading):
            if reading.whole_day:
                (alone := Day()).add(reading)
                self.log.note(number, lead, alone.weather())
            return []
        forecast = self.forecast = self.forecast or WeatherRecord()
        if day := forecast.days.get(number):
            day.give_way(reading)
        changed = forecast.add(reading, zone)
        self.log.stand(number, lead, reading)
        self.log.note(number, lead, forecast.of_day(number))
        return changed or [number] * reading.whole_day

    def add(self, reading: Reading, zone: tzinfo) -> list[int]:
        """Take in a reading, and return the days whose weather it settled or changed."""
        number = site_day(reading.time, zone)
        touched = [number]
        if number > self.newest_day and self.newest_day in self.days:
            touched.insert(0, self.newest_day)  # it is over now, whatever it lacks
        elif number + 1 in self.days:
            touched.append(number + 1)  # this day shows whether that one's readings are hourly
        amounts = [(n, as_number(reading.values[n])) for n in AMOUNTS if n in reading.values]
        watched = touched
        if any(number < self._firsts(value).get(name, inf) for name, value in amounts):
            watched = sorted(
                {*touched, *range(self.newest_day - RESTATED_DAYS, self.newest_day + 1)}
            )
        before = [self.settled(day) for day in watched]

        self.days.setdefault(number, Day()).add(reading)
        self._note_amounts(number, amounts)
        self.first_day = min(self.first_day, number)
        self.newest_day = max(self.newest_day, number)

        for number in touched:
            if self.days[number].samples:
                start, end = day_start(number, zone), day_start(number + 1, zone)
                eve = self.days.get(number - 1, Day()).samples
                hourly_feed = any(len(eve.get(name, ())) > 1 for name in DAILY_ONLY)
                self.days[number].roll_up(end, end - start, number < self.newest_day, hourly_feed)
        return [day for day, old in zip(watched, before, strict=True) if self.settled(day) != old]

    def _firsts(self, amount: float) -> dict[str, int]:
        assert self.first_dry is not None
        return self.first_wet if amount else self.first_dry

    def _note_amounts(self, number: int, values: Iterable[tuple[str, float]]) -> None:
        for name, value in values:
            if name in AMOUNTS and number < (firsts := self._firsts(value)).get(name, inf):
                firsts[name] = number

    def of_day(self, number: int) -> tuple[float, float]:
        """A station that gives an amount only when there is some had none on its other days."""
        temp_c, mm = self.days[number].weather()
        if isnan(mm) and not isnan(temp_c):
            dry = self._firsts(0)
            omitted = [n for n, wet in self.first_wet.items() if max(wet, number) < dry.get(n, inf)]
            return self.days[number].weather(omitted)
        return temp_c, mm

    def settled(self, number: int) -> tuple[float | None, ...] | None:
        """A day's weather, or None if it has no readings or is the newest and still filling."""
        if number not in self.days:
            return None
        weather = tuple(None if isnan(x) else x for x in self.of_day(number))
        return None if number == self.newest_day and None in weather else weather

    def days_foreseen(self, today: int, most: int) -> int:
        """How many days in a row after today have their weather, by forecast or observation."""
        for lead in range(most):
            number = today + lead + 1
            if not ((self.forecast and self.forecast.is_whole(number)) or self.is_whole(number)):
                return lead
        return most

    def is_whole(self, number: int) -> bool:
        return None not in (self.settled(number) or [None])

    def today(self) -> int:
        """The newest day that is over."""
        return max(self.newest_day - (self.settled(self.newest_day) is None), self.forecast_from)

    def forget(self, readings_before: int, weather_before: int) -> None:
        """Bound the record: of old days keep only the weather, and of older ones nothing."""
        for number, day in list(self.days.items()):
            if number < readings_before:
                pasts = self.past_temp_c, self.past_precip_mm
                for past, value in zip(pasts, self.of_day(number), strict=True):
                    if not isnan(value):
                        past[number] = value
                del self.days[number]
            elif day.samples and number < self.newest_day - KEEP_DENSE_DAYS:
                day.samples = {
                    name: kept
                    for name, kept in day.samples.items()
                    if name not in day.rolled
                    or len(kept) < DENSE_SAMPLES_A_DAY
                    or max(gaps_s(sorted(kept), DAY_S)) > HOUR_S  # the missing hours may yet come
                }
        self.log.forget(self.newest_day - LOGGED_DAYS)
        for past in (self.past_temp_c, self.past_precip_mm):
            for number in [number for number in past if number < weather_before]:
                del past[number]

    def forget_forecasts(self, before_day: int) -> None:
        """Drop old forecasts, and those that an observation has replaced."""
        for number in list(self.forecast.days if self.forecast else ()):
            if self.forecast and (number < before_day or self.is_whole(number)):
                del self.forecast.days[number]
                self.log.standing.pop(number, None)

    def absorb(self, newer: Self) -> None:
        self.days |= newer.days
        self.past_temp_c |= newer.past_temp_c
        self.past_precip_mm |= newer.past_precip_mm
        self.first_day = min(self.first_day, newer.first_day)
        self.newest_day = max(self.newest_day, newer.newest_day)
        if newer.forecast:
            self.forecast, self.log.standing = newer.forecast, newer.log.standing
        self.log.said |= newer.log.said
        for amount in (0, 1):
            for name, number in newer._firsts(amount).items():
                self._note_amounts(number, [(name, amount)])

    def series(self, first: int, last: int) -> Floats:
        """Observed temperature and precipitation, one row a day, with NaN where unknown."""
        pasts = self.past_temp_c, self.past_precip_mm
        series = np.column_stack([by_day(past, first, last) for past in pasts])
        if numbers := [number for number in self.days if first <= number <= last]:
            rows = np.array(numbers) - first
            recent = np.array([self.of_day(number) for number in numbers])
            series[rows] = np.where(np.isnan(recent), series[rows], recent)
        return series

    def with_forecast(self, observed: Floats, first: int) -> Floats:
        """A series, with the forecast wherever nothing was observed."""
        if not (self.forecast and self.forecast.days):
            return observed
        forecast = self.forecast.series(first, first + len(observed) - 1)
        return np.where(np.isnan(observed), forecast, observed)
