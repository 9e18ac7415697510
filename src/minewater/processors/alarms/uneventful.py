"""Spares the rules the values that could change nothing, which are nearly all.

A value is uneventful if it is sound, exact, newer than the last, and on the safe side of every
condition on its series, while none of those has a breach under way. All that such a value does to
a Watch is to move its time on. So compiled code keeps that time, in `Tracks.judged_at`, and the
watches catch up when they are next needed. It is NEVER for a series that must be judged.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np
from numba import njit

from minewater.core.batch import FORECAST, RETRIED, Panel, as_value
from minewater.core.events import Doubt
from minewater.core.quantities import Value, model_of
from minewater.core.times import NEVER
from minewater.models.stored import Floats
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import DOUBTS
from minewater.processors.alarms.trigger import Trigger
from minewater.processors.frame import Frame, places
from minewater.processors.state import StationState, Watch
from minewater.processors.tracks import Ints, Records, blank, floats

JUDGED_AT = np.array([NEVER])
PLAN = blank([*floats("safe_from", "safe_to", "longest_gap_s"), ("grouped", "?")]).dtype

_model_of = cache(model_of)

# The values that a row's rules must judge, and their doubts, by the model that gave them.
Eventful = dict[str, tuple[dict[str, Value], dict[str, Doubt]]]


class Ruled(NamedTuple):
    """The series that a station's rules judge."""

    names: Panel
    tests: list[list[Test]]  # on each
    grouped: list[bool]  # whether `all` or `any` ties it to other series
    groups: list[str]
    plan: bytes


def ruled_by(triggers: list[Trigger], followed: frozenset[str] = frozenset()) -> Ruled:
    """`followed` are the series that conditions name with their station."""
    tests, grouped, always = defaultdict[str, list[Test]](list), set[str](), set(followed)
    tests.update({name: [] for name in sorted(followed)})
    for trigger in triggers:
        own = [test for test in trigger.tests if not test.station]
        names = {name for test in own for name in test.reads}
        grouped |= set() if trigger.rule.signal else names
        # Flow's days, a stage's findings and another station's values do not come by this way.
        apart = ("flow",) if trigger.rule.signal else ("flow", "storage", "limit")
        if own != trigger.tests or any(model_of(name) in apart for name in names):
            always |= names
        for test in own:
            always.update(test.reads if test.shape or len(test.reads) > 1 else ())
            for name in test.reads:
                tests[name].append(test)
    plan = np.zeros(len(tests), PLAN)
    for place, (name, own) in enumerate(tests.items()):
        lowest = max((t.own.limit for t in own if t.own.sign < 0), default=-inf)
        highest = min((t.own.limit for t in own if t.own.sign > 0), default=inf)
        gap_s = min((t.own.for_s for t in own if t.own.for_s), default=inf)
        plan[place] = inf if name in always else lowest, highest, gap_s, name in grouped
    groups = [trigger.rule.id for trigger in triggers if not trigger.rule.signal]
    return Ruled(tuple(tests), [*tests.values()], plan["grouped"].tolist(), groups, plan.tobytes())


def catch_up(state: StationState) -> None:
    tracks = state.tracks
    judged_at = dict(zip(tracks.ruled, memoryview(tracks.judged_at).cast("d"), strict=False))
    for watch in (own for own in state.watches.values() if not own.station):
        if watch.newest is not None and watch.newest < judged_at.get(watch.signal, NEVER) < NEVER:
            if _is_safe_throughout(watch):
                last = watch.safe_spans[-1][0], judged_at[watch.signal]
                watch.safe_spans = (*watch.safe_spans[:-1], last)
            watch.newest = judged_at[watch.signal]


def settle(state: StationState, ruled: Ruled) -> None:
    """Note which series are calm, now that the rules have been at work on the watches."""
    watches, times = state.watches, []
    for tests in ruled.tests:
        newest = {_calm_at(test, watches.get(test.key)) for test in tests}
        times.append(newest.pop() if len(newest) == 1 else NEVER)
    wholes = (watches[key] for key in ruled.groups if key in watches)
    pairs = list(zip(times, ruled.grouped, strict=True))
    if (NEVER, True) in pairs or any(w.raise_due or w.raised_at is not None for w in wholes):
        times = [NEVER if grouped else time for time, grouped in pairs]
    if state.tracks.ruled != ruled.names:
        state.tracks.ruled, state.tracks.judged_at = ruled.names, bytearray(8 * len(times))
    state.tracks.judged_at[:] = np.array(times, float).tobytes()


