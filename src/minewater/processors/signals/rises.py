"""How far a station's flow usually rises, over minutes to weeks, and whether it has gone further.

A rise is the logarithm of a ratio. Each view's yardstick is the largest rise that it has seen,
which fades. A rise teaches only once it is over, and the baselines stand still during a surge, so
an inrush becomes neither its own baseline nor its own yardstick.
"""

from math import exp, inf, log
from typing import Any, TypeAlias

from numba import njit

from minewater.core.times import DAY_S, HOUR_S
from minewater.processors.signals.pace import LAB_GAP_S, OUTAGE
from minewater.processors.tracks import blank, floats

# JUMP is one value, which counts if it is a lab's or something else has moved. CLIMB is two rises
# in a row, which a pump's start is not. The others need two values.
JUMP, CLIMB, MINUTES, HOURS, WEEKS = range(VIEWS := 5)
LEAST_RISE = 0.08, 0.25, 0.16, 0.25, 0.35
LEAST_LONE_JUMP = 0.25
MARGIN, STIRRED_MARGIN = 1.25, 0.9  # times the largest usual rise
# Each surge raises the margin, which then fades, so that no water can call for ever.
WARINESS, WARINESS_S = 0.5, 200 * DAY_S
MOST_TAUGHT = 1.5  # bars, by one rise, once the first week is over
# Each is a time and a count of values, and lasts whichever is longer.
BASELINE = (HOUR_S, 3.0), (2 * DAY_S, 8.0), (120 * DAY_S, 20.0)  # from MINUTES on
RECENT = (0.0, 1.0), (3 * HOUR_S, 1.0), (DAY_S, 1.0)
PEAKS = 400 * DAY_S, 100.0
FIRST_LOOK = 3 * HOUR_S, 5.0
FIRST_WEEK = 7 * DAY_S, 7.0
# Added to each flow, so that a trickle's ups and downs are no large ratios.
OFFSET_SHARE, LEAST_OFFSET_M3S = 0.25, 1e-5
HOLD_S, PUMPED_HOLD_S = HOUR_S / 2, 6 * HOUR_S  # since the flow was last high

TRACK = blank(
    [
        *floats("time", "age_s", "gap_s", "last", "before_last", "wariness"),
        ("low_m3s", "f8"),  # of the last few days: far under the mean if a pump rests
        *floats("left_at", "high_at", "before_m3s", "back_m3s"),  # of a surge
        *floats("modelled_day", "explained_m3s"),
        ("recent", "f8", len(RECENT)),
        ("baseline", "f8", len(BASELINE)),
        ("peak", "f8", VIEWS),
        ("open_peak", "f4", VIEWS),
        ("values", "i4"),
        *((name, "?") for name in ("surging", "shown", "leaking")),
    ],
    modelled_day=-inf,
)
Track: TypeAlias = Any  # one record of TRACK


@njit(cache=True, error_model="numpy")
def take(
    t: Track, time: float, flow_m3s: float, sound: bool, stirred: bool, explained_m3s: float
) -> None:
    """`stirred` says that something else at the station has moved."""
    is_lab = t.gap_s >= LAB_GAP_S
    gap_s = min(time - t.time, OUTAGE * t.gap_s) if t.values else 0.0
    held = flow_m3s if is_lab else min(flow_m3s, t.last)  # one wild value is a glitch
    if t.values < 3:  # the first may be of a meter that is starting up
        t.last = t.before_last = t.low_m3s = held = flow_m3s
        for at in range(len(BASELINE)):
            t.baseline[at] = t.recent[at] = flow_m3s
    pumped = _is_pumped(t)  # then one high value may be the whole of a pump's run
    for at in range(len(RECENT)):
        t.recent[at] += ((flow_m3s if pumped else held) - t.recent[at]) * _weight(
            t, gap_s, RECENT[at]
        )

    mean_m3s = max(t.baseline[WEEKS - MINUTES], t.recent[HOURS - MINUTES] * _is_young(t))
    offset = OFFSET_SHARE * mean_m3s + LEAST_OFFSET_M3S
    watching = t.age_s >= FIRST_LOOK[0] and t.values >= FIRST_LOOK[1] and flow_m3s > explained_m3s
    for view in range(VIEWS):
        at = max(view - MINUTES, 0)
        before = t.before_last if view == CLIMB else t.baseline[at]
        ratio = ((flow_m3s if view == JUMP else t.recent[at]) + offset) / (before + offset)
        if view == CLIMB:
            ratio = (flow_m3s + offset) / (t.last + offset)
            ratio = min(ratio, (t.last + offset) / (before + offset)) ** 2
        rise = log(ratio) if ratio > 1 else 0.0
        counts = watching and (view < HOURS or flow_m3s >= t.recent[at])  # not while it falls
        counts &= view != JUMP or stirred or (is_lab and rise > LEAST_LONE_JUMP)
        if counts and rise > LEAST_RISE[view] and rise > _bar(t, view):
            t.high_at = time
            _begin(t, time, before, offset, _bar(t, view))
        if sound and not t.surging and rise <= t.open_peak[view] / 3:
            _close(t, view)
        t.open_peak[view] = max(t.open_peak[view], rise * sound)

    if t.surging:
        hold_s = PUMPED_HOLD_S if pumped else HOLD_S
        back = flow_m3s <= t.back_m3s and (is_lab or t.last <= t.back_m3s)
        t.time, t.last, t.before_last = time, flow_m3s, t.last
        if sound and back and time - t.high_at >= hold_s:
            end_surge(t, False)
        return
    if sound and (gap_s > 0 or not t.values):
        _learn(t, gap_s, flow_m3s if is_lab or pumped else _median(flow_m3s, t.last, t.before_last))
    t.time, t.last, t.before_last = time, flow_m3s, t.last


