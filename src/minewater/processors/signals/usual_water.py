"""What one quantity of a station's water usually does, and how far it now is from that.

The level, a logarithm, is seen in three views: against the last day, the last months and the
usual water. A view's spread is learned from its own past shifts, upwards and downwards apart. A
shift teaches only once it is over, so a slow intrusion cannot widen the spread that judges it.
"""

from math import sqrt
from typing import Any, TypeAlias

from numba import njit

from minewater.core.times import DAY_S, HOUR_S, MINUTE_S
from minewater.processors.signals.pace import LAB_GAP_S, OUTAGE
from minewater.processors.tracks import blank, floats

# The last is no view of its own: it is one lab sample, unconfirmed, against the last months.
DAYS, MONTHS, USUAL, ONE_SAMPLE = range(4)
VIEWS, QUANTITIES = 3, 10
SMOOTHING_S = 45 * MINUTE_S, 18 * HOUR_S, 36 * HOUR_S
LEAST_WEIGHT = 0.2, 0.0, 0.0  # of one value, however fast they come
MARGIN = 1.0, 1.7, 2.2, 4.2  # slow views take few independent looks, and one sample may be a slip
PEAK_SPREADS = 3.5, 2.2, 2.2  # no spread is less than the largest past shift, over this
BAR = 4.5  # spreads, times the margin, at which one quantity alone is an intrusion
ACCEPTED = 1.7  # how many bars an accepted shift may teach. Any other may teach one
MOST_TAUGHT = 8.0  # spreads, by one value, to a baseline or a variance
STEEPEST = 4.4  # spreads that a slow view moves in its smoothing time, so a spike stays out of it

# Each is a time and a count of values, and lasts whichever is longer.
BASELINE = (DAY_S, 10.0), (60 * DAY_S, 10.0)
MIDDLE, NOISE, PEAKS = (195 * DAY_S, 28.0), (675 * DAY_S, 65.0), (1100 * DAY_S, 500.0)
LEARNING = 21 * DAY_S, 20.0
LESSON_S = 25 * MINUTE_S  # values that come faster are all judged, but not all learned from
LEASH = 0.15  # the usual water follows a drift this far, or two spreads, and then stands still

SEEDS, LAB_SEEDS = 6, 3
# No water holds steadier than the first three. The others are what is assumed of a new station.
LEAST_SPREAD, LEAST_LAB_SPREAD, LEAST_PH_SPREAD = 0.015, 0.02, 0.025
NEW_SPREAD, NEW_LAB_SPREAD = 0.055, 0.12

TRACK = blank(
    [
        *floats("first", "newest", "taught_at", "age_s", "left_at"),
        ("middle", "f8"),  # about the year's median
        ("baseline", "f8", VIEWS),  # that of USUAL is `middle`, or a level that was accepted
        *((name, "f4") for name in ("gap_s", "last", "before_last", "smoothed", "origin")),
        ("usual", "f4"),  # while away, the level that it left
        ("back", "f4"),  # and how near to that it must come
        ("shift", "f4", VIEWS),
        ("spread", "f4", VIEWS),  # this and the next two are of the latest value
        ("score", "f4", VIEWS + 1),
        ("surprise", "f4"),
        ("variance", "f4", (VIEWS, 2)),  # down, and up
        ("peak", "f4", (VIEWS, 2)),
        *((name, "f4", VIEWS) for name in ("open_squares", "open_weight", "open_peak")),
        ("products", "f4", QUANTITIES),  # of its surprises with theirs. At first, its seeds
        ("readings", "i4"),
        ("away", "i1"),  # 1 for up or -1 for down
        ("doubted", "u1"),  # bit 0: `last` may teach nothing. Bit 1: nor may `before_last`
        *((name, "?") for name in ("seeded", "unusual", "is_ph")),
    ]
)
Track: TypeAlias = Any  # one record of TRACK


@njit(cache=True, error_model="numpy")
def seed(t: Track, time: float, level: float) -> None:
    """Medians, because the first readings may be of a sonde still in the air."""
    t.first = t.first if t.readings else time
    t.products[t.readings], t.readings = level, t.readings + 1
    t.newest, t.taught_at, t.age_s = time, time, time - t.first
    t.last, t.before_last, t.smoothed = level, t.last, level
    if t.readings >= (LAB_SEEDS if t.gap_s >= LAB_GAP_S else SEEDS):
        t.middle = t.origin = _median(t, t.readings)
        for at in range(t.readings):
            t.products[at] = abs(t.products[at] - t.middle)
        for view in range(VIEWS):
            t.baseline[view] = t.middle
            t.variance[view, 0] = t.variance[view, 1] = _median(t, t.readings) ** 2
        for at in range(QUANTITIES):
            t.products[at] = 0
        t.seeded = True


