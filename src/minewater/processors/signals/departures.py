"""Notices when a station's quantities move further than they do on most days.

Each quantity, less its daily cycle, is seen in four views: a recent level minus a baseline, from
minutes to days. The yardstick of a view is the median of its last seven daily peaks. So whatever
happens on most days, such as a pump starting, is usual, and one event teaches nothing.
"""

from math import cos, exp, inf, log, pi, sin, sqrt
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from minewater.core.batch import BELOW
from minewater.core.times import DAY_S, HOUR_S, LONG_AGO, MINUTE_S
from minewater.processors.signals.pace import LAB_GAP_S, OUTAGE
from minewater.processors.tracks import Records, blank

# Each span is a time and a count of values, and lasts whichever is longer.
RECENT = (0.0, 1.0), (5 * MINUTE_S, 3.0), (0.0, 1.0), (3 * HOUR_S, 6.0)
BASELINE = (30 * MINUTE_S, 3.0), (3 * HOUR_S, 10.0), (2 * DAY_S, 20.0), (2 * DAY_S, 30.0)
# Slow views take few independent looks a day, so their daily peaks understate what is usual.
MARGIN = 1.0, 1.5, 1.5, 2.5
ONE_DAY = DAY_S, 6
FIRST_LOOK = 3 * HOUR_S, 30
RELEARN = 2 * HOUR_S, 6  # if it has settled at a new level
RELEARN_UNSETTLED = 6 * HOUR_S, 6
MINUTES, HOURS, WIDEST, SLOWEST = range(VIEWS := 4)
DAYS, HARMONICS = 7, 3
CYCLE_MEMORY_S = 4 * DAY_S
FAILED = 3  # in place of a bound: the value may show a departure, but teaches nothing

# In yardsticks. What is past 1 adds up over three quantities: 2 alone, 1.5 twice, 1.33 thrice.
AWAY, JOINS, BACK = 2.0, 1.5, 1.25
HOLD_S = 20 * MINUTE_S  # for each recent departure, so that a repeating one stays one alarm
DEPARTURE_MEMORY_S = 12 * HOUR_S
FORGET_SILENT_S = 7 * DAY_S

TRACK = blank(
    [
        *((name, "f8") for name in ("time", "gap_s", "values", "last", "before_last")),
        *((name, "f8") for name in ("resolution", "steps", "detection_limit")),
        ("recent", "f8", VIEWS),
        ("baseline", "f8", VIEWS),  # stands still while away
        ("candidate", "f8", VIEWS),  # the baseline if this departure lasts
        *((name, "f8") for name in ("former", "former_until")),  # the level before a relearning
        ("cycle", "f4", (HARMONICS, 2)),
        ("peaks", "f4", (VIEWS, DAYS)),
        ("peak_today", "f4", VIEWS),
        ("yardstick", "f4", VIEWS),
        *((name, "f8") for name in ("first_at", "day_began", "left_at", "shown_at", "held_until")),
        *((name, "f4") for name in ("score", "departures")),  # the score is signed
        *((name, "i4") for name in ("days", "values_today", "values_away")),
        ("shown", "i4"),  # 1 for up or -1 for down, while away and for the hold after
        ("lean", "f4"),  # how far the last value alone is out: too little to judge by
        # The rest is for `change.rare`.
        ("bar_at", "f8"),
        *((name, "f4") for name in ("bar", "furthest")),
        ("rare", "?"),
    ]
)
Track: TypeAlias = Any  # one record of TRACK


@njit(cache=True, error_model="numpy")
def observe(
    tracks: Records, time: float, slots: Records, values: Records, bounds: Records, gaps_s: Records
) -> int:
    """Update a station's tracks. Count those that have moved, or return -1 if no value was new."""
    angle = 2 * pi * (time % DAY_S) / DAY_S
    phase = cos(angle), sin(angle)
    new, stirred = False, False
    for i, slot in enumerate(slots):
        if slot < 0:  # it is of the weather, not the water
            continue
        t = tracks[slot]
        # A failed value may start a departure, but neither ends one nor is a first impression.
        passed_over = bounds[i] == FAILED and (t.shown or t.values < FIRST_LOOK[1])
        if not passed_over and (not t.values or time > t.time):
            t.gap_s = gaps_s[i]
            _take(t, time, phase, values[i], bounds[i])
            new, stirred = True, stirred or abs(t.score) > JOINS
    if not new:
        return -1
    if stirred:
        _join(tracks, time)
    count = 0
    for track in tracks:
        # A dead sensor clears nothing, but it must not mask the others for ever.
        if time - track.time > max(FORGET_SILENT_S, 3 * track.gap_s):
            track.shown = 0
        count += track.shown != 0 and track.shown_at <= time
    return count


