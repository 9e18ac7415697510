"""Notices other water mixing in, by testing each quantity against the station's own past.

A classifier changes its label only when most of the water has changed. This needs no labels.
The usual level is fixed once learned, and noise is measured about a moving trend, so that a
slow intrusion can hide in neither.
"""

from math import exp, isnan, log, nan, sqrt
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from minewater.core.batch import ABOVE, BELOW, EXACT, UNDATED
from minewater.core.times import DAY_S
from minewater.models.source.chemistry import MAJOR_IONS, TDS_PER_EC
from minewater.models.source.library import PH, SALINITY, TRAITS
from minewater.models.stored import Floats
from minewater.processors.alarms import evidence
from minewater.processors.frame import EARLY, Frame, Table, places
from minewater.processors.signals.departures import FAILED, LAB_GAP_S
from minewater.processors.tracks import Ints, Records, Tracks, blank

# Which trait of the library each quantity speaks for, in rising order of preference.
TRAIT_OF = {"TDS": SALINITY, "EC": SALINITY, "pH": PH, "Na": 0} | {
    ion: number for number, ion in enumerate(MAJOR_IONS)
}
OFFSET_MG_L = 3.0  # so that noise near a detection limit is not a large ratio
SMOOTHING = 0.35

SEED_READINGS = 6
# Each of these is a time and a count of readings, and lasts whichever is longer.
LEARNING = 21 * DAY_S, 20
TREND = 10 * DAY_S, 8
NOISE_MEMORY = 60 * DAY_S, 40

# No water holds steadier than this, however a short run may look.
LEAST_SPREAD, LEAST_LAB_SPREAD = 0.02, 0.05
AWAY_SIGMAS = 5.0
BACK_SIGMAS = 2.5
ALONE_SIGMAS = 10.0  # mixing moves several ions, so one lab value by itself must move further

# One quantity's usual and recent level, on a log scale. A station has one for each of TRAIT_OF,
# in that order.
TRACK = blank(
    [
        *((name, "f8") for name in ("first", "newest", "usual", "recent", "trend")),
        ("variance", "f8"),  # of `recent` about `trend`
        ("gap_s", "f8"),  # the usual time between values
        ("last", "f8"),  # how far the newest value was from `usual`
        ("seeds", "f8", SEED_READINGS),  # the first values, until there are enough
        ("readings", "i4"),
        ("away", "i4"),
    ]
)
Track: TypeAlias = Any  # one record of TRACK
SLOTS = tuple(TRAIT_OF)
_COUNT, _PH_SLOT, _TDS_SLOT = len(SLOTS), SLOTS.index("pH"), SLOTS.index("TDS")
_TRAITS = tuple(TRAIT_OF.values())
ANY_LEARNED, ANY_AWAY, ANY_LATE = 1, 2, 4
# What a reading shows. The last is a `library.Mixing`, if any quantity is away.
FINDING = np.dtype(
    [
        *(("away", "?"), ("learning", "?")),
        ("learned", "u1"),  # percent
        ("unusual", "u1"),  # a step of `rare.py`
        ("mixing", "f8", (3, len(TRAITS))),
    ],
    align=True,
)


def learning_note(learned: int) -> str:
    return f"still learning the usual water: {learned}% done" if learned < 100 else ""


def observe(frame: Frame, rows: Ints) -> Records:
    """Update the stations' tracks, and return a FINDING for each of those rows."""
    counts = np.zeros(len(frame.batch.stations), np.int64)
    counts[frame.stations[rows]] = _COUNT
    slots = frame.by_cell(lambda _, __, panel: places(panel, SLOTS))
    bounds = np.where(frame.doubts == evidence.FAILED, np.uint8(FAILED), frame.batch.bounds)
    arrays = frame.rows, frame.times, frame.starts, slots, frame.batch.values, bounds
    findings = np.zeros(len(rows), FINDING)
    _observe_rows(rows, *arrays, frame.table("water", TRACK, counts), findings)
    return findings


def accept(tracks: Tracks) -> None:
    """Take the water as it now is for the usual water."""
    for t in tracks.table("water", TRACK):
        if t["readings"] >= SEED_READINGS:
            t["first"], t["usual"], t["trend"] = t["newest"], t["recent"], t["recent"]
            t["readings"], t["last"], t["away"] = SEED_READINGS, 0, False