@njit(cache=True, error_model="numpy")
def _median(t: Track, count: int) -> float:
    """Sorts the seeds. NumPy's own takes seconds to compile."""
    for i in range(count):
        for j in range(i):
            one, other = t.products[j], t.products[i]
            t.products[j], t.products[i] = min(one, other), max(one, other)
    return float(t.products[(count - 1) // 2] + t.products[count // 2]) / 2


@njit(cache=True, error_model="numpy")
def compare(t: Track) -> None:
    """Score the latest value in each view, in spreads times the margin."""
    for view in range(VIEWS):
        # One wild value is a glitch, so a shift is the lesser of the last two.
        shift = _lesser(beyond(t, view, t.last), beyond(t, view, t.before_last))
        own = t.spread[view] = spread(t, view, shift > 0)
        weight = min(max(t.gap_s / SMOOTHING_S[view], LEAST_WEIGHT[view]), 1.0)
        step = shift - t.shift[view]
        limited = view != DAYS and t.gap_s < LAB_GAP_S
        t.shift[view] += weight * (within(step, STEEPEST * own) if limited else step)
        t.score[view] = _lesser(t.shift[view], 2 * shift) / (own * MARGIN[view])
        if abs(t.shift[view]) > abs(t.open_peak[view]) and t.shift[view] * t.open_peak[view] >= 0:
            t.open_peak[view] = t.shift[view]
    t.smoothed += 0.35 * (t.last - t.smoothed)  # only to describe an intruder
    t.surprise = within((t.last - t.baseline[MONTHS]) / t.spread[MONTHS], 1.2)
    t.score[ONE_SAMPLE] = 0
    if t.gap_s >= LAB_GAP_S:
        now = beyond(t, MONTHS, t.last)
        # Whatever has been accepted before, a great change must not wait for another sample.
        own = min(spread(t, MONTHS, now > 0), 2.7 * _noise(t, MONTHS, now > 0))
        t.score[ONE_SAMPLE] = now / (own * MARGIN[ONE_SAMPLE])


@njit(cache=True, error_model="numpy")
def beyond(t: Track, view: int, level: float) -> float:
    """A return from a baseline towards the year's median is no shift."""
    lowest, highest = min(t.baseline[view], t.middle), max(t.baseline[view], t.middle)
    return float(level - min(max(level, lowest), highest))


@njit(cache=True, error_model="numpy")
def spread(t: Track, view: int, up: bool) -> float:
    return float(max(_noise(t, view, up), t.peak[view, int(up)] / PEAK_SPREADS[view]))


@njit(cache=True, error_model="numpy")
def _noise(t: Track, view: int, up: bool) -> float:
    """Wider while young, when each direction also borrows from the other."""
    own, other, count = t.variance[view, int(up)], t.variance[view, int(not up)], t.readings
    variance = (own + (other - own) * 12 / (24 + count)) * (1 + 8 / count)
    if t.gap_s >= LAB_GAP_S:
        least, unknown = LEAST_LAB_SPREAD, NEW_LAB_SPREAD**2 / count
    else:
        least, unknown = LEAST_SPREAD, NEW_SPREAD**2 * (4 / count + 0.4 / (t.age_s / DAY_S + 0.25))
    return sqrt(max(variance, (LEAST_PH_SPREAD if t.is_ph else least) ** 2) + unknown)


@njit(cache=True, error_model="numpy")
def learn(t: Track) -> float:
    """Baselines take the value before the last, so that two values can be judged against them.
    Return the time that the lesson stands for."""
    gap_s = min(t.newest - t.taught_at, OUTAGE * max(t.gap_s, LESSON_S))
    t.readings, t.age_s, t.taught_at = t.readings + 1, t.age_s + gap_s, t.newest
    counts, kept = weight(t, gap_s, NOISE), 1 - min(gap_s / PEAKS[0], 1 / PEAKS[1])
    for view in range(VIEWS):
        shift = t.shift[view]
        if shift * t.open_peak[view] < 0:
            close(t, view, 1.0)
            t.open_peak[view] = shift
        t.open_squares[view] += counts * within(shift, MOST_TAUGHT * t.spread[view]) ** 2
        t.open_weight[view] += counts
        t.peak[view, 0] *= kept
        t.peak[view, 1] *= kept
        if shift * shift <= t.variance[view, int(shift > 0)]:
            close(t, view, 1.0)
    if not t.doubted:
        for view in range(USUAL):
            step = within(t.before_last - t.baseline[view], MOST_TAUGHT * t.spread[view])
            t.baseline[view] += step * weight(t, gap_s, BASELINE[view])
        if abs(t.score[USUAL]) < 2:
            _follow(t, gap_s)
    return float(gap_s)


@njit(cache=True, error_model="numpy")
def _follow(t: Track, gap_s: float) -> None:
    """Move the year's median. A level that was accepted is forgotten as the water leaves it."""
    down, up, accepted = spread(t, USUAL, False), spread(t, USUAL, True), t.baseline[USUAL]
    step = within(t.before_last - t.middle, 2 * min(down, up)) * weight(t, gap_s, MIDDLE)
    was, drift = t.middle, t.middle - t.origin
    if drift * step <= 0 or abs(drift) < max(LEASH, 2 * max(down, up)):
        t.middle += step
    t.origin = t.middle if learned(t) < 1 and accepted == was else t.origin
    nearer = _lesser(accepted - t.middle, t.baseline[MONTHS] - t.middle)
    t.baseline[USUAL] = t.middle + (0.0 if accepted == was else nearer)


@njit(cache=True, error_model="numpy")
def close(t: Track, view: int, bars: float) -> None:
    """A shift is over, and teaches the spread. The peak that it teaches is at most so many bars."""
    up, peak = t.open_peak[view] > 0, abs(t.open_peak[view])
    if view == USUAL and bars == 1 and (t.middle - t.origin) * (1 if up else -1) >= LEASH:
        peak = t.open_squares[view] = t.open_weight[view] = 0  # it is more of the same drift
    if peak > t.peak[view, int(up)]:
        t.peak[view, int(up)] = min(peak, bars * BAR * spread(t, view, up))
    t.variance[view, int(up)] += 2 * t.open_squares[view]
    share = 1 / (1 + t.open_weight[view])
    t.variance[view, 0] *= share
    t.variance[view, 1] *= share
    t.open_squares[view] = t.open_weight[view] = t.open_peak[view] = 0


@njit(cache=True, error_model="numpy")
def is_back(t: Track) -> bool:
    """A stream needs two values. A leap far beyond the usual water is no return."""
    far = min(t.away * (t.middle - t.usual), 0) - BAR * MARGIN[USUAL] * spread(t, USUAL, t.away < 0)
    now, before = t.away * (t.last - t.usual), t.away * (t.before_last - t.usual)
    return bool(far < now < t.back and (t.gap_s >= LAB_GAP_S or far < before < t.back))


@njit(cache=True, error_model="numpy")
def end_intrusion(t: Track, accepted: bool) -> None:
    """The intruder teaches no baseline unless it is accepted, and never the variance."""
    for view in range(VIEWS):
        t.open_squares[view] = t.open_weight[view] = t.shift[view] = t.score[view] = 0
        t.open_peak[view] *= t.away != 0
        close(t, view, ACCEPTED if accepted else 1.0)
        if accepted:
            confirmed = abs(t.last - t.before_last) < BAR * t.spread[DAYS]
            t.baseline[view] = t.origin = (t.last + t.before_last) / 2 if confirmed else t.last
    t.away, t.score[ONE_SAMPLE] = 0, 0


@njit(cache=True, error_model="numpy")
def adopt(t: Track, past: Track) -> None:
    """Take what older history has taught. Its usual water counts only if it reaches the present."""
    for view in range(VIEWS):
        for up in range(2):
            t.variance[view, up], t.peak[view, up] = past.variance[view, up], past.peak[view, up]
    if t.first - past.newest <= max(BASELINE[MONTHS][0], OUTAGE * past.gap_s):
        accepted = t.baseline[USUAL] != t.middle
        t.middle = past.middle
        if not accepted:
            t.baseline[USUAL], t.origin = past.baseline[USUAL], past.origin
    elif not t.seeded:
        return
    for view in range(0 if t.seeded else USUAL):
        t.baseline[view] = past.baseline[view]
    for at in range(QUANTITIES):
        t.products[at] = past.products[at]
    t.readings, t.age_s, t.seeded = max(t.readings, past.readings), past.age_s, True


@njit(cache=True, error_model="numpy")
def learned(t: Track) -> float:
    """From 0 to 1."""
    return float(min(t.age_s / LEARNING[0], t.readings / LEARNING[1], 1.0))


@njit(cache=True, error_model="numpy")
def weight(t: Track, gap_s: float, memory: tuple[float, float]) -> float:
    """How much one value counts: evenly at first, and then as the memory allows."""
    return float(max(1 / t.readings, min(gap_s / memory[0], 1 / memory[1])))


@njit(cache=True, error_model="numpy")
def within(value: float, reach: float) -> float:
    return min(max(value, -reach), reach)


@njit(cache=True, error_model="numpy")
def _lesser(one: float, other: float) -> float:
    """The nearer to zero, or zero if they lie on different sides."""
    return max(min(one, other), min(max(one, other), 0.0))
