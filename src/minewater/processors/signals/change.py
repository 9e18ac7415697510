"""`change`: whether any of a station's quantities has left its usual range, and which."""

from functools import lru_cache

import numpy as np
from numba import njit

from minewater.core.batch import UNDATED, Panel, numbered
from minewater.core.series.registry import quantity_of
from minewater.models.catalog import Catalog
from minewater.models.stored import Floats
from minewater.processors.frame import UNMEASURED, Answers, Frame, Stage, Table
from minewater.processors.signals.departures import FAILED, TRACK, observe
from minewater.processors.signals.quality import has_failed
from minewater.processors.tracks import Ints, Records

MOST_NAMED = 6


class Change(Stage):
    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return ("change",)

    def run(self, frame: Frame) -> None:
        batch, tracks = frame.batch, frame.table("change", TRACK, frame.slot_counts)
        slots = np.where(frame.by_cell(lambda _, __, panel: _of_weather(panel)), -1, frame.slots)
        bounds = np.where(has_failed(batch.flags, batch.bounds), np.uint8(FAILED), batch.bounds)
        arrays = frame.rows, frame.times, frame.starts, slots, batch.values, bounds
        counts, moved = _observe_rows(*arrays, tracks)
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
    table: Table,
) -> tuple[Ints, Ints]:
    """Each row's count, and the first slots to have moved: from 1, and negative for down."""
    counts, moved = np.full(len(rows), -1), np.zeros((len(rows), MOST_NAMED), np.int64)
    for n, row in enumerate(rows):
        if row.marks & (UNMEASURED | UNDATED):
            continue
        tracks = table.records[table.firsts[row.station] : table.firsts[row.station + 1]]
        cells = slice(starts[n], starts[n + 1])
        counts[n] = observe(tracks, times[n], slots[cells], values[cells], bounds[cells])
        for slot, t in enumerate(tracks[: len(tracks) * (counts[n] > 0)]):
            earlier = 0
            for place, other in enumerate(
                tracks if t.shown and t.shown_at <= times[n] else tracks[:0]
            ):
                earlier += other.shown != 0 and (other.shown_at, place) < (t.shown_at, slot)
            if t.shown and t.shown_at <= times[n] and earlier < MOST_NAMED:
                moved[n, earlier] = (slot + 1) * t.shown
    return counts, moved


def _describe(names: Panel, count: int, moved: list[int]) -> str:
    note = ", ".join(f"{names[abs(n) - 1]} {'up' if n > 0 else 'down'}" for n in moved[:count])
    return f"{note} and {count - MOST_NAMED} more" if count > MOST_NAMED else note
