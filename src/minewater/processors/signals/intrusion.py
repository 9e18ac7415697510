"""Notices other water mixing in, by testing a station's chemistry against its own past.

A classifier changes its label only when most of the water has changed. This needs no labels.
`usual_water.py` follows each quantity, and `sample_shift.py` judges them all together.
"""

from math import exp, isnan, log, nan

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, HISTORY, UNDATED
from minewater.core.series.registry import quantity_of
from minewater.core.times import DAY_S
from minewater.core.words import say
from minewater.models.source.chemistry import MAJOR_IONS, TDS_PER_EC
from minewater.models.source.library import PH, SALINITY, TRAITS
from minewater.models.stored import Floats
from minewater.processors.alarms import evidence
from minewater.processors.frame import EARLY, Frame, Table, places
from minewater.processors.signals import usual_water
from minewater.processors.signals.departures import FAILED
from minewater.processors.signals.pace import LAB_GAP_S
from minewater.processors.signals.rare import ENDED, OFF, ON
from minewater.processors.signals.sample_shift import judge
from minewater.processors.signals.usual_water import DAYS, MONTHS, QUANTITIES, TRACK, USUAL, Track
from minewater.processors.tracks import Ints, Records, Tracks

# Which trait of the library each quantity speaks for, in falling order of preference. A station
# has a track for each as far as the last that it sends, and then perhaps all again for its past.
TRAIT_OF = {ion: number for number, ion in enumerate(MAJOR_IONS)}
TRAIT_OF |= {"Na": 0, "pH": PH, "EC": SALINITY, "TDS": SALINITY}
SLOTS = tuple(TRAIT_OF)
_PH, _EC, _TDS = map(SLOTS.index, ("pH", "EC", "TDS"))
_TRAITS = tuple(TRAIT_OF.values())
_DRY_EC, _SOUND_PH = quantity_of("EC").plausible[0], quantity_of("pH").plausible
OFFSET_MG_L = 3.0  # so that noise near a detection limit is not a large ratio
PAST_ACCEPTED_S = 90 * DAY_S  # nobody is there to accept a change in history that is loaded late
TIMELY, LATE, OF_THE_PAST = range(3)

FINDING = np.dtype(
    [
        *(("away", "?"), ("learning", "?")),  # while learning, it cannot judge at all
        ("learned", "u1"),  # percent
        ("unusual", "u1"),  # a step of `rare.py`
        ("mixing", "f8", (3, len(TRAITS))),  # a `library.Mixing`, if any quantity is away
    ],
    align=True,
)


def learning_note(learned: int) -> str:
    return say("learning", share=f"{learned}%") if learned < 100 else ""


def observe(frame: Frame, rows: Ints) -> Records:
    """Update the stations' tracks, and return a FINDING for each of those rows."""
    slots = frame.by_cell(lambda _, __, panel: places(panel, SLOTS))
    needed = frame.by_row(lambda _, __, panel: 1 + max(places(panel, SLOTS), default=-1))
    behind = frame.row_of[frame.late & (slots >= 0)]
    needed[behind[frame.marked(HISTORY)[behind]]] = 2 * QUANTITIES
    counts = np.zeros(len(frame.batch.stations), np.int64)
    np.maximum.at(counts, frame.stations[rows], needed[rows])
    bounds = np.where(frame.doubts == evidence.FAILED, np.uint8(FAILED), frame.batch.bounds)
    cells = slots, frame.batch.values, bounds, frame.gaps_s, frame.late
    findings, table = np.zeros(len(rows), FINDING), frame.table("water", TRACK, counts)
    _observe_rows(rows, frame.rows, frame.times, frame.starts, cells, table, findings)
    return findings


def accept(tracks: Tracks) -> None:
    """Take the water as it now is for the usual water."""
    _accept(tracks.table("water", TRACK)[:QUANTITIES])


@njit(cache=True, error_model="numpy")
def _accept(tracks: Records) -> None:
    for t in tracks:
        if t.seeded:
            usual_water.end_intrusion(t, True)


@njit(cache=True, nogil=True, error_model="numpy")
def _observe_rows(
    chosen: Ints,
    rows: Records,
    times: Floats,
    starts: Ints,
    cells: tuple[Ints, Floats, Records, Floats, Records],
    table: Table,
    findings: Records,
) -> None:
    """Each quantity stays away until it is itself seen to be back, so a sonde cannot end an
    intrusion that a lab found."""
    work, together = np.empty((QUANTITIES + 2, QUANTITIES)), np.empty(QUANTITIES, np.int64)
    for finding, n in zip(findings, chosen):  # noqa: B905 - numba has no `strict`
        row, time = rows[n], times[n]
        both = table.records[table.firsts[row.station] : table.firsts[row.station + 1]]
        both = both.copy() if row.marks & (UNDATED | EARLY) else both  # they teach nothing
        tracks, past, was_unusual, late = both[:QUANTITIES], both[QUANTITIES:], False, False
        for t in tracks:
            was_unusual |= t.unusual
        for cell in range(starts[n], starts[n + 1]):
            late |= cells[4][cell] and cells[0][cell] >= 0
        for slot in range(0 if late else len(past)):
            if (
                past[slot].seeded
                and past[slot].age_s > tracks[slot].age_s
                and tracks[slot].readings
            ):
                usual_water.adopt(tracks[slot], past[slot])
        for kind in range(1 + late + (late and row.marks & HISTORY > 0)):
            own = tracks if kind == TIMELY else past if kind == OF_THE_PAST else tracks.copy()
            fresh, count = _take(own, time, cells, starts[n], starts[n + 1], kind), 0
            for slot, t in enumerate(own):
                if t.seeded and t.newest == time and (kind != LATE or fresh >> slot & 1):
                    together[count], count = slot, count + 1
                elif kind == LATE:  # an older sample speaks for its own time only
                    t.seeded = t.away = False
            if fresh:
                judge(own, together, count, fresh, work)
            for t in own:
                if t.away and kind == OF_THE_PAST and time - t.left_at > PAST_ACCEPTED_S:
                    _accept(own)
                elif t.away and kind != OF_THE_PAST:
                    finding.away = True
                    _describe(own, finding.mixing)
                    break
        learned, unusual, finding.learning = 0.0, False, True
        for t in tracks:
            learned, unusual = max(learned, usual_water.learned(t)), unusual or t.unusual
            finding.learning &= not t.seeded
        finding.learned = 10 * int(10 * learned)
        finding.unusual = OFF if late else ON if unusual else ENDED if was_unusual else OFF


