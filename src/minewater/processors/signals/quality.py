"""Range, spike, rate and stuck checks, with QARTOD's flags. They only ever label a value."""

from math import inf
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from minewater.core.quantities import is_pegged
from minewater.core.readings import Reading
from minewater.core.series.registry import QUANTITIES, quantity_of
from minewater.core.times import DAY_S, MINUTE_S
from minewater.processors.signals.packing import ABOVE, BELOW, EXACT, PLAN

CHECKS = RANGE, SPIKE, RATE, STUCK = range(4)
CHECK_NAMES = "range", "spike", "rate", "stuck"
SUSPECT, FAIL = 3, 4
FLAG_BITS = 4  # a value's flags are packed in one integer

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

# A stored format: a change here needs a new `Sensors.layout`.
TRACK = np.dtype(
    [
        *((name, "f8") for name in ("time", "last", "before_last", "moved_at")),
        *((name, "f4") for name in ("gap_s", "largest_step", "longest_rest_s")),
        *((name, "i4") for name in ("steps", "repeats")),
        *((name, "i2") for name in ("seen", "flags")),
    ],
    align=True,
)
Track: TypeAlias = Any  # one record of TRACK


def limits(
    name: str, sensor_range: tuple[float, float] | None, least_flow_m3s: float
) -> tuple[float, ...]:
    """The last five fields of a row of PLAN."""
    quantity = quantity_of(name)
    lowest, highest = (least_flow_m3s, inf) if name == "flow_m3s" else quantity.plausible
    if sensor_range:
        low, highest = sensor_range
        drift = ZERO_DRIFT_SHARE * (highest - low)
        # What is never nil in water reads nil from a dry probe, whatever the probe's range.
        lowest = min(lowest, drift / 10) if low <= 0 < lowest else low - drift
    flag = FAIL if sensor_range else SUSPECT
    return lowest, highest, flag, not quantity.showery, name not in QUANTITIES


def failed(reading: Reading) -> list[str]:
    """A spike is no failure, as real water jumps. A pegged value counts for what it proves."""
    return [
        name
        for name, checks in reading.flags.items()
        if checks.get("stuck") == FAIL
        or ("range" in checks and not is_pegged(reading.values[name]))
    ]


def unpack(flags: int) -> dict[str, int]:
    each = (flags >> FLAG_BITS * check & 2**FLAG_BITS - 1 for check in CHECKS)
    return {name: flag for name, flag in zip(CHECK_NAMES, each, strict=True) if flag}


@njit(cache=True, error_model="numpy")
def check(
    stored: bytearray,
    plan: bytes,
    time: float,
    numbers: bytes,
    bounds: bytes,
    blank: bytearray,
) -> bool:
    """Update the tracks, write each value's flags in `blank` as an int64, and say if any is set."""
    tracks: Any = np.frombuffer(stored, TRACK)
    rows: Any = np.frombuffer(plan, PLAN)
    values, flags = np.frombuffer(numbers, np.float64), np.frombuffer(blank, np.int64)
    for i, row in enumerate(rows):
        t, value = tracks[row.slot], values[i]
        if bounds[i] == ABOVE:
            flags[i] = FAIL
        elif value < row.lowest or (bounds[i] == EXACT and value > row.highest):
            flags[i] = row.flag_outside
        if t.seen and time <= t.time:  # it has no known neighbours, and teaches nothing
            if time == t.time:
                flags[i] = t.flags = t.flags if value == t.last else flags[i]
            continue
        if not t.seen or not row.learns or bounds[i] == BELOW:
            t.last, t.moved_at, t.repeats = value, time, 0
        elif value == t.last:
            t.repeats += 1
            flags[i] |= _stuck(t, time, row.may_count) << FLAG_BITS * STUCK
        else:
            flags[i] |= _step(t, time, value)
        t.seen = max(t.seen, FRACTIONAL if value % 1 else WHOLE)
        t.time, t.before_last, t.last, t.flags = time, t.last, value, flags[i]
    return bool(flags.any())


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
def _step(t: Track, time: float, value: float) -> int:
    """Check a value that differs from the last, and learn from it."""
    gap_s, step = time - t.time, abs(value - t.last)
    gaps = max(1.0, gap_s / t.gap_s) if t.steps else 1.0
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
        rest_s = min(rest_s, (t.repeats + 1) * (t.gap_s or gap_s))
        t.longest_rest_s = max(t.longest_rest_s, rest_s)
    if t.last and value:  # what only goes on and off has no steps to learn from
        t.steps = min(t.steps + 1, LEARNING_STEPS)
    t.gap_s += (min(gap_s, 4 * t.gap_s or inf) - t.gap_s) / max(t.steps, 1)
    t.moved_at, t.repeats = time, 0
    return int(SUSPECT * spike << FLAG_BITS * SPIKE | SUSPECT * rate << FLAG_BITS * RATE)
