"""Learns how often each station and quantity is heard, and from that when it is overdue."""

from math import isnan, nan
from operator import attrgetter

import numpy as np
from numba import njit

from minewater.core.batch import HISTORY, UNDATED, Panel
from minewater.core.series.registry import quantity_of
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S, NEVER
from minewater.models.stored import Floats
from minewater.processors.frame import UNMEASURED, Frame, Stage
from minewater.processors.tracks import (
    APART,
    CADENCE,
    KEEP_GAPS,
    TOGETHER,
    Ints,
    Records,
    blank,
    floats,
)

MISSED_INTERVALS = 3
LEARN_FROM_GAPS = 3
SHORTEST_INTERVAL_S = 20.0  # learned ones only: a hand-typed burst is not a 1 Hz sensor
SAME_DELIVERY_S = 5.0
FIRST_WORD_S = DAY_S
RESTART_GRACE_S = 15 * MINUTE_S

# For each record of CADENCE. An interval that the site file does not state is zero.
PLAN = blank(
    [*floats("sensor_every_s", "station_every_s", "first_s"), ("declared", "?"), ("showery", "?")]
).dtype


class Cadences(Stage):
    """Ticks fall among the readings, so this one is run a stretch at a time, by `hear_until`."""

    def make_plan(self, station: str, names: Panel) -> bytes:
        own, plan = self.book.site.stations[station], np.zeros(1 + len(names), PLAN)
        plan["station_every_s"] = own.expect_every.seconds if own.expect_every else 0
        plan["first_s"] = FIRST_WORD_S / MISSED_INTERVALS
        # A flow station need have no gauge. Its weather station is watched in its own right.
        if own.flow_model and not own.source_model:
            plan[0]["first_s"] = NEVER
        for row, name in zip(plan[1:], names, strict=True):
            sensor = own.sensors.get(name)
            row["declared"], row["showery"] = bool(sensor), quantity_of(name).showery
            row["sensor_every_s"] = (
                sensor.expect_every.seconds if sensor and sensor.expect_every else 0
            )
        if "silent" not in self.book.by_id:
            plan["sensor_every_s"] = NEVER
        return plan.tobytes()


class Arrivals:
    """A frame's rows, heard in order. It keeps each station's `wake_at` up to date."""

    def __init__(self, frame: Frame, cadences: Cadences) -> None:
        self.timers_at, self.wake_at = (
            np.array(list(map(attrgetter(field), frame.before)), float)
            for field in ("timers_at", "wake_at")
        )
        self.new_rows = np.zeros(len(frame.rows), bool)  # a late or repeated one is no sign of life
        self.new_cells = np.zeros(len(frame.slots), bool)  # of the quantities that come apart
        table = frame.table("cadence", CADENCE, 1 + frame.slot_counts)
        self._done = 0
        self._arrays = (
            *(frame.rows, frame.times, frame.starts, frame.slots + 1),
            *(*table, *frame.plans(cadences.plan, PLAN), np.full(len(table.records), -1)),
            *(self.timers_at, self.wake_at, self.new_rows, self.new_cells),
        )

    def until(self, end: int) -> None:
        if end > self._done:
            _hear_rows(self._done, end, *self._arrays)
            self._done = end


@njit(cache=True, nogil=True)
def _hear_rows(
    first: int,
    end: int,
    rows: Records,
    times: Floats,
    starts: Ints,
    places: Ints,
    table: Records,
    firsts: Ints,
    plans: Records,
    plan_firsts: Ints,
    last_row: Ints,
    timers_at: Floats,
    wake_at: Floats,
    new_rows: Records,
    new_cells: Records,
) -> None:
    for n in range(first, end):
        row, time, cells = rows[n], times[n], range(starts[n], starts[n + 1])
        if row.marks & (UNMEASURED | UNDATED):
            continue
        base, station = firsts[row.station], row.station
        own = table[base : firsts[station + 1]]
        if not row.marks & HISTORY:  # an old file's columns promise nothing about the live feed
            for cell in cells:
                t, last_row[base + places[cell]] = own[places[cell]], n
                if isnan(own[0].newest):
                    t.comes = TOGETHER
                elif t.comes != TOGETHER:
                    t.comes, new_cells[cell] = APART, _hear(t, time, row.received)
            for place in range(1, len(own) if time > own[0].newest else 0):
                if own[place].comes == TOGETHER and last_row[base + place] != n:
                    own[place] = own[0]
                    own[place].comes = APART
        new_rows[n] = _hear(own[0], time, row.received)
        for cell in cells:
            if new_rows[n] and new_cells[cell] and _is_alike(own[places[cell]], own[0]):
                own[places[cell]].comes = TOGETHER
        wake_at[station] = timers_at[station]
        for place in range(len(own)):
            plan = plans[plan_firsts[station] + place]
            wake_at[station] = min(wake_at[station], _due(own[0], own[place], plan, not place)[0])


