"""One station's past, thinned to what a chart can show. Events may be added in any order."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from minewater.core.events import Signals
from minewater.core.quantities import Value, as_number
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.models.flow.estimate import DAY_SIGNALS
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, major_ions

BUCKETS = 240
MOST_SERIES = 64
MOST_PART_SAMPLES = 64
SOURCE_SIGNALS = ("source.probability.", "source.share.", "source.intrusion")
FLOW_SIGNALS = DAY_SIGNALS[:4]  # the day's flow, its band, and freshet

_ANALYTES = frozenset(ANALYTES)


class Point(NamedTuple):
    time: float
    value: float
    order: int  # in the journal: of two values for one time, the later corrects the earlier
    flag: int  # QARTOD, or 0 if it passed


@dataclass(slots=True)
class Bucket:
    """What is kept of a stretch of time: both peaks, the worst flag, and the last value."""

    low: Point
    high: Point
    worst: Point
    last: Point

    def add(self, point: Point) -> None:
        time, value, order, flag = point
        kept = self.low, self.high, self.worst, self.last
        if time in (self.low.time, self.high.time, self.worst.time, self.last.time):
            if any(old.time == time and old.order > order for old in kept):
                return
            others = [old for old in kept if old.time != time]
            self.low = self.high = self.worst = self.last = point
            for old in set(others):
                self.add(old)
            return
        if value < self.low.value:
            self.low = point
        if value > self.high.value:
            self.high = point
        if flag > self.worst.flag:
            self.worst = point
        if time > self.last.time:
            self.last = point

    def points(self) -> list[Point]:
        return sorted({self.low, self.high, self.last, *[self.worst] * bool(self.worst.flag)})


class Trend:
    def __init__(self, span_s: float) -> None:
        self.bucket_s = span_s / BUCKETS
        self._span_s = span_s
        self._since = 0.0
        self._series: dict[str, dict[int, Bucket]] = {}
        self._flow_days: dict[float, tuple[int, list[float | None]]] = {}
        self._samples: dict[int, tuple[float, int, dict[str, Value]]] = {}  # one in each bucket
        self._part_samples: dict[float, dict[str, Value]] = {}

    def move_to(self, now: float) -> float:
        """Forget what has left the span, and return when that now begins."""
        since = self._since = now - self._span_s
        first = since // self.bucket_s
        for name, buckets in list(self._series.items()):
            self._series[name] = {n: bucket for n, bucket in buckets.items() if n >= first}
            if not self._series[name]:
                del self._series[name]
        self._samples = {n: sample for n, sample in self._samples.items() if n >= first}
        self._flow_days = {t: day for t, day in self._flow_days.items() if t > since - DAY_S}
        return since

    def add(self, event: Reading | Signals, order: int) -> None:
        time, values = event.time, event.values
        if isinstance(event, Signals) and FLOW_SIGNALS[0] in values:
            if time > self._since - DAY_S and order > self._flow_days.get(time, (-1,))[0]:
                self._flow_days[time] = order, [event.values.get(name) for name in FLOW_SIGNALS]
        elif time < self._since:
            return
        elif isinstance(event, Signals):
            for name, odds in event.values.items():
                if name.startswith(SOURCE_SIGNALS):
                    self._add_point(name, Point(time, odds, order, 0))
        elif not event.forecast:
            for name, value in event.values.items():
                flag = max(event.flags[name].values()) if name in event.flags else 0
                self._add_point(name, Point(time, as_number(value), order, flag))
            self._add_sample(event, order)

    def series(self, only: str | None = None) -> dict[str, dict[str, Any]]:
        drawn = {}
        for name, buckets in self._series.items():
            if only not in (None, name):
                continue
            points = [point for number in sorted(buckets) for point in buckets[number].points()]
            times, values, _, flags = zip(*points, strict=True)
            drawn[name] = {"times": times, "values": values, "flags": flags}
        return drawn

    def flow_days(self) -> list[list[float | None]]:
        """Rows of the day's start and then the FLOW_SIGNALS."""
        return [[time, *values] for time, (_, values) in sorted(self._flow_days.items())]

    def samples(self) -> list[dict[str, Value]]:
        """Those with every major ion, oldest first."""
        return [self._samples[number][2] for number in sorted(self._samples)]

    def _add_point(self, name: str, point: Point) -> None:
        if (buckets := self._series.get(name)) is None:
            if len(self._series) >= MOST_SERIES and not name.startswith(SOURCE_SIGNALS):
                return
            buckets = self._series[name] = {}
        number = int(point.time // self.bucket_s)
        if bucket := buckets.get(number):
            bucket.add(point)
        else:
            buckets[number] = Bucket(point, point, point, point)

    def _add_sample(self, reading: Reading, order: int) -> None:
        """A lab may send a sample's ions in parts, and amend them later."""
        time, number = reading.time, int(reading.time // self.bucket_s)
        kept_time, kept_order, kept = self._samples.get(number, (self._since, -1, {}))
        if time < kept_time or not major_ions(reading.values):
            return
        ions = {name: value for name, value in reading.values.items() if name in _ANALYTES}
        if kept and time == kept_time:
            merged = kept | ions if order > kept_order else ions | kept
            self._samples[number] = time, max(order, kept_order), merged
            return
        ions = self._part_samples.pop(time, {}) | ions
        if len(major_ions(ions)) == len(MAJOR_IONS):
            self._samples[number] = time, order, ions
        else:
            self._part_samples[time] = ions
            if len(self._part_samples) > MOST_PART_SAMPLES:
                del self._part_samples[next(iter(self._part_samples))]