@njit(cache=True, error_model="numpy")
def _take(t: Track, time: float, phase: tuple[float, float], value: float, bound: int) -> None:
    if bound == BELOW:  # a lab that raises its detection limit has not found more
        t.detection_limit = min(value, t.detection_limit or inf)
        value = min(value, max(t.last, t.detection_limit))
    if not t.values:
        t.time = t.first_at = t.day_began = time
        t.shown_at = t.held_until = t.former_until = LONG_AGO
        t.last = t.before_last = value
    gap_s = time - t.time
    t.time, t.values = time, t.values + 1
    gap_s = min(gap_s, OUTAGE * t.gap_s)  # the first value after an outage is still only one value

    level, cycle = value, 0.0
    if t.gap_s < LAB_GAP_S:  # a median of three, because one wild value is a glitch
        level = max(min(value, t.last), min(max(value, t.last), t.before_last))
        cycle = _daily_cycle(t, phase, 0.0)
        level -= cycle
    t.lean = (
        (value - cycle - t.baseline[MINUTES]) / _least(t, t.yardstick[MINUTES]) if t.days else 0
    )
    _compare(t, level, gap_s, bound != FAILED)
    step = abs(value - t.last)
    if step > 0:
        t.resolution, t.steps = min(step, t.resolution or inf), t.steps + 1
    t.last, t.before_last = value, t.last

    if t.values_away:
        _follow_departure(t, level, gap_s)
    elif abs(t.score) <= AWAY and bound != FAILED:
        _learn(t, level, gap_s, phase)
    if t.shown and not t.values_away and time > t.held_until:
        t.shown = t.shown if abs(t.score) > BACK else 0
    t.values_today += 1
    if time - t.day_began >= ONE_DAY[0] and t.values_today >= ONE_DAY[1]:
        _end_day(t)


@njit(cache=True, error_model="numpy")
def _compare(t: Track, level: float, gap_s: float, teaches: bool) -> None:
    """Score the view that is furthest out, in yardsticks."""
    watching = t.days or (t.time - t.first_at >= FIRST_LOOK[0] and t.values >= FIRST_LOOK[1])
    t.score = 0.0
    recovering = _recovering(t, level)
    for view in range(VIEWS):
        if t.values <= 3:  # the first value may be of a sonde still in the air
            t.recent[view] = t.baseline[view] = level
        t.recent[view] += (level - t.recent[view]) * _weight(RECENT[view], gap_s, t.values)
        if view == SLOWEST and t.values_away:  # hours of mean must not outlast a brief event
            reach = abs(level - t.baseline[view])
            t.recent[view] = _near(t.recent[view], t.baseline[view], reach)
        shift = t.recent[view] - t.baseline[view]
        if recovering and abs(shift) > t.yardstick[view]:
            t.baseline[view] = _near(t.baseline[view], t.recent[view], t.yardstick[view])
        # Part of a day does not show all that is usual, so only a great jump counts in it.
        yardstick = t.yardstick[view] if t.days else 3 * t.peak_today[view]
        score = (t.recent[view] - t.baseline[view]) / _least(t, yardstick)
        if watching and abs(score) > abs(t.score):
            t.score = score
        if teaches:
            t.peak_today[view] = max(t.peak_today[view], abs(shift))


@njit(cache=True, error_model="numpy")
def _learn(t: Track, level: float, gap_s: float, phase: tuple[float, float]) -> None:
    # Until a day has been seen, the baseline is no centre for a cycle.
    if t.days and t.gap_s < LAB_GAP_S:
        memory_s = min(t.time - t.first_at, CYCLE_MEMORY_S)
        _daily_cycle(t, phase, (level - t.baseline[WIDEST]) * min(2 * gap_s / memory_s, 0.1))
    for view in range(VIEWS):
        t.baseline[view] += (level - t.baseline[view]) * _weight(BASELINE[view], gap_s, t.values)


@njit(cache=True, error_model="numpy")
def _daily_cycle(t: Track, phase: tuple[float, float], nudge: float) -> float:
    """The cycle's height at this time of day, after one least-mean-squares step of `nudge`."""
    height, (cosine, sine) = 0.0, phase
    for k in range(HARMONICS):
        t.cycle[k, 0] += nudge * cosine
        t.cycle[k, 1] += nudge * sine
        height += t.cycle[k, 0] * cosine + t.cycle[k, 1] * sine
        cosine, sine = cosine * phase[0] - sine * phase[1], sine * phase[0] + cosine * phase[1]
    return height


