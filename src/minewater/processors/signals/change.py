"""`change`: whether any of a station's quantities has left its usual range, and which.

Real water does that every few days. `change.rare` marks the few departures that go further than
the station's others have, and only those call anyone.
"""

from functools import lru_cache

import numpy as np
from numba import njit

from minewater.core.batch import UNDATED, Panel, numbered
from minewater.core.quantities import RARE
from minewater.core.series.registry import quantity_of
from minewater.core.times import DAY_S
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.models.stored import Floats
from minewater.processors.frame import UNMEASURED, Answers, Frame, Stage, Table
from minewater.processors.signals.departures import BACK, FAILED, TRACK, observe
from minewater.processors.signals.pace import LAB_GAP_S
from minewater.processors.signals.quality import has_failed
from minewater.processors.signals.rare import ENDED, OFF, ON, rare_signal
from minewater.processors.tracks import Ints, Records

MOST_NAMED = 6
# In yardsticks. A quantity's bar rises with its departures, and with each of the station's rare
# ones. It then fades, so that these come a few times a year at most, whatever the water does.
LEAST_BAR = 5.0
PAST_DEPARTURE, MOST_TAUGHT, AFTER_RARE = 2.0, 8.0, 8.0
BAR_HALF_LIFE_S = 60 * DAY_S
LEAST_VALUES = 3  # of a stream. A sonde is out of the water for one or two when it is cleaned


class Change(Stage):
    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return "change", RARE

    def run(self, frame: Frame) -> None:
        batch, tracks = frame.batch, frame.table("change", TRACK, frame.slot_counts)
        slots = np.where(frame.by_cell(lambda _, __, panel: _of_weather(panel)), -1, frame.slots)
        if frame.inherited:  # a formula changes only when its inputs do
            slots[frame.inherited.is_result] = -1
        bounds = np.where(has_failed(batch.flags, batch.bounds), np.uint8(FAILED), batch.bounds)
        arrays = frame.rows, frame.times, frame.starts, slots, batch.values, bounds, frame.gaps_s
        frame.leans = np.zeros((len(frame.rows), 2), np.int64)
        counts, moved, steps = _observe_rows(*arrays, tracks, frame.leans)
        rows = np.flatnonzero(counts >= 0)
        away, note_of, names = (
            counts[rows] > 0,
            np.zeros(len(rows), np.int64),
            frame.column("names"),
        )
        facts = (own[rows[away]].tolist() for own in (frame.stations, counts, moved))
        described = (_describe(names[s], count, own) for s, count, own in zip(*facts, strict=True))
        notes, numbers = numbered(["", *described])
        note_of[away], values = numbers[1:], away[:, None].astype(float)
        shown, doubts = np.zeros(len(rows), np.int64), np.zeros(values.shape, np.uint8)
        frame.answers.append(
            Answers("change", rows, ("change",), values, notes, note_of, shown, values, doubts)
        )
        frame.answers.append(rare_signal(RARE, rows, steps[rows]))


@lru_cache(maxsize=4096)
def _of_weather(panel: Panel) -> list[bool]:
    return [bool(quantity_of(name).weather) for name in panel]


@njit(cache=True, nogil=True, error_model="numpy")
def _observe_rows(
    rows: Records,
    times: Floats,
    starts: Ints,
    slots: Ints,
    values: Floats,
    bounds: Records,
    gaps_s: Floats,
    table: Table,
    leans: Ints,
) -> tuple[Ints, Ints, Records]:
    """Each row's count, the first slots to have moved (from 1, and negative for down), and its
    step of `change.rare`."""
    steps = np.zeros(len(rows), np.uint8)
    counts, moved = np.full(len(rows), -1), np.zeros((len(rows), MOST_NAMED), np.int64)
    for n, row in enumerate(rows):
        if row.marks & (UNMEASURED | UNDATED):
            continue
        tracks = table.records[table.firsts[row.station] : table.firsts[row.station + 1]]
        cells = slice(starts[n], starts[n + 1])
        counts[n] = observe(
            tracks, times[n], slots[cells], values[cells], bounds[cells], gaps_s[cells]
        )
        steps[n] = _rarity(tracks, times[n]) if counts[n] >= 0 else OFF
        for slot in range(min(len(tracks), 63)):
            if abs(tracks[slot].lean) > BACK and times[n] - tracks[slot].time <= tracks[slot].gap_s:
                leans[n, int(tracks[slot].lean < 0)] |= 1 << slot
        for slot, t in enumerate(tracks[: len(tracks) * (counts[n] > 0)]):
            earlier = 0
            for place, other in enumerate(
                tracks if t.shown and t.shown_at <= times[n] else tracks[:0]
            ):
                earlier += other.shown != 0 and (other.shown_at, place) < (t.shown_at, slot)
            if t.shown and t.shown_at <= times[n] and earlier < MOST_NAMED:
                moved[n, earlier] = (slot + 1) * t.shown
    return counts, moved, steps


@njit(cache=True, error_model="numpy")
def _rarity(tracks: Records, time: float) -> int:
    """A departure teaches its quantity's bar only once it is over."""
    was = rare = False
    for t in tracks:
        was |= t.rare
        if t.shown:
            t.furthest = max(t.furthest, abs(t.score))
            lasted = t.values_away >= LEAST_VALUES or t.gap_s >= LAB_GAP_S
            t.rare |= lasted and abs(t.score) > _bar(t, time)
        elif t.furthest:
            bar = _bar(t, time)
            t.bar = max(bar, min(PAST_DEPARTURE * t.furthest, MOST_TAUGHT * bar))
            t.bar_at, t.furthest, t.rare = time, 0, False
        rare |= t.rare
    if was and not rare:
        for t in tracks:
            t.bar, t.bar_at = AFTER_RARE * _bar(t, time), time
    return ON if rare else ENDED if was else OFF


@njit(cache=True, error_model="numpy")
def _bar(t: Records, time: float) -> float:
    faded = t.bar * 0.5 ** (max(time - t.bar_at, 0.0) / BAR_HALF_LIFE_S)
    return float(max(faded, LEAST_BAR))


def _describe(names: Panel, count: int, moved: list[int]) -> str:
    note = ", ".join(say("up" if n > 0 else "down", name=names[abs(n) - 1]) for n in moved[:count])
    return (
        say("moves-and-more", moves=note, count=count - MOST_NAMED) if count > MOST_NAMED else note
    )