@njit(cache=True, error_model="numpy")
def _bar(t: Track, view: int) -> float:
    """Higher while young: a few days, or a few values, do not show all that is usual."""
    youth = 1 + 1 / (0.5 + min(t.age_s / DAY_S, t.values / 4))
    margin = STIRRED_MARGIN if view == JUMP and t.gap_s < LAB_GAP_S else MARGIN
    return float(youth * max(LEAST_RISE[view], (margin + t.wariness) * t.peak[view]))


@njit(cache=True, error_model="numpy")
def _begin(t: Track, time: float, before_m3s: float, offset: float, bar: float) -> None:
    """It is over when half of the bar is left. Where a pump rests, that is while it rests."""
    if not t.surging:
        t.surging, t.left_at, t.before_m3s = True, time, before_m3s
        level = t.low_m3s if _is_pumped(t) else before_m3s
        t.back_m3s = (level + offset) * exp(bar / 2) - offset


@njit(cache=True, error_model="numpy")
def _is_pumped(t: Track) -> bool:
    return bool(t.gap_s < LAB_GAP_S and t.low_m3s < t.baseline[HOURS - MINUTES] / 4)


@njit(cache=True, error_model="numpy")
def _learn(t: Track, gap_s: float, flow_m3s: float) -> None:
    t.values, t.age_s = min(t.values + 1, 2**30), t.age_s + gap_s
    for at in range(len(BASELINE)):
        t.baseline[at] += (flow_m3s - t.baseline[at]) * _weight(t, gap_s, BASELINE[at])
    t.low_m3s = min(flow_m3s, t.low_m3s + (flow_m3s - t.low_m3s) * _weight(t, gap_s, BASELINE[1]))
    t.wariness *= 1 - min(gap_s / WARINESS_S, 1.0)
    kept = 1 - min(gap_s / PEAKS[0], 1 / PEAKS[1])
    for view in range(VIEWS):
        t.peak[view] *= kept


@njit(cache=True, error_model="numpy")
def _close(t: Track, view: int) -> None:
    if t.open_peak[view] > t.peak[view]:
        most = MOST_TAUGHT * _bar(t, view)
        if _is_young(t):  # a pump must be learned quickly, and its first start is no trend
            most = 0.0 if view == WEEKS and t.gap_s < LAB_GAP_S else inf
        t.peak[view] = min(t.open_peak[view], most)
    t.open_peak[view] = 0


@njit(cache=True, error_model="numpy")
def _is_young(t: Track) -> bool:
    return bool(t.age_s < FIRST_WEEK[0] or t.values < FIRST_WEEK[1])


@njit(cache=True, error_model="numpy")
def end_surge(t: Track, accepted: bool) -> None:
    level = t.last if t.gap_s >= LAB_GAP_S else (t.last + t.before_last) / 2
    if accepted and _is_pumped(t):
        level = max(level, t.recent[HOURS - MINUTES])
    for view in range(VIEWS):
        _close(t, view)
    for at in range(len(BASELINE)):
        t.recent[at] = level if accepted else min(t.recent[at], max(level, t.baseline[at]))
        t.baseline[at] = level if accepted else t.baseline[at]
    t.wariness += WARINESS * t.surging
    t.surging, t.low_m3s = False, min(t.last, t.before_last) if accepted else t.low_m3s


@njit(cache=True, error_model="numpy")
def adopt(t: Track, past: Track) -> None:
    """Take what older history has taught."""
    if past.age_s > t.age_s and t.values >= 3:
        for view in range(VIEWS):
            t.peak[view] = max(t.peak[view], past.peak[view])
        if t.time - t.age_s - past.time <= BASELINE[-1][0]:
            t.baseline[WEEKS - MINUTES] = past.baseline[WEEKS - MINUTES]
        t.age_s, t.values = past.age_s, max(t.values, past.values)


@njit(cache=True, error_model="numpy")
def _weight(t: Track, gap_s: float, span: tuple[float, float]) -> float:
    """How much one value counts in a mean: evenly at first, and then as the span allows."""
    own = gap_s / span[0] if gap_s * span[1] < span[0] else 1 / span[1]
    return float(max(1 / max(t.values, 1), own))


@njit(cache=True, error_model="numpy")
def _median(one: float, two: float, three: float) -> float:
    return max(min(one, two), min(max(one, two), three))