@njit(cache=True, error_model="numpy")
def _take(
    tracks: Records,
    time: float,
    cells: tuple[Ints, Floats, Records, Floats, Records],
    first: int,
    end: int,
    kind: int,
) -> int:
    """Give the tracks a reading's values of one kind. Return a bit for each that can be judged."""
    slots, values, bounds, gaps_s, late = cells
    fresh, dry = 0, False
    for cell in range(first, end):
        dry |= bounds[cell] == FAILED and slots[cell] == _EC and values[cell] < _DRY_EC
    for cell in range(first, end):
        slot, failed = slots[cell], bounds[cell] == FAILED
        if slot < 0 or late[cell] != (kind != TIMELY):
            continue
        t, is_lab = tracks[slot], gaps_s[cell] >= LAB_GAP_S
        t.is_ph = slot == _PH
        level = _level(t, values[cell], bounds[cell])
        # A failed value may show an intrusion, but neither ends one nor seeds the usual level.
        # A probe out of the water shows nothing, and `sensor-fault` says so.
        no_water = (dry and slot in (_PH, _EC, _TDS)) or (
            failed and t.is_ph and not _SOUND_PH[0] <= values[cell] <= _SOUND_PH[1]
        )
        if isnan(level) or no_water or (failed and (t.away or not t.seeded)):
            continue
        if kind == LATE:
            if not (t.seeded and t.gap_s >= LAB_GAP_S and time > t.first):
                continue
            usual_water.end_intrusion(t, False)
            t.before_last = t.middle
        elif t.readings and time <= t.newest:
            if not (t.seeded and is_lab and time == t.newest):  # else the sample is amended
                continue
        elif t.seeded:
            t.gap_s, t.before_last, t.doubted = gaps_s[cell], t.last, t.doubted << 1 & 2
        else:
            t.gap_s = gaps_s[cell]
            usual_water.seed(t, time, level)
            continue
        t.newest, t.last, t.doubted = time, level, t.doubted | failed
        fresh |= 1 << slot
    return fresh


@njit(cache=True, error_model="numpy")
def _level(t: Track, value: float, bound: int) -> float:
    """NaN for a bound that says nothing, as when a lab raises its detection limit."""
    limit = level = _scaled(t.is_ph, value)
    if bound == BELOW:
        level = _scaled(t.is_ph, min(value, value / 2))
    if bound not in (ABOVE, BELOW) or not t.seeded:
        return level
    usual = float(t.baseline[MONTHS])
    if (usual <= limit) == (bound == ABOVE):  # it may be further out, so this cannot bring it back
        return nan if t.away == (1 if bound == ABOVE else -1) else limit
    near = abs(level - usual) < 2.5 * usual_water.spread(t, MONTHS, level > usual)
    return usual if bound == BELOW and near else nan


@njit(cache=True, error_model="numpy")
def _scaled(is_ph: bool, value: float) -> float:
    return value / 2 if is_ph else log(max(value, 0.0) + OFFSET_MG_L)


@njit(cache=True, error_model="numpy")
def _describe(tracks: Records, mixing: Floats) -> None:
    """Fill in the quantities that were measured along with the newest one that is away."""
    moment, ions = -np.inf, 0
    for t in tracks:
        moment = max(moment, t.newest) if t.away else moment
    mixing[:] = nan
    for slot in range(len(tracks) - 1, -1, -1):
        t = tracks[slot]
        if not t.seeded or abs(t.newest - moment) >= LAB_GAP_S:
            continue
        was, level = t.baseline[MONTHS], t.last if t.gap_s >= LAB_GAP_S else t.smoothed
        if abs(t.shift[USUAL]) > 2 * abs(t.shift[DAYS]) or abs(was - t.middle) < t.spread[MONTHS]:
            was = t.baseline[USUAL]  # a slow intrusion has drawn the last months' after it
        noise = max(t.spread[DAYS], 0.02 if t.gap_s < LAB_GAP_S else 0.05)
        usual, now = exp(was) - OFFSET_MG_L, exp(level) - OFFSET_MG_L
        own = max(usual, 0.0), max(now, 0.0), (now + OFFSET_MG_L) * noise
        own = (2 * was, 2.0 * level, 2 * noise) if t.is_ph else own
        for part in range(3):
            mixing[part, _TRAITS[slot]] = own[part] / (TDS_PER_EC if slot == _TDS else 1)
    for trait in range(SALINITY):
        ions += not isnan(mixing[0, trait])
    if ions > 4:
        mixing[:, SALINITY:] = nan  # the ions say it better, and pH does not mix in proportion