@njit(cache=True, nogil=True, error_model="numpy")
def _observe_rows(
    chosen: Ints,
    rows: Records,
    times: Floats,
    starts: Ints,
    slots: Ints,
    values: Floats,
    bounds: Records,
    table: Table,
    findings: Records,
) -> None:
    """Each quantity stays away until it is itself seen to be back, so a sonde cannot end an
    intrusion that a lab found."""
    lab, failed = np.empty(_COUNT), np.empty(_COUNT, np.bool_)
    for finding, n in zip(findings, chosen):  # noqa: B905 - numba has no `strict`
        tracks = table.records[table.firsts[rows[n].station] :][:_COUNT]
        tracks = (
            tracks.copy() if rows[n].marks & (UNDATED | EARLY) else tracks
        )  # they teach nothing
        cells = slice(starts[n], starts[n + 1])
        given = slots[cells], times[n], values[cells], bounds[cells], lab, failed
        found = _observe(tracks, *given, False)
        if found & ANY_LATE:  # an older sample speaks for its own time only, and teaches nothing
            then = tracks.copy()
            if _observe(then, *given, True) & ANY_AWAY:
                tracks, found = then, ANY_AWAY | ANY_LEARNED
        finding.away, finding.learning = found & ANY_AWAY, not found & ANY_LEARNED
        finding.learned = 0 if finding.learning else 100
        if finding.away:
            _describe(tracks, finding.mixing)


@njit(cache=True, error_model="numpy")
def _observe(
    tracks: Records,
    slots: Ints,
    time: float,
    values: Floats,
    bounds: Records,
    lab: Floats,
    failed: NDArray[np.bool_],
    late: bool,
) -> int:
    """With `late`, take only the lab values older than their tracks, and keep no others."""
    lab[:], failed[:], found = nan, False, 0
    for i, slot in enumerate(slots):
        if slot < 0:
            continue
        t = tracks[slot]
        level = _level(t, slot == _PH_SLOT, values[i], bounds[i])
        failed[slot] = bounds[i] == FAILED
        # A failed value may show an intrusion, but neither ends one nor seeds the usual level.
        if isnan(level) or (failed[slot] and (t.away or t.readings < SEED_READINGS)):
            continue
        if t.readings < SEED_READINGS:
            if not t.readings or time > t.newest:
                _seed(t, time, level)
        elif t.gap_s < LAB_GAP_S:
            if time > t.newest:
                _stream(t, time, level, failed[slot])
        elif time > t.first:
            found |= ANY_LATE * (time < t.newest)
            lab[slot] = level if (time < t.newest) == late else nan
    _sample(tracks, time, lab, failed)
    for slot in range(_COUNT):
        t = tracks[slot]
        if late and isnan(lab[slot]):
            t.readings = t.away = 0
        found |= ANY_LEARNED * (t.readings >= SEED_READINGS) | ANY_AWAY * t.away
    return found


@njit(cache=True, error_model="numpy")
def _seed(t: Track, time: float, level: float) -> None:
    """Medians, because the first readings may be of a sonde still in the air."""
    t.first = t.first if t.readings else time
    t.seeds[t.readings], t.newest, t.readings = level, time, t.readings + 1
    if t.readings == SEED_READINGS:
        t.usual = t.recent = t.trend = _median(t.seeds)
        for i in range(SEED_READINGS):
            t.seeds[i] = abs(t.seeds[i] - t.usual)
        t.variance = (1.48 * _median(t.seeds)) ** 2
        t.gap_s = (time - t.first) / (SEED_READINGS - 1)