@njit(cache=True, nogil=True)
def _hear(t: Records, time: float, received: float) -> bool:
    if time <= t.newest:
        return False
    if not isnan(t.newest):
        _push(t.reading_gaps_s, time - t.newest)
        if received - t.heard_at >= min(SAME_DELIVERY_S, (time - t.newest) / 2):
            _push(t.delivery_gaps_s, received - t.heard_at)
    t.newest, t.heard_at, t.restarted_at = time, received, nan
    return True


@njit(cache=True, nogil=True)
def _push(gaps: Floats, gap_s: float) -> None:
    for at in range(KEEP_GAPS - 1):
        gaps[at] = gaps[at + 1]
    gaps[KEEP_GAPS - 1] = gap_s


@njit(cache=True, nogil=True)
def _is_alike(one: Records, other: Records) -> bool:
    """Of two that have just been heard."""
    alike = True
    for at in range(KEEP_GAPS):
        alike &= one.reading_gaps_s[at] == other.reading_gaps_s[at]
        alike &= one.delivery_gaps_s[at] == other.delivery_gaps_s[at]
    return alike


@njit(cache=True, nogil=True)
def dues(table: Records, plans: Records) -> list[tuple[float, float]]:
    return [_due(table[0], table[at], plans[at], not at) for at in range(len(table))]


@njit(cache=True, nogil=True)
def _due(station: Records, own: Records, plan: Records, whole: bool) -> tuple[float, float]:
    """When to say that a station or one of its quantities is silent, and since when."""
    if not (whole or plan.declared or own.comes == APART):
        return NEVER, NEVER
    t = station if own.comes == TOGETHER else own
    interval_s = _expected_s(t, plan, whole)
    last = station.watched_since if isnan(t.heard_at) else t.heard_at
    if isnan(last):
        return NEVER, NEVER
    since = last + MISSED_INTERVALS * interval_s
    restarted_at = own.restarted_at if own.comes == APART else station.restarted_at
    turn_ends = restarted_at + min(1.5 * interval_s, RESTART_GRACE_S)  # for the feed to be heard
    return turn_ends if turn_ends > since else since, since


@njit(cache=True, nogil=True)
def _expected_s(t: Records, plan: Records, whole: bool) -> float:
    """How often to expect it: a logger may read each minute and upload each hour."""
    stated_s: float = plan.station_every_s
    count, longest_s, usual_s = _measure(t.reading_gaps_s)
    if plan.sensor_every_s:
        return float(plan.sensor_every_s)
    if stated_s and (whole or (plan.declared and not count)):
        return stated_s
    if isnan(t.heard_at):
        return float(plan.first_s)
    # Weather services leave these out when there is none. `weather-gap` watches what a model needs.
    if plan.showery and not plan.declared:
        return NEVER
    if stated_s and (plan.declared or count >= LEARN_FROM_GAPS) and longest_s <= 1.5 * stated_s:
        return stated_s
    if count < LEARN_FROM_GAPS:  # a quantity that came once or twice may never come again
        return max(DAY_S, longest_s) if whole or plan.declared else NEVER
    delivered_s = _measure(t.delivery_gaps_s)[2] or HOUR_S
    return max(usual_s, delivered_s, stated_s or SHORTEST_INTERVAL_S)


@njit(cache=True, nogil=True)
def _measure(gaps: Floats) -> tuple[int, float, float]:
    """How many there are, the longest, and the usual one.

    That is the second longest: long enough for an uneven feed, and not moved by one outage.
    """
    count, longest_s, second_s = 0, 0.0, 0.0
    for gap_s in gaps:
        count += gap_s > 0
        longest_s, second_s = max(longest_s, gap_s), max(second_s, min(longest_s, gap_s))
    return count, longest_s, second_s if count >= LEARN_FROM_GAPS else longest_s
