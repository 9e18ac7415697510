"""Range, spike, rate and stuck checks, with QARTOD's flags. They only ever label a value."""

from copy import copy
from itertools import compress
from math import inf
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, CHECKS, EXACT, FLAG_BITS, UNDATED, Panel, checks_of
from minewater.core.series.registry import QUANTITIES, quantity_of
from minewater.core.times import DAY_S, MINUTE_S
from minewater.models.stored import Floats
from minewater.processors.frame import UNMEASURED, Frame, Stage, Table
from minewater.processors.tracks import LATEST, Ints, Records, Tracks, blank, floats

RANGE, SPIKE, RATE, STUCK = map(CHECKS.index, ("range", "spike", "rate", "stuck"))
SUSPECT, FAIL = 3, 4

LEARNING_STEPS = 10
JUMP = 3.0  # times the largest usual step
STEP_MEMORY = 3 * DAY_S, 100  # a time and a count of steps, whichever is longer
STUCK_RESTS = 3.0  # times the longest usual rest; twice this fails
STUCK_LEAST = 10 * MINUTE_S, 5  # a time and a count of repeats
RESTING_SHARE = 0.05  # of the largest usual step. A meter on an idle pump may not read quite zero
LARGEST_COUNT = 16  # a small whole number may be a switch's state, or how many pumps run
ZERO_DRIFT_SHARE = 0.01  # of a sensor's range, by which it may read under its zero
WHOLE, FRACTIONAL = 1, 2  # what a track has seen
REST_MEMORY = 30 * DAY_S, 100

TRACK = blank(
    [
        *floats("time", "last", "before_last", "moved_at"),
        *((name, "f4") for name in ("largest_step", "longest_rest_s")),
        *((name, "i4") for name in ("steps", "repeats")),
        *((name, "i2") for name in ("seen", "flags")),
    ]
)
Track: TypeAlias = Any  # one record of TRACK
PLAN = np.dtype(
    [*floats("lowest", "highest"), ("flag_outside", "i4"), ("learns", "?"), ("may_count", "?")],
    align=True,
)
_ALL_BITS = 2**FLAG_BITS - 1


class Quality(Stage):
    def make_plan(self, station: str, names: Panel) -> bytes:
        own, rows = self.book.site.stations[station], []
        sensors = own.sensors
        for name in names:
            quantity, flag = quantity_of(name), SUSPECT
            lowest, highest = quantity.plausible
            if name == "flow_m3s":
                lowest, highest = self.book.least_flow_m3s(station), inf
            if stated := name in sensors and sensors[name].range:
                (low, highest), flag = stated, FAIL
                drift = ZERO_DRIFT_SHARE * (highest - low)
                # What is never nil in water reads nil from a dry probe, whatever its range.
                lowest = min(lowest, drift / 10) if low <= 0 < lowest else low - drift
            learns = not (quantity.showery or name in own.formulas)  # its inputs are checked
            rows.append((lowest, highest, flag, learns, name not in QUANTITIES))
        return np.array(rows, PLAN).tobytes()

    def run(self, frame: Frame) -> None:
        old, tracks = frame.batch, frame.table("quality", TRACK, frame.slot_counts)
        cells = frame.slots, old.values, old.bounds, frame.gaps_s, frame.rested_s
        plans = frame.plans(self.plan, PLAN)
        flags = _check_rows(frame.rows, frame.times, frame.starts, *cells, tracks, plans)
        frame.batch = copy(old)
        frame.batch.flags = flags


def has_failed(flags: Records, bounds: Records) -> Records:
    """A spike is no failure, as real water jumps. A pegged value counts for what it proves."""
    out_of_range = flags >> FLAG_BITS * RANGE & _ALL_BITS > 0
    return (flags >> FLAG_BITS * STUCK & _ALL_BITS == FAIL) | (out_of_range & (bounds != ABOVE))


def latest_flags(tracks: Tracks) -> dict[str, dict[str, int]]:
    pairs = zip(tracks.names, tracks.table("quality", TRACK)["flags"].tolist(), strict=False)
    return {name: checks_of(flags) for name, flags in pairs if flags}


def failures(tracks: Tracks) -> tuple[list[str], dict[str, float]]:
    """The quantities whose latest value has failed, and how long each has read the same."""
    own = tracks.table("quality", TRACK, len(tracks.names))
    failed = has_failed(own["flags"], tracks.table("latest", LATEST, len(tracks.names))["bound"])
    rested_s = (own["time"] - own["moved_at"]).tolist()
    return list(compress(tracks.names, failed)), dict(zip(tracks.names, rested_s, strict=True))


def accept_rests(tracks: Tracks) -> None:
    """An operator says that what is stuck may truly rest for as long as it now has."""
    stuck = _ALL_BITS << FLAG_BITS * STUCK
    for track in tracks.table("quality", TRACK):
        if int(track["flags"]) & stuck:
            track["longest_rest_s"] = track["time"] - track["moved_at"]
            track["flags"] = int(track["flags"]) & ~stuck


