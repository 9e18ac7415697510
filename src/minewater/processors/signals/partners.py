"""Decides when a formula or a window is worked out, and from which values of its inputs."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import inf, isnan
from operator import itemgetter
from typing import NamedTuple

from minewater.core.batch import HISTORY, WHOLE_DAY
from minewater.core.times import DAY_S
from minewater.processors.alarms.evidence import DOUBTS, PARTIAL
from minewater.processors.signals.pace import LAB_GAP_S
from minewater.processors.signals.trails import (
    CHANGE,
    KINDS,
    OVERDUE_GAPS,
    STALE_GAPS,
    Point,
    Trail,
)
from minewater.processors.state import StationState, Wait
from minewater.site.formulas import Series, Step

WAIT_S = 10.0  # for an input that comes with the same stamps as the others
KEEP_S = 45 * DAY_S  # a lab's result may come this long after the flow that it goes with
MISDATED = frozenset(map(DOUBTS.index, ("undated", "slow-clock", "fast-clock")))


class Arrival(NamedTuple):
    """A value in a batch, or what led to one."""

    place: int  # twice the number of the batch's item, and one more unless it comes before that
    time: float
    received: float
    marks: int
    point: Point


Due = tuple[Arrival, list[Point]]  # with a point for each input
Ticks = Sequence[tuple[int, float]]  # places and times


def trail_key(step: Step, series: Series) -> str:
    return "\n".join((step.gives[1], *series))


def windows(step: Step, state: StationState, arrivals: Sequence[Arrival]) -> Iterator[Arrival]:
    assert step.window
    kind, span_s = KINDS[step.window.window], step.window.span_s
    trail = Trail(state.trails.setdefault(trail_key(step, step.reads[0]), bytearray()))
    for arrival in arrivals:
        point = arrival.point
        if point.doubt in MISDATED:  # it counts as of its arrival, and is not kept
            spare, point = Trail(trail.packed.copy()), point._replace(time=arrival.received)
            spare.add(point)
            yield arrival._replace(point=spare.window(kind, span_s, point))
        elif not trail.is_closed(point.time) and trail.add(point):
            yield arrival._replace(point=trail.window(kind, span_s, point))
            if point.time < (newest := trail[-1]).time <= point.time + span_s:
                yield _again(arrival, trail.window(kind, span_s, newest))
            trail.forget(newest.time - 2 * span_s, span_s, kind)


class Partners:
    """Gives a formula with several inputs the value that each had at the time of a new one."""

    def __init__(self, step: Step, state: StationState) -> None:
        self._name, self._waits = step.gives[1], state.waits
        self._trails = [
            Trail(state.trails.setdefault(trail_key(step, series), bytearray()))
            for series in step.reads
        ]

    def dues(self, inputs: Sequence[Sequence[Arrival]], ticks: Ticks) -> Iterator[Due]:
        stream = [(*own[:2], n, own) for n, arrivals in enumerate(inputs) for own in arrivals]
        done = 0
        for _, together in groupby(sorted(stream, key=itemgetter(0, 1, 2)), itemgetter(0, 1)):
            arrivals = {n: own for *_, n, own in together}
            cause = max(arrivals.values(), key=lambda own: own.point.doubt)
            points = {n: own.point for n, own in arrivals.items()}
            yield from self._pass_time(ticks, done, done := cause.place)
            if cause.point.doubt in MISDATED:
                yield from self._due(cause, cause.received, points)
                continue
            if (wait := self._waits.get(self._name)) and cause.time > wait.time:
                yield from self._give_up(cause.place & ~1, cause.received)
            yield from self._take(cause, points)
        yield from self._pass_time(ticks, done, inf)

    def _pass_time(self, ticks: Ticks, start: int, end: float) -> Iterator[Due]:
        if wait := self._waits.get(self._name):
            for place, now in ticks[bisect_left(ticks, (start,)) : bisect_left(ticks, (end,))]:
                if now > wait.due:
                    return self._give_up(place, now)
        return iter(())

    def _take(self, cause: Arrival, points: dict[int, Point]) -> Iterator[Due]:
        time, trails = cause.time, self._trails
        news = [trails[n].is_closed(time) or trails[n].add(own) for n, own in points.items()]
        if not any(news):
            return
        lasts = [trail[-1] for trail in trails]
        newest = max(lasts, key=itemgetter(0))
        if time == newest.time:
            self._waits.pop(self._name, None)
        behind = [trail for trail, last in zip(trails, lasts, strict=True) if last.time < time]
        if time == newest.time and any(_in_step(trails[min(points)], own, time) for own in behind):
            self._waits[self._name] = Wait(time, cause.received + WAIT_S, cause.marks)
        else:
            yield from self._due(cause, time, points)
        still_holds = time < newest.time and any(lasts[n].time == time for n in points)
        if still_holds and self._name not in self._waits:
            yield from self._due(_again(cause, newest), newest.time, {})
        for n in points:
            trails[n].forget(max(min(lasts).time, newest.time - KEEP_S), KEEP_S, CHANGE)

    def _give_up(self, place: int, now: float) -> Iterator[Due]:
        """Its partner's value has not come, so the one before it stands in, and clears nothing."""
        wait = self._waits.pop(self._name)
        point = Point(wait.time, doubt=PARTIAL, whole_day=wait.marks & WHOLE_DAY)
        return self._due(Arrival(place, wait.time, now, wait.marks, point), wait.time, {})

    def _due(self, cause: Arrival, time: float, given: dict[int, Point]) -> Iterator[Due]:
        """Nothing, if an input is missing or stale."""
        points = [given.get(n) or trail.at(time) for n, trail in enumerate(self._trails)]
        doubt = max(cause.point.doubt, *(point.doubt for point in points))
        quickest_s = min(point.gap_s for point in points)
        for point in (own for n, own in enumerate(points) if n not in given):
            # One sample's results are never filled in from the sample before it.
            alike = quickest_s >= max(LAB_GAP_S, point.gap_s / 2)
            lasts_s = point.gap_s * (0.5 if alike else STALE_GAPS)
            if isnan(point.stated) or time - point.time > lasts_s:
                return
            if time - point.time > OVERDUE_GAPS * point.gap_s + point.delay_s:
                doubt = max(doubt, PARTIAL)
        delay_s, flags = max(p.delay_s for p in points), max(p.flags for p in points)
        about = cause.point._replace(gap_s=quickest_s, delay_s=delay_s, flags=flags, doubt=doubt)
        yield cause._replace(point=about), points


def _in_step(one: Trail, other: Trail, time: float) -> bool:
    """Whether their last two values before that time had the same stamps."""
    last = other[-1].time
    return -inf < last == one.before(time).time and one.before(last).time == other.before(last).time


def _again(cause: Arrival, newest: Point) -> Arrival:
    """A late value has changed the newest result too."""
    marks = cause.marks & HISTORY | newest.whole_day
    return Arrival(cause.place, newest.time, cause.received, marks, newest._replace(merged=1))
