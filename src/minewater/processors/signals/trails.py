"""A trail is the recent past of a series that a formula reads: points in order of time.

This is a stored format. The first point is no value. Its time is that of the last one forgotten.
"""

from bisect import bisect_left, bisect_right
from math import inf, isnan, nan
from struct import Struct
from typing import NamedTuple

import numpy as np
from numba import njit

from minewater.core.batch import WHOLE_DAY
from minewater.core.times import HOUR_S
from minewater.processors.alarms.evidence import FAILED, PARTIAL
from minewater.processors.tracks import Records

LEAST_POINTS = 240  # so that a backlog or an amendment still finds its partners
EXACT_POINTS, BUCKETS = 512, 1024  # of a long trail, the older points are merged into buckets
STALE_GAPS, OVERDUE_GAPS = 3.0, 1.5
WHOLE_SHARE = 0.9  # of a window, that its values must cover for it to clear an alarm
MEAN, SUM, MIN, MAX, CHANGE = range(5)
KINDS = {"mean": MEAN, "sum": SUM, "min": MIN, "max": MAX, "change": CHANGE}


class Point(NamedTuple):
    time: float
    stated: float = nan  # this and the next two are an `Amount`
    least: float = nan
    most: float = nan
    gap_s: float = 0.0  # how far apart the series is usually measured
    delay_s: float = 0.0  # from being measured to arriving
    merged: int = 1  # how many values it stands for
    flags: int = 0  # if it has failed
    doubt: int = 0
    whole_day: int = 0


_PACKED = Struct("<ddddffIHBB")
_POINT = np.dtype([*zip(Point._fields, map("<{}".format, _PACKED.format[1:]), strict=True)])
_SIZE = _PACKED.size


