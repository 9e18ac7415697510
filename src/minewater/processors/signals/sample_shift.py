"""Judges the quantities that were measured at one moment together.

A storm dilutes every ion at once, and another water moves them apart. So a shift is measured by
its Mahalanobis distance, with the correlations that the station has shown.
"""

from math import sqrt

from numba import njit

from minewater.core.times import DAY_S
from minewater.models.stored import Floats
from minewater.processors.signals import usual_water
from minewater.processors.signals.usual_water import BAR, MONTHS, ONE_SAMPLE, QUANTITIES, within
from minewater.processors.tracks import Ints, Records

IONS = 7  # the first tracks. The others are of pH and salinity
UNUSUAL = 0.6, 0.6, 0.6, 0.35  # of the bar, in each view
ALONE = 0.4  # what counts of an unconfirmed shift in one ion, as mixing moves several
BESIDE_IONS = 1.5  # pH and salinity then add little, and have slips of their own
SHRINKAGE, SHRINKAGE_READINGS = 0.1, 20  # of correlations, towards none
CORRELATIONS = 675 * DAY_S, 230.0
BACK_SHARE, BACK_SPREADS = 0.4, 3.0  # it is back within the lesser of these


@njit(cache=True, error_model="numpy")
def judge(tracks: Records, slots: Ints, count: int, fresh: int, work: Floats) -> None:
    """The first `count` slots were measured at this moment. `fresh` has a bit for each of them
    that this reading brought. `work` is room for a matrix, and two more rows."""
    away, back = False, True
    for i in range(count):
        t = tracks[slots[i]]
        away, back = away or t.away != 0, back and (not t.away or usual_water.is_back(t))
    for i in range(count):
        if away and back:  # it may be raised again below, and so never clear
            usual_water.end_intrusion(tracks[slots[i]], False)
        if fresh >> slots[i] & 1:
            usual_water.compare(tracks[slots[i]])
    furthest, worst, away, unusual = 0.0, 0, away and not back, False
    for view in range(ONE_SAMPLE + 1):
        bars = _distance(tracks, slots, count, view, work)
        unusual |= bars > UNUSUAL[view]
        if bars > furthest:
            furthest, worst = bars, view
    if furthest > 1:
        away = True
        _mark(tracks, slots, count, worst)
    for i in range(count):
        t = tracks[slots[i]]
        t.unusual, t.doubted = unusual, t.doubted | away
        if t.newest - t.taught_at >= usual_water.LESSON_S and not t.doubted & 1:
            weight = usual_water.weight(t, usual_water.learn(t), CORRELATIONS)
            for j in range(count):
                product = t.surprise * tracks[slots[j]].surprise
                t.products[slots[j]] += weight * (product - t.products[slots[j]])


@njit(cache=True, error_model="numpy")
def _score(t: Records, slot: int, count: int, view: int) -> float:
    return float(t.score[view] / (BESIDE_IONS if slot >= IONS and count > 5 else 1.0))


@njit(cache=True, error_model="numpy")
def _distance(tracks: Records, slots: Ints, count: int, view: int, work: Floats) -> float:
    """In bars, by a Cholesky factor that is worked out row by row."""
    scores, whitened, squares = QUANTITIES, QUANTITIES + 1, 0.0
    for i in range(count):
        work[scores, i] = _score(tracks[slots[i]], slots[i], count, view)
        squares += work[scores, i] ** 2
    if squares < 3.5:  # nearly always. No correlation could carry it past the bar
        return 0.0
    squares = most = second = 0.0
    for score in work[scores, :count]:
        most, second = max(most, abs(score)), max(second, min(most, abs(score)))
    reach = max(1.35 * second, ALONE * most) if view == ONE_SAMPLE and count > 3 else most
    for i in range(count):
        t, rest, variance = tracks[slots[i]], within(work[scores, i], reach), 1.0
        for j in range(i):
            other = tracks[slots[j]]
            seen = min(t.readings, other.readings)
            scale = sqrt(t.products[slots[i]] * other.products[slots[j]] + 1e-12)
            shared = within(t.products[slots[j]] / scale, 1.0)
            shared *= (1 - SHRINKAGE) * seen / (seen + SHRINKAGE_READINGS)
            for k in range(j):
                shared -= work[i, k] * work[j, k]
            work[i, j] = shared / work[j, j]
            variance, rest = variance - work[i, j] ** 2, rest - work[i, j] * work[whitened, j]
        work[i, i] = sqrt(max(variance, SHRINKAGE))
        work[whitened, i] = rest / work[i, i]
        squares += work[whitened, i] ** 2
    return sqrt(squares) / (BAR + sqrt(count) - 1)


@njit(cache=True, error_model="numpy")
def _mark(tracks: Records, slots: Ints, count: int, view: int) -> None:
    """Those that have moved most are away, each until it is itself seen to be back."""
    most, against = 0.0, MONTHS if view == ONE_SAMPLE else view
    for i in range(count):
        most = max(most, abs(_score(tracks[slots[i]], slots[i], count, view)))
    for i in range(count):
        t = tracks[slots[i]]
        if not t.away and abs(_score(t, slots[i], count, view)) >= min(0.7 * most, 2.5):
            shift = usual_water.beyond(t, against, t.last)
            t.away, t.usual, t.left_at = 1 if shift > 0 else -1, t.last - shift, t.newest
            t.back = min(BACK_SHARE * abs(shift), BACK_SPREADS * t.spread[against])
