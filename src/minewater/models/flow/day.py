"""One day's weather, from its daily or sub-daily readings."""

from collections.abc import Callable, Collection, Iterable
from itertools import pairwise
from math import fsum, nan
from statistics import fmean

from msgspec import Struct

from minewater.core.quantities import as_number
from minewater.core.readings import Reading
from minewater.core.times import HOUR_S

NO_SNOW_ABOVE_C = 2.0  # so on such a day a rain gauge has it all
LONGEST_GAP_S = 6 * HOUR_S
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
_QUANTITIES = frozenset(ROLL_UP)
AMOUNTS = ("precip_mm", "rain_mm", "snow_cm")
DAILY_ONLY = frozenset({"temp_mean_c", "temp_min_c", "temp_max_c"})
_TEMPERATURES = DAILY_ONLY | {"air_temp_c"}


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
        summary = not hourly_feed and not DAILY_ONLY.isdisjoint(self.samples)
        for name, samples in self.samples.items():
            if len(samples) == 1:
                complete = summary and (name in DAILY_ONLY or "air_temp_c" not in self.samples)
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


def gaps_s(times: list[float], length_s: float) -> list[float]:
    """The two ends of the day count as one gap."""
    return [b - a for a, b in pairwise([*times, times[0] + length_s])]


def _covers(times: list[float], length_s: float) -> bool:
    """No long gap, or else evenly spaced."""
    gaps = gaps_s(times, length_s)
    return max(gaps) <= LONGEST_GAP_S or max(gaps) - min(gaps) <= HOUR_S