@njit(cache=True, error_model="numpy")
def _join(tracks: Any, time: float) -> None:
    """Start a departure for quantities that are far enough out, alone or together."""
    excess = np.zeros(len(tracks) + 2)
    for slot, t in enumerate(tracks):
        if abs(time - t.time) <= max(min(2 * t.gap_s, HOUR_S), MINUTE_S) and abs(t.score) > JOINS:
            excess[slot] = abs(t.score) - 1
    total, rest = 0.0, excess.copy()
    for _ in range(3):
        total += rest.max()
        rest[rest.argmax()] = 0
    for slot, t in enumerate(tracks):
        if total > AWAY - 1 and excess[slot] and not t.values_away:
            if not t.shown:
                t.departures = 1 + t.departures * exp((t.shown_at - t.time) / DEPARTURE_MEMORY_S)
                t.shown_at = t.time
            t.shown, t.values_away = 1 if t.score > 0 else -1, 1
            t.left_at = t.time


@njit(cache=True, error_model="numpy")
def _follow_departure(t: Track, level: float, gap_s: float) -> None:
    """It ends when the quantity comes back, or when it has lasted and so is the new baseline."""
    for view in range(VIEWS):
        weight = _weight(BASELINE[view], gap_s, t.values_away)
        t.candidate[view] += (level - t.candidate[view]) * weight
        if abs(t.recent[view] - t.baseline[view]) < _least(
            t, t.yardstick[view]
        ):  # this view is not out
            t.baseline[view] += (level - t.baseline[view]) * _weight(BASELINE[view], gap_s, inf)
    t.values_away, away_s = t.values_away + 1, t.time - t.left_at
    hold_s = HOLD_S * t.departures + min(away_s, RELEARN_UNSETTLED[0]) / 6
    t.held_until = max(t.held_until, t.time + hold_s)
    settled = max(abs(level - t.candidate[0]), abs(level - t.candidate[1])) < _least(
        t, t.yardstick[1]
    )
    drifting = t.time < t.former_until and t.shown * (t.baseline[WIDEST] - t.former) > 0
    lasts_s, lasts_values = RELEARN if settled and not drifting else RELEARN_UNSETTLED
    if abs(t.score) < BACK:
        t.values_away = 0
    elif away_s >= lasts_s and t.values_away >= lasts_values:
        t.values_away, t.score = 0, 0.0
        if t.time > t.former_until:
            t.former = t.baseline[WIDEST]
        t.former_until = t.time + max(ONE_DAY[0], ONE_DAY[1] * t.gap_s)
        for view in range(VIEWS):
            t.recent[view] = t.candidate[HOURS] if view == SLOWEST else level
            t.baseline[view] = _near(t.candidate[view], t.recent[view], t.yardstick[view] / 2)


@njit(cache=True, error_model="numpy")
def _end_day(t: Track) -> None:
    # The peak of n normal values grows as √log n, so that of a few understates the noise.
    sparse = sqrt(max(1.0, log(100) / log(t.values_today)))
    days = min(t.days + 1, DAYS)
    for view in range(VIEWS):
        peaks = t.peaks[view]
        peaks[t.days % DAYS], t.peak_today[view] = t.peak_today[view] * sparse, 0
        median = inf
        for peak in peaks[:days]:
            if (peaks[:days] <= peak).sum() > min(days // 2, 2):
                median = min(median, peak)
        t.yardstick[view] = median * MARGIN[view] * (1 + 0.5 / days**2)
    t.days, t.values_today, t.day_began = t.days + 1, 0, t.time


@njit(cache=True, error_model="numpy")
def _weight(span: tuple[float, float], gap_s: float, values: float) -> float:
    """How much one value counts in a mean: evenly at first, and then as the span allows."""
    return max(1 / values, gap_s / span[0] if gap_s * span[1] < span[0] else 1 / span[1])


@njit(cache=True, error_model="numpy")
def _near(level: float, centre: float, reach: float) -> float:
    return min(max(level, centre - reach), centre + reach)


@njit(cache=True, error_model="numpy")
def _recovering(t: Track, level: float) -> bool:
    """A return towards the level before the last relearning is not a second change."""
    baseline, slack = t.baseline[WIDEST], t.yardstick[WIDEST]
    between = (level - baseline) * (level - t.former) < 0 or abs(level - t.former) < slack
    return bool(t.time < t.former_until and between and abs(baseline - t.former) > slack)


@njit(cache=True, error_model="numpy")
def _least(t: Track, yardstick: float) -> float:
    """No yardstick is finer than the sensor can resolve."""
    resolution = t.resolution
    if t.steps < 6:  # so few steps may all be events
        resolution = min(resolution or inf, abs(t.last) / 100)
    return float(max(yardstick, 1.25 * resolution, t.detection_limit, 1e-9 * abs(t.last), 1e-12))
