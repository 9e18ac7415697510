"""Rolls weather readings, daily or sub-daily, into the site's days.

Training, `flow predict` and the daemon all use this record, so they see the same days.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import tzinfo
from itertools import pairwise
from math import fsum, isnan, nan
from statistics import fmean
from typing import Self

import numpy as np
from msgspec import Struct

from minewater.models.stored import Floats
from minewater.quantities import as_number
from minewater.readings import Reading
from minewater.times import HOUR_S, day_start, site_day

LONGEST_GAP_S = 6 * HOUR_S
# Samples are kept so that a single one can be corrected, but dense ones only for a while.
KEEP_DENSE_DAYS = 3
DENSE_SAMPLES_A_DAY = 26

ROLL_UP: dict[str, Callable[[Collection[float]], float]] = {
    "air_temp_c": fmean,
    "temp_mean_c": fmean,
    "temp_min_c": min,
    "temp_max_c": max,
    "precip_mm": fsum,
    "rain_mm": fsum,
    "snow_cm": fsum,
}
_DAILY_ONLY = frozenset({"temp_mean_c", "temp_min_c", "temp_max_c"})


def is_weather(reading: Reading) -> bool:
    return not reading.forecast and not ROLL_UP.keys().isdisjoint(reading.values)


class Day(Struct, omit_defaults=True):
    stated: dict[str, float] = {}  # given for the whole day; outranks what is rolled up
    rolled: dict[str, float] = {}
    samples: dict[str, dict[float, float]] = {}  # quantity → time → value

    def weather(self) -> tuple[float, float]:
        """Mean temperature in °C and precipitation in mm, NaN where unknown.

        Failing better: the midpoint of the extremes, and rain plus snow at 1 mm to the cm.
        """
        get = (self.rolled | self.stated).get
        midpoint = (get("temp_min_c", nan) + get("temp_max_c", nan)) / 2
        return (
            get("temp_mean_c", self.stated.get("air_temp_c", get("air_temp_c", midpoint))),
            get("precip_mm", get("rain_mm", nan) + get("snow_cm", nan)),
        )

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
                if not complete and not _DAILY_ONLY.isdisjoint(self.samples):
                    self.rolled.pop(name, None)  # its first sample was no summary after all
            if complete:
                self.rolled[name] = ROLL_UP[name](samples.values())


def _last_two(samples: dict[float, float]) -> tuple[float, float]:
    times = reversed(samples)
    return next(times), next(times)


def _covers(times: list[float], length_s: float) -> bool:
    """No long gap, counting the two ends of the day as one; or else evenly spaced."""
    gaps = [b - a for a, b in pairwise([*times, times[0] + length_s])]
    return max(gaps) <= LONGEST_GAP_S or max(gaps) - min(gaps) <= HOUR_S


class WeatherRecord(Struct):
    days: dict[int, Day] = {}
    first_day: int = 10**9
    newest_day: int = 0

    @classmethod
    def of(cls, readings: Iterable[Reading], zone: tzinfo) -> Self:
        record = cls()
        for reading in sorted(filter(is_weather, readings), key=lambda reading: reading.time):
            record.add(reading, zone)
        return record

    def add(self, reading: Reading, zone: tzinfo) -> list[int]:
        """Take in a reading, and return the days whose weather it settled or changed."""
        number = site_day(reading.time, zone)
        touched = [number]
        if number > self.newest_day and self.days:
            touched.insert(0, self.newest_day)  # it is over now, whatever it lacks
        before = [self.settled(day) for day in touched]

        day = self.days.setdefault(number, Day())
        for name in ROLL_UP:
            if (value := reading.values.get(name)) is None:
                continue
            if reading.whole_day:
                day.stated[name] = as_number(value)
            else:
                day.samples.setdefault(name, {})[reading.time] = as_number(value)
        self.first_day = min(self.first_day, number)
        self.newest_day = max(self.newest_day, number)

        for number in touched:
            if self.days[number].samples:
                start, end = day_start(number, zone), day_start(number + 1, zone)
                eve = self.days.get(number - 1, Day()).samples
                hourly_feed = any(len(eve.get(name, ())) > 1 for name in _DAILY_ONLY)
                self.days[number].roll_up(end, end - start, number < self.newest_day, hourly_feed)
        return [day for day, old in zip(touched, before, strict=True) if self.settled(day) != old]

    def settled(self, number: int) -> tuple[float | None, ...] | None:
        """A day's weather, or None if it has no readings or is the newest and still filling."""
        if number not in self.days:
            return None
        weather = tuple(None if isnan(x) else x for x in self.days[number].weather())
        return None if number == self.newest_day and None in weather else weather

    def forget(self, before_day: int) -> None:
        """Bound the record: drop old days, and dense samples that have been rolled up."""
        for number, day in list(self.days.items()):
            if number < before_day:
                del self.days[number]
            elif day.samples and number < self.newest_day - KEEP_DENSE_DAYS:
                day.samples = {
                    name: kept
                    for name, kept in day.samples.items()
                    if name not in day.rolled or len(kept) < DENSE_SAMPLES_A_DAY
                }

    def series(self, first: int, last: int) -> Floats:
        """Temperature and precipitation, one row a day."""
        days = map(self.days.get, range(first, last + 1))
        return np.array([day.weather() if day else (nan, nan) for day in days])