@njit(cache=True, error_model="numpy")
def _median(seeds: NDArray[np.float64]) -> float:
    """Sorts them. NumPy's own takes seconds to compile."""
    for i in range(SEED_READINGS):
        for j in range(i):
            seeds[j], seeds[i] = min(seeds[j], seeds[i]), max(seeds[j], seeds[i])
    return float(seeds[SEED_READINGS // 2 - 1] + seeds[SEED_READINGS // 2]) / 2


@njit(cache=True, error_model="numpy")
def _stream(t: Track, time: float, level: float, failed: bool) -> None:
    recent = t.recent + SMOOTHING * (level - t.recent)
    shift, spread = recent - t.usual, _spread(t)
    if t.away:
        away = abs(shift) > BACK_SIGMAS * spread
    else:
        # One wild value is a glitch. This one and the one before must lean the same way.
        lean = min((level - t.usual) * shift, t.last * shift)
        away = abs(shift) > AWAY_SIGMAS * spread and lean > BACK_SIGMAS * spread * abs(shift)
    _advance(t, time, level, recent, away, failed)


@njit(cache=True, error_model="numpy")
def _sample(
    tracks: Any, time: float, levels: NDArray[np.float64], failed: NDArray[np.bool_]
) -> None:
    """One level a track, which is NaN where the lab gave none."""
    given = moved = 0
    for slot in range(_COUNT):
        if not isnan(levels[slot]):
            given += 1
            moved += abs(levels[slot] - tracks[slot].usual) / _spread(tracks[slot]) > BACK_SIGMAS
    bar = AWAY_SIGMAS if given < 4 or moved > 1 else ALONE_SIGMAS
    for slot in range(_COUNT):
        t, level = tracks[slot], levels[slot]
        if not isnan(level):
            own_bar = BACK_SIGMAS if t.away and time >= t.newest else bar
            away = abs(level - t.usual) / _spread(t) > own_bar
            _advance(t, time, level, level, away, failed[slot])


@njit(cache=True, error_model="numpy")
def _advance(t: Track, time: float, level: float, recent: float, away: bool, failed: bool) -> None:
    gap_s, t.last, spread = time - t.newest, level - t.usual, _spread(t)
    if gap_s > 0:
        t.gap_s *= (gap_s / t.gap_s) ** 0.1
    if gap_s > 0 and not (away or failed):  # the intruder must not teach the baseline
        t.readings += 1
        even, limit = 1 / t.readings, 3 * spread
        if time - t.first < LEARNING[0] or t.readings <= LEARNING[1]:
            t.usual += even * min(max(recent - t.usual, -limit), limit)
        surprise = min(max(recent - t.trend, -limit), limit)
        t.trend += surprise * _weight(even, gap_s, TREND)
        t.variance += (surprise * surprise - t.variance) * _weight(even, gap_s, NOISE_MEMORY)
    t.newest, t.recent, t.away = time, recent, away


@njit(cache=True, error_model="numpy")
def _weight(even: float, gap_s: float, memory: tuple[float, int]) -> float:
    """How much one value counts: evenly at first, and then as the memory allows."""
    return max(even, min(gap_s / memory[0], 1 / memory[1]))


@njit(cache=True, error_model="numpy")
def _spread(t: Track) -> float:
    """Wider while young: a few readings, or a few hours, do not show all that is normal."""
    youth = 1 + 12 / t.readings + 1 / ((t.newest - t.first) / DAY_S + 0.25)
    least = LEAST_LAB_SPREAD if t.gap_s >= LAB_GAP_S else LEAST_SPREAD
    return sqrt(max(t.variance, least * least) * youth)


@njit(cache=True, error_model="numpy")
def _level(t: Track, is_ph: bool, value: float, bound: int) -> float:
    """NaN for a bound that says nothing, as when a lab raises its detection limit."""
    limit = level = _scaled(is_ph, value)
    if bound == BELOW:
        level = _scaled(is_ph, min(value, value / 2))
    if bound in (EXACT, FAILED) or t.readings < SEED_READINGS:
        return level
    if (t.usual <= limit) == (bound == ABOVE):
        return limit
    return t.usual if bound == BELOW and abs(level - t.usual) < BACK_SIGMAS * _spread(t) else nan


@njit(cache=True, error_model="numpy")
def _scaled(is_ph: bool, value: float) -> float:
    return value / 2 if is_ph else log(value + OFFSET_MG_L)


@njit(cache=True, error_model="numpy")
def _describe(tracks: Records, mixing: Floats) -> None:
    """Fill in the quantities that were measured along with the newest one that is away."""
    moment, ions = -np.inf, 0
    for t in tracks:
        moment = max(moment, t.newest) if t.away else moment
    mixing[:] = nan
    for slot, t in enumerate(tracks):
        if t.readings < SEED_READINGS or abs(t.newest - moment) >= LAB_GAP_S:
            continue
        usual, now = exp(t.usual) - OFFSET_MG_L, exp(t.recent) - OFFSET_MG_L
        own = max(usual, 0.0), max(now, 0.0), (now + OFFSET_MG_L) * _spread(t)
        own = (2 * t.usual, 2 * t.recent, 2 * _spread(t)) if slot == _PH_SLOT else own
        for part in range(3):
            mixing[part, _TRAITS[slot]] = own[part] / (TDS_PER_EC if slot == _TDS_SLOT else 1)
    for trait in range(SALINITY):
        ions += not isnan(mixing[0, trait])
    if ions > 4:
        mixing[:, SALINITY:] = nan  # the ions say it better, and pH does not mix in proportion
