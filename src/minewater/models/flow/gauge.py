"""Rolls a gauge's readings, dense or years apart, into the mean flow of each day.

A day's mean depends on which readings it has, and not on their order or on repeats.
"""

from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from math import fsum, nan
from struct import Struct as Packer
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from minewater.core.quantities import as_number, is_pegged
from minewater.core.readings import Reading
from minewater.core.times import HOUR_S, MINUTE_S, day_start, site_day
from minewater.models.flow.track_record import TrackRecord
from minewater.models.stored import Floats

LEAST_COVER_S = 12 * HOUR_S  # less of a logger's day would mistake one pump run for the day
LONGEST_HOLE_S = 6 * HOUR_S
SHORTEST_DAY_S = 22 * HOUR_S
MOST_SPOT_GAUGINGS = 4  # in a day. More are a logger's
# The days that were last added to keep their readings, one a minute at most. The next keep a tally.
KEEP_SAMPLED_DAYS, KEEP_SAMPLES, KEEP_TALLIES = 14, 6000, 120

# A stored format. A figure for the whole day comes first, at the second before the day.
SAMPLE = np.dtype([("second", "<f4"), ("flow_m3s", "<f8"), ("pegged", "?")])
WHOLE_DAY = -1.0
_SAMPLE = Packer("<fd?")


def is_gauging(reading: Reading) -> bool:
    return "flow_m3s" in reading.values and not reading.forecast