class Trail:
    """It changes the bytes that it is given."""

    def __init__(self, packed: bytearray) -> None:
        self.packed = packed
        packed += b"" if packed else _PACKED.pack(*Point(-inf))

    def __len__(self) -> int:
        return len(self.packed) // _SIZE

    def __getitem__(self, at: int) -> Point:
        return Point._make(_PACKED.unpack_from(self.packed, at * _SIZE))

    def _times(self) -> "memoryview[float]":
        return memoryview(self.packed).cast("d")[:: _SIZE // 8]

    def at(self, time: float) -> Point:
        """The newest point that is no later."""
        return self[max(bisect_right(self._times(), time) - 1, 0)]

    def before(self, time: float) -> Point:
        return self[max(bisect_left(self._times(), time) - 1, 0)]

    def is_closed(self, time: float) -> bool:
        """Whether a value of that time could not be told from one that it has already counted."""
        at = bisect_left(self._times(), time)
        return at == 0 or (at < len(self) and self[at].merged > 1)

    def add(self, point: Point) -> bool:
        """Say whether it is news. It replaces a point of the same time."""
        at = bisect_left(self._times(), point.time)
        old = self[at] if at < len(self) else None
        same_time = bool(old and old.time == point.time)
        if old and old[:4] == point[:4] and point.doubt in (old.doubt, FAILED):
            return False
        self.packed[at * _SIZE : (at + same_time) * _SIZE] = _PACKED.pack(*point)
        return True

    def forget(self, before: float, span_s: float, kind: int) -> None:
        """Drop what is older, but for the point that still held then, and thin what is left."""
        surplus = len(self) - 1 - LEAST_POINTS
        if surplus > 0 and (last := min(surplus, bisect_left(self._times(), before) - 2)) > 0:
            self.packed[: (last + 1) * _SIZE] = _PACKED.pack(*Point(self[last].time))
        if len(self) > 2 * EXACT_POINTS + 2 * BUCKETS:
            old = np.frombuffer(self.packed[_SIZE : -EXACT_POINTS * _SIZE], _POINT)
            merged = _merge(old, span_s / BUCKETS, kind)
            self.packed[_SIZE : -EXACT_POINTS * _SIZE] = merged.tobytes()

    def window(self, kind: int, span_s: float, last: Point) -> Point:
        """The figure for the span that ends at one of its points."""
        start = last.time - span_s
        if last.whole_day & WHOLE_DAY:  # when the clocks change, a day is an hour short or long
            start += 2 * HOUR_S
        first, end = (bisect_right(self._times(), time) for time in (start, last.time))
        if first == 0 or isnan(last.stated):
            return last._replace(stated=nan, least=nan, most=nan)
        points = np.frombuffer(self.packed[(first - 1) * _SIZE : end * _SIZE], _POINT)
        stated, least, most, whole = (
            _change(points, start) if kind == CHANGE else _figure(points, kind, last.time - span_s)
        )
        doubt = max(last.doubt, PARTIAL * (not whole))
        return last._replace(stated=stated, least=least, most=most, merged=1, doubt=doubt)


@njit(cache=True, nogil=True)
def _figure(points: Records, kind: int, start: float) -> tuple[float, float, float, bool]:
    """Of all points but the first. A failed one counts only while it is the newest."""
    total, count, covered_s, whole, then = points[-1:].copy()[0], 0, 0.0, True, start
    for n in range(1, len(points)):
        point = points[n]
        if not isnan(point.stated) and (point.doubt != FAILED or n == len(points) - 1):
            _combine(total, point, kind, count)
            count += point.merged
            # An outage stretches the gap that is learned, so the one before it counts.
            usual_s = point.gap_s if point.merged > 1 else points[n - 1].gap_s or point.gap_s
            since_s = point.time - then
            covered_s += since_s if since_s <= OVERDUE_GAPS * usual_s else usual_s
            whole &= point.doubt != PARTIAL or n < len(points) - 1
        then = point.time
    whole &= covered_s >= WHOLE_SHARE * (then - start)
    return total.stated, total.least, total.most, whole


@njit(cache=True, nogil=True)
def _combine(total: Records, point: Records, kind: int, count: int) -> None:
    total.stated = _combined(total.stated, point.stated, kind, count, point.merged)
    total.least = _combined(total.least, point.least, kind, count, point.merged)
    total.most = _combined(total.most, point.most, kind, count, point.merged)


@njit(cache=True, nogil=True)
def _combined(total: float, value: float, kind: int, count: int, more: int) -> float:
    if not count or kind == CHANGE:
        return value
    if kind == MEAN:
        return total if total == value else (total * count + value * more) / (count + more)
    return total + value if kind == SUM else min(total, value) if kind == MIN else max(total, value)


@njit(cache=True, nogil=True)
def _change(points: Records, start: float) -> tuple[float, float, float, bool]:
    """Since the start, which lies between the first two points."""
    early, late, last = points[0], points[min(1, len(points) - 1)], points[-1]
    if start - early.time > STALE_GAPS * max(early.gap_s, late.gap_s) or early.doubt == FAILED:
        return nan, nan, nan, False
    then = early.stated, early.least, early.most
    if early.least == early.most and late.least == late.most and late.time > early.time:
        share = (start - early.time) / (late.time - early.time)
        if not last.whole_day and late.doubt != FAILED:
            between = early.stated + share * (late.stated - early.stated)
            then = between, between, between
    return last.stated - then[0], last.least - then[2], last.most - then[1], True


@njit(cache=True, nogil=True)
def _merge(points: Records, bucket_s: float, kind: int) -> Records:
    """Each bucket takes the time of its last point."""
    merged, count = points.copy(), 0
    for point in points:
        if isnan(point.stated) or point.doubt == FAILED:
            continue
        own = merged[max(count - 1, 0)]
        if count and own.time // bucket_s == point.time // bucket_s:
            _combine(own, point, kind, own.merged)
            own.gap_s += min(point.time - own.time, OVERDUE_GAPS * point.gap_s)
            own.time, own.merged = point.time, own.merged + point.merged
        else:
            merged[count] = point
            count += 1
    return merged[:count]