def _calm_at(test: Test, watch: Watch | None) -> float:
    if not watch or watch.newest is None or watch.breach_since is not None or watch.seen_ahead:
        return NEVER
    return watch.newest if not test.own.for_s or _is_safe_throughout(watch) else NEVER


def _is_safe_throughout(watch: Watch) -> bool:
    return bool(watch.safe_spans) and watch.safe_spans[-1][1] == watch.newest


class Sieve:
    """Holds a frame's values that rules judge, in the order of their rows."""

    def __init__(self, frame: Frame, ruled_at: dict[str, Ruled]) -> None:
        names = frame.by_station(lambda station, _: ruled_at[station].names)
        known, times = frame.column("ruled"), frame.column("judged_at")
        for station in range(len(names)) if known != names else ():
            if known[station] != names[station]:
                catch_up(frame.states[frame.batch.stations[station]])
                times[station] = bytearray()
        known[:] = self._names = names
        counts = np.array([len(ruled_at[station].names) for station, _ in frame.kinds], np.int64)
        self._tables: tuple[Records, ...] = (
            *frame.table("judged_at", JUDGED_AT, counts[frame.kind_of]),
            *frame.plans(lambda station, _: ruled_at[station].plan, PLAN),
        )
        columns = [np.concatenate(own) for own in zip(*_ruled(frame, ruled_at), strict=True)]
        order = columns[0].argsort(kind="stable")
        self._frame, self._cells = frame, [column[order] for column in columns]

    def eventful(self, first_row: int, end_row: int) -> dict[int, Eventful]:
        """Note the uneventful values of those rows, and return the others by row."""
        frame, by_row = self._frame, defaultdict[int, Eventful](dict)
        span = slice(*self._cells[0].searchsorted((first_row, end_row)))
        cells = [column[span] for column in self._cells]
        found = _pass_over(frame.rows, *cells, *self._tables).nonzero()[0]
        cells = [column[found].tolist() for column in (frame.stations[cells[0]], *cells)]
        for station, row, place, value, bound, doubt in zip(*cells, strict=True):
            name = self._names[station][place]
            values, doubts = by_row[row].setdefault(_model_of(name), ({}, {}))
            values[name] = as_value(value, bound)
            if why := DOUBTS[doubt]:
                doubts[name] = why
        return by_row


def _ruled(frame: Frame, ruled_at: dict[str, Ruled]) -> Iterator[list[Records]]:
    """The measurements, and then each model's signals: rows, series, values, bounds and doubts."""
    batch, series = frame.batch, frame.by_cell(lambda s, _, panel: places(panel, ruled_at[s].names))
    cells = np.flatnonzero((series >= 0) & ~frame.marked(FORECAST | RETRIED)[frame.row_of])
    yield [own[cells] for own in (frame.row_of, series, batch.values, batch.bounds, frame.doubts)]
    for own in (answers for answers in frame.answers if len(answers.rows)):
        of_kind = np.array([places(own.names, ruled_at[name].names) for name, _ in frame.kinds])
        columns = np.flatnonzero((of_kind >= 0).any(axis=0))
        series = of_kind[:, columns][frame.kind_of[frame.stations[own.rows]]]
        values, doubts = own.for_rules[:, columns], own.doubts[:, columns]
        given = (series >= 0) & ~np.isnan(values)
        rows = own.rows.repeat(given.sum(axis=1))
        yield [rows, series[given], values[given], np.zeros(len(rows), np.uint8), doubts[given]]


@njit(cache=True, nogil=True)
def _pass_over(
    rows: Records,
    row_of: Ints,
    series: Ints,
    values: Floats,
    bounds: Records,
    doubts: Records,
    judged_at: Floats,
    firsts: Ints,
    plans: Records,
    plan_firsts: Ints,
) -> Records:
    """Once a series has had an eventful value, the rest of these values of it are too."""
    found = np.zeros(len(values), np.bool_)
    stirred, groups_stirred = np.zeros(len(judged_at), np.bool_), np.zeros(len(firsts), np.bool_)
    for cell, value in enumerate(values):
        row = rows[row_of[cell]]
        at, plan = (
            firsts[row.station] + series[cell],
            plans[plan_firsts[row.station] + series[cell]],
        )
        if (
            not (bounds[cell] or doubts[cell] or stirred[at])
            and not (plan.grouped and groups_stirred[row.station])
            and plan.safe_from <= value <= plan.safe_to
            and judged_at[at] < row.time <= row.received
            and row.time - judged_at[at] <= plan.longest_gap_s
        ):
            judged_at[at] = row.time
        else:
            found[cell] = stirred[at] = True
            groups_stirred[row.station] |= plan.grouped
    return found