class Tally(Struct, array_like=True, frozen=True, gc=False):
    first: float
    last: float
    count: int
    total_m3s: float
    hours: int = 0  # a bit for each hour of the day that has readings, if that is known

    def has(self, time: float, start: float) -> bool:
        """Whether a reading of that time may be a repeat."""
        if self.hours:
            return bool(self.hours >> int((time - start) // HOUR_S) & 1)
        return self.first <= time <= self.last


class GaugeRecord(Struct, omit_defaults=True):
    flow_m3s: dict[int, float] = {}  # the days that count
    tallies: dict[int, Tally] = {}
    accepted_days: tuple[int, ...] = ()  # when an operator took the flow for the new normal
    newest_day: int = 0
    samples: dict[int, bytes] = {}  # in order of time, and not yet in the day's tally
    track_record: TrackRecord | None = None  # of forecasts that had a weather forecast

    @classmethod
    def of(cls, readings: Iterable[Reading], zone: tzinfo) -> Self:
        record = cls()
        for reading in sorted(filter(is_gauging, readings), key=lambda reading: reading.time):
            record.add(reading, zone)
        return record

    def with_open_day(self, time: float, flow_m3s: float, zone: tzinfo) -> Self | None:
        """Another record, if this is a logger's next reading and the day is far from over.

        Such a reading settles nothing, so it is spared `add`. This record is left as it is.
        """
        day, second = _day_and_second(time, zone)
        kept = self.samples.get(day, b"")
        count = len(kept) // _SAMPLE.size
        if not (
            day == self.newest_day
            and count >= MOST_SPOT_GAUGINGS
            and second + second / count < SHORTEST_DAY_S - 1
            and day not in self.flow_m3s
            and day not in self.tallies
            and day == next(reversed(self.samples))
            and _SAMPLE.unpack_from(kept, -_SAMPLE.size)[0] < second
        ):
            return None
        longer = _with_sample(kept, _SAMPLE.pack(second, max(flow_m3s, 0.0), False))
        return replace(self, samples={**self.samples, day: longer})

    def with_band(self, day: int, band_m3s: Floats) -> Self:
        """Another record, which remembers the interval that was forecast on a day."""
        return replace(
            self, track_record=(self.track_record or TrackRecord()).with_band(day, band_m3s)
        )

    def add(self, reading: Reading, zone: tzinfo) -> list[int]:
        """Take in a reading, and return the days whose flow it settled or changed."""
        day, value = site_day(reading.time, zone), reading.values["flow_m3s"]
        start, tally = day_start(day, zone), self.tallies.get(day)
        if tally and tally.count == 1 and day not in self.samples:  # it can still be corrected
            self.samples[day] = _SAMPLE.pack(tally.first - start, tally.total_m3s, False)
            tally = None
            del self.tallies[day]
        forgotten = day in self.flow_m3s and not tally and day not in self.samples
        if not reading.whole_day and (forgotten or (tally and tally.has(reading.time, start))):
            return []

        # The next day's readings are a logger's if this one's are.
        touched = [self.newest_day, day] if day > self.newest_day else [day, day + 1]
        before = [self.flow_m3s.get(number) for number in touched]
        self.newest_day = max(self.newest_day, day)
        second = WHOLE_DAY if reading.whole_day else reading.time - start
        sample = _SAMPLE.pack(second, max(as_number(value), 0.0), is_pegged(value))
        kept = self.samples.pop(day, b"")
        self.samples[day] = _with_sample(kept, sample)
        for number in touched:
            self._settle(number, zone)
        if not kept:
            self._make_room(zone)
        return [d for d, old in zip(touched, before, strict=True) if self.flow_m3s.get(d) != old]

    def is_doubtful(self, day: int) -> bool:
        """Whether a recent day's flow may be too low: it was pegged, or hours of it are missing."""
        samples = np.frombuffer(self.samples.get(day, b""), SAMPLE)
        if len(samples) and samples["second"][0] == WHOLE_DAY:
            return bool(samples["pegged"][0])
        if self._count(day) <= MOST_SPOT_GAUGINGS:  # at a logger, it is only the day's beginning
            partial = any(self._count(other) > MOST_SPOT_GAUGINGS for other in self.samples)
        else:
            partial = day not in self.tallies and np.diff(samples["second"]).max() > LONGEST_HOLE_S
        return bool(partial or samples["pegged"].any())

    def _settle(self, day: int, zone: tzinfo) -> None:
        """A spot gauging counts at once, and a logger's day once no more of it is expected."""
        if (stated := self._stated_m3s(day)) is not None:
            self.flow_m3s[day] = stated
        elif count := self._count(day):
            first, last = self._span(day, zone)
            next_due = last + (last - first) / max(count - 1, 1)
            over = day < self.newest_day or next_due >= day_start(day + 1, zone) - 1
            logged = max(count, self._count(day - 1)) > MOST_SPOT_GAUGINGS
            if not logged or (over and last - first >= LEAST_COVER_S):
                self.flow_m3s[day] = self._total_m3s(day) / count
            else:
                self.flow_m3s.pop(day, None)

    def _stated_m3s(self, day: int) -> float | None:
        second, flow_m3s, _ = _SAMPLE.unpack_from(self.samples.get(day) or bytes(_SAMPLE.size))
        return float(flow_m3s) if second == WHOLE_DAY else None

    def _count(self, day: int) -> int:
        tallied = self.tallies[day].count if day in self.tallies else 0
        return tallied + len(self.samples.get(day, b"")) // _SAMPLE.size

    def _total_m3s(self, day: int) -> float:
        flows = np.frombuffer(self.samples.get(day, b""), SAMPLE)["flow_m3s"].tolist()
        return fsum([*flows, self.tallies[day].total_m3s if day in self.tallies else 0.0])

    def _span(self, day: int, zone: tzinfo) -> tuple[float, float]:
        times = [tally.first, tally.last] if (tally := self.tallies.get(day)) else []
        if kept := self.samples.get(day):
            start = day_start(day, zone)
            times += (start + _SAMPLE.unpack_from(kept, at)[0] for at in (0, -_SAMPLE.size))
        return min(times), max(times)

    def _make_room(self, zone: tzinfo) -> None:
        while (
            len(self.samples) > KEEP_SAMPLED_DAYS
            or sum(map(len, self.samples.values())) > KEEP_SAMPLES * _SAMPLE.size
        ):
            day = next(iter(self.samples))
            tally = self._tally(day, zone) if self._stated_m3s(day) is None else None
            del self.samples[day]
            self.tallies.pop(day, None)
            self.tallies |= {day: tally} if tally else {}
        while len(self.tallies) > KEEP_TALLIES:
            del self.tallies[next(iter(self.tallies))]

    def _tally(self, day: int, zone: tzinfo) -> Tally:
        hours = np.frombuffer(self.samples[day], SAMPLE)["second"] // HOUR_S
        bits, old = sum(1 << int(hour) for hour in np.unique(hours)), self.tallies.get(day)
        bits = bits if old is None else old.hours and old.hours | bits
        return Tally(*self._span(day, zone), self._count(day), self._total_m3s(day), bits)

    def forget(self, before_day: int) -> None:
        self.flow_m3s = {day: kept for day, kept in self.flow_m3s.items() if day >= before_day}

    def absorb(self, newer: Self) -> None:
        self.flow_m3s |= newer.flow_m3s
        self.tallies |= newer.tallies
        for day, kept in newer.samples.items():
            for at in range(0, len(kept), _SAMPLE.size):
                own = kept[at : at + _SAMPLE.size]
                self.samples[day] = _with_sample(self.samples.get(day, b""), own)
        self.newest_day = max(self.newest_day, newer.newest_day)

    def series(self, first: int, last: int) -> Floats:
        return by_day(self.flow_m3s, first, last)


@lru_cache(maxsize=64)
def _day_and_second(time: float, zone: tzinfo) -> tuple[int, float]:
    return (day := site_day(time, zone)), time - day_start(day, zone)


def _with_sample(kept: bytes, sample: bytes) -> bytes:
    """Of each minute the earliest reading counts, and of two for one time, the later to come."""
    size, second = _SAMPLE.size, _SAMPLE.unpack(sample)[0]
    if not kept or _SAMPLE.unpack_from(kept, -size)[0] // MINUTE_S < second // MINUTE_S:
        return kept + sample
    seconds = np.frombuffer(kept, SAMPLE)["second"]
    at = int(np.searchsorted(seconds, second // MINUTE_S * MINUTE_S))
    if seconds[at] // MINUTE_S > second // MINUTE_S:
        return kept[: at * size] + sample + kept[at * size :]
    return kept[: at * size] + sample + kept[(at + 1) * size :] if second <= seconds[at] else kept


def by_day(values: dict[int, float], first: int, last: int) -> Floats:
    """One value a day, with NaN where there is none."""
    days = range(first, last + 1)
    if not values:
        return np.full(len(days), nan)
    return np.fromiter(map(values.get, days, [nan] * len(days)), float, len(days))
