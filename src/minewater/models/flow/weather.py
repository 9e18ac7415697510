"""Rolls weather readings, daily or sub-daily, into the site's days.

Training, `flow predict` and the daemon all use this record, so they see the same days.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import tzinfo
from itertools import pairwise
from math import fsum, inf, isnan, nan
from statistics import fmean
from typing import Self

import numpy as np
from msgspec import Struct

from minewater.core.quantities import as_number
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, day_start, site_day
from minewater.models.flow.gauge import by_day
from minewater.models.stored import Floats

NO_SNOW_ABOVE_C = 2.0  # so on such a day a rain gauge has it all
LONGEST_GAP_S = 6 * HOUR_S
# Samples are kept so that a single one can be corrected, but dense ones only for a while.
KEEP_DENSE_DAYS = 3
DENSE_SAMPLES_A_DAY = 26
RESTATED_DAYS = 60  # that are given as changed, when it turns out that dry days are left out

ROLL_UP: dict[str, Callable[[Collection[float]], float]] = {
    "air_temp_c": fmean,
    "temp_mean_c": fmean,
    "temp_min_c": min,
    "temp_max_c": max,
    "precip_mm": fsum,
    "rain_mm": fsum,
    "snow_cm": fsum,
}
_QUANTITIES = frozenset(ROLL_UP)
AMOUNTS = ("precip_mm", "rain_mm", "snow_cm")
_DAILY_ONLY = frozenset({"temp_mean_c", "temp_min_c", "temp_max_c"})
_TEMPERATURES = _DAILY_ONLY | {"air_temp_c"}


def is_weather(names: Iterable[str]) -> bool:
    return not _QUANTITIES.isdisjoint(names)


class Day(Struct, omit_defaults=True):
    stated: dict[str, float] = {}  # given for the whole day; outranks what is rolled up
    rolled: dict[str, float] = {}
    samples: dict[str, dict[float, float]] = {}  # quantity → time → value, in order of time
    thinned: tuple[str, ...] = ()  # rolled up from samples that have since been dropped
    trimmed: bool = False  # a value was rejected, and it may have been the rain

    def weather(self, omitted: Collection[str] = ()) -> tuple[float, float]:
        """Mean temperature in °C and precipitation in mm, NaN where unknown.

        Failing better: the midpoint of the extremes, and rain plus snow at 1 mm to the cm.
        `omitted` are the amounts that the station leaves out when there is none.
        """
        known = self.rolled | self.stated if self.rolled else self.stated
        if omitted and not self.trimmed:
            totals = {name: fsum(self.samples.get(name, {}).values()) for name in omitted}
            in_parts = any(name in known or name in self.samples for name in AMOUNTS[1:])
            if in_parts and "precip_mm" not in self.samples:
                totals.pop("precip_mm", None)
            known = totals | known
        get = known.get
        if (temp_c := get("temp_mean_c")) is not None and (mm := get("precip_mm")) is not None:
            return temp_c, mm
        midpoint = (get("temp_min_c", nan) + get("temp_max_c", nan)) / 2
        temp_c = get("temp_mean_c", self.stated.get("air_temp_c", get("air_temp_c", midpoint)))
        snow_cm = get("snow_cm", 0.0 if temp_c > NO_SNOW_ABOVE_C else nan)
        return temp_c, get("precip_mm", get("rain_mm", nan) + snow_cm)

    def add(self, reading: Reading) -> None:
        for name in ROLL_UP:
            if (value := reading.values.get(name)) is None:
                continue
            if reading.whole_day:
                self.stated[name] = as_number(value)
                continue
            if name in self.rolled and name not in self.samples:
                self.thinned += (name,) * (name not in self.thinned)
            samples = self.samples.setdefault(name, {})
            in_order = not samples or reading.time >= next(reversed(samples))
            samples[reading.time] = as_number(value)
            self.samples[name] = samples if in_order else dict(sorted(samples.items()))
        self.trimmed = reading.trimmed or (self.trimmed and not reading.whole_day)

    def give_way(self, newer: Reading) -> None:
        """Drop the older forecast's other forms of what a newer one gives."""
        for kind in (_TEMPERATURES, ROLL_UP.keys() - _TEMPERATURES):
            if not kind.isdisjoint(newer.values):
                for name in kind:
                    if newer.whole_day or name not in newer.values:
                        self.rolled.pop(name, None)
                        self.samples.pop(name, None)
                    self.stated.pop(name, None)
        self.thinned = ()

    def roll_up(self, end: float, length_s: float, over: bool, hourly_feed: bool) -> None:
        """Total each quantity whose samples cover the day, once no more are expected."""
        # A daily summary may carry a time of day, and then comes alone.
        summary = not hourly_feed and not _DAILY_ONLY.isdisjoint(self.samples)
        for name, samples in self.samples.items():
            if len(samples) == 1:
                complete = summary and (name in _DAILY_ONLY or "air_temp_c" not in self.samples)
            else:
                last, before = _last_two(samples)
                finished = over or last + abs(last - before) >= end - 1
                complete = finished and _covers(sorted(samples), length_s)
            if complete and (name not in self.thinned or len(samples) >= DENSE_SAMPLES_A_DAY):
                self.rolled[name] = ROLL_UP[name](samples.values())
            elif name not in self.thinned:
                self.rolled.pop(name, None)  # it only seemed complete


def _last_two(samples: dict[float, float]) -> tuple[float, float]:
    times = reversed(samples)
    return next(times), next(times)


def _gaps(times: list[float], length_s: float) -> list[float]:
    """The two ends of the day count as one gap."""
    return [b - a for a, b in pairwise([*times, times[0] + length_s])]


def _covers(times: list[float], length_s: float) -> bool:
    """No long gap, or else evenly spaced."""
    gaps = _gaps(times, length_s)
    return max(gaps) <= LONGEST_GAP_S or max(gaps) - min(gaps) <= HOUR_S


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
            (r for r in readings if is_weather(r.values)), key=lambda reading: reading.time
        ):
            (record.add_forecast if reading.forecast else record.add)(reading, zone)
        return record

    def add_forecast(self, reading: Reading, zone: tzinfo) -> list[int]:
        """As `add`. What arrives last counts, whether it is daily or hourly."""
        forecast = self.forecast = self.forecast or WeatherRecord()
        if day := forecast.days.get(site_day(reading.time, zone)):
            day.give_way(reading)
        return forecast.add(reading, zone) or [site_day(reading.time, zone)] * reading.whole_day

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
                hourly_feed = any(len(eve.get(name, ())) > 1 for name in _DAILY_ONLY)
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
                    or max(_gaps(sorted(kept), DAY_S)) > HOUR_S  # the missing hours may yet come
                }
        for past in (self.past_temp_c, self.past_precip_mm):
            for number in [number for number in past if number < weather_before]:
                del past[number]

    def forget_forecasts(self, before_day: int) -> None:
        """Drop old forecasts, and those that an observation has replaced."""
        for number in list(self.forecast.days if self.forecast else ()):
            if self.forecast and (number < before_day or self.is_whole(number)):
                del self.forecast.days[number]

    def absorb(self, newer: Self) -> None:
        self.days |= newer.days
        self.past_temp_c |= newer.past_temp_c
        self.past_precip_mm |= newer.past_precip_mm
        self.first_day = min(self.first_day, newer.first_day)
        self.newest_day = max(self.newest_day, newer.newest_day)
        self.forecast = newer.forecast or self.forecast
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