@njit(cache=True, nogil=True, error_model="numpy")
def _check_rows(
    rows: Records,
    times: Floats,
    starts: Ints,
    slots: Ints,
    values: Floats,
    bounds: Records,
    gaps_s: Floats,
    rested_s: Floats,
    tracks: Table,
    plans: Table,
) -> Records:
    flags, spare = np.zeros(len(values), np.uint16), np.empty_like(tracks.records[:1])
    for n, row in enumerate(rows):
        for cell in range(starts[n], 0 if row.marks & UNMEASURED else starts[n + 1]):
            t = tracks.records[tracks.firsts[row.station] + slots[cell]]
            if row.marks & UNDATED:  # with no true time it can teach nothing
                spare[0] = t
                t = spare[0]
            plan = plans.records[plans.firsts[row.station] + slots[cell]]
            flags[cell] = _check(t, plan, times[n], values[cell], bounds[cell], gaps_s[cell])
            rested_s[cell] = t.time - t.moved_at
    return flags


@njit(cache=True, error_model="numpy")
def _check(
    t: Track, plan: Records, time: float, value: float, bound: int, usual_gap_s: float
) -> int:
    flags = 0
    if bound == ABOVE:
        flags = FAIL
    elif value < plan.lowest or (bound == EXACT and value > plan.highest):
        flags = plan.flag_outside
    if t.seen and time <= t.time:  # it has no known neighbours, and teaches nothing
        if time == t.time:
            flags = t.flags = t.flags if value == t.last else flags
        return flags
    if not t.seen or not plan.learns or bound == BELOW:
        t.last, t.moved_at, t.repeats = value, time, 0
    elif value == t.last:
        t.repeats += 1
        flags |= _stuck(t, time, plan.may_count) << FLAG_BITS * STUCK
    else:
        flags |= _step(t, time, value, usual_gap_s)
    t.seen = max(t.seen, FRACTIONAL if value != np.floor(value) else WHOLE)
    t.time, t.before_last, t.last, t.flags = time, t.last, value, flags
    return flags


@njit(cache=True, error_model="numpy")
def _stuck(t: Track, time: float, may_count: int) -> int:
    """By time, so that dropped readings do not hide it. Zero is a dry sump or an idle pump."""
    resting = abs(t.last) <= RESTING_SHARE * t.largest_step
    counts = may_count and t.seen == WHOLE and abs(t.last) <= LARGEST_COUNT
    if t.steps < LEARNING_STEPS or t.repeats < STUCK_LEAST[1] or resting or counts:
        return 0
    rests = (time - t.moved_at) / max(STUCK_RESTS * t.longest_rest_s, STUCK_LEAST[0])
    return FAIL if rests > 2 else SUSPECT if rests > 1 else 0


@njit(cache=True, error_model="numpy")
def _step(t: Track, time: float, value: float, usual_gap_s: float) -> int:
    """Check a value that differs from the last, and learn from it."""
    gap_s, step = time - t.time, abs(value - t.last)
    gaps = max(1.0, gap_s / usual_gap_s) if t.steps else 1.0
    limit = JUMP * t.largest_step if t.steps >= LEARNING_STEPS else inf
    # The fall from a spike is not a second fault.
    returned = t.flags >> FLAG_BITS * SPIKE & SUSPECT and abs(value - t.before_last) <= limit
    rate = step / gaps > limit and not returned
    # The next value would tell a spike from a step, but a flag cannot wait for it.
    spike = rate and abs(value - (2 * t.last - t.before_last)) / gaps > max(limit, step / 2 / gaps)

    rest_s = time - t.moved_at
    t.largest_step *= 1 - min(rest_s / STEP_MEMORY[0], 1 / STEP_MEMORY[1])
    if spike:  # one fault teaches little, but a pump's starts are soon usual
        t.largest_step *= 1.5
    elif not rate and not returned:
        t.largest_step = max(t.largest_step, step / gaps)
    t.longest_rest_s *= 1 - min(rest_s / REST_MEMORY[0], 1 / REST_MEMORY[1])
    if t.flags >> FLAG_BITS * STUCK:
        t.longest_rest_s *= 2
    elif t.last != 0:  # an outage is no rest
        rest_s = min(rest_s, (t.repeats + 1) * usual_gap_s)
        t.longest_rest_s = max(t.longest_rest_s, rest_s)
    if t.last and value:  # what only goes on and off has no steps to learn from
        t.steps = min(t.steps + 1, LEARNING_STEPS)
    t.moved_at, t.repeats = time, 0
    return int(SUSPECT * spike << FLAG_BITS * SPIKE | SUSPECT * rate << FLAG_BITS * RATE)
