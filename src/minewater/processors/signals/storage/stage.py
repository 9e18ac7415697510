"""Gives a storage's signals for each level, and for each other value that changes them."""

from __future__ import annotations

from collections.abc import Iterable
from math import nan
from typing import TYPE_CHECKING

import numpy as np

from minewater.core.batch import FLAG_BITS, FORECAST, ROW, Panel
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.processors.alarms.evidence import FAILED
from minewater.processors.frame import Answers, Frame, Stage, Table, places
from minewater.processors.signals.storage import wording
from minewater.processors.signals.storage.feeding import Feeding
from minewater.processors.signals.storage.reading import (
    CELL,
    FAR_OFF_H,
    HOURS,
    HOURS_ALL_PUMPS,
    LEVEL,
    METER,
    PUMPED,
    take_rows,
)
from minewater.processors.signals.storage.track import PLAN, TRACK, plan_of
from minewater.processors.signals.storage.trend import TREND
from minewater.processors.tracks import Ints, Records
from minewater.site.built_in import OVERFLOW
from minewater.site.file import Site
from minewater.site.storage import LEVEL_SIGNALS

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook

READS = "level_m", "pumped_m3s", "flow_m3s"
NOTES = [  # in the order of their numbers in `reading.py`
    "",
    *map(say, ("storage-inferred", "storage-unknown", "storage-unmetered")),
    *map(say, ("storage-beyond", "storage-blind")),
]
_RANGE_FLAG = 2**FLAG_BITS - 1


class Storages(Stage):
    def __init__(self, book: Rulebook) -> None:
        super().__init__(book)
        stations = book.site.stations
        self._storages = {name: own.storage for name, own in stations.items() if own.storage}
        self._plans = {name: plan_of(own).tobytes() for name, own in self._storages.items()}
        self._curves = {n: np.array(s.curve, float).tobytes() for n, s in self._storages.items()}
        self._feeding = Feeding(book.site)
        if self._storages:  # compile now, and not when the first level comes
            none = np.zeros(0, np.int64)
            kinds = TRACK.dtype, TREND.dtype, PLAN, np.dtype(float)
            tracks, trends, plans, curves = (
                Table(np.frombuffer(bytearray(), kind), none) for kind in kinds
            )
            take_rows(
                np.zeros(0, ROW),
                np.zeros(0),
                np.zeros((0, 3), CELL),
                tracks,
                trends,
                plans,
                curves,
                TRACK.copy(),
            )

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[tuple[str, str]]:
        return [(station, "level_m")] if site.stations[station].storage else []

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return catalog.storage.get(station, ())

    def run(self, frame: Frame) -> None:
        if not (self._storages and len(frame.rows)):
            return
        bears = frame.by_row(
            lambda name, _, panel: name in self._storages and max(places(READS, panel)) >= 0
        )
        rows = np.flatnonzero(bears & ~frame.marked(FORECAST))
        cells = _cells(frame, rows)
        unforecast_m3s = self._feeding.gauge(frame, rows, cells["value"][:, LEVEL], cells[:, METER])
        counts = np.zeros(len(frame.batch.stations), np.int64)
        counts[frame.stations[rows]] = 1
        facts = take_rows(
            frame.rows[rows],
            frame.times[rows],
            cells,
            frame.table("storage", TRACK, counts),
            frame.table("storage_trends", TREND, 2 * counts),
            frame.plans(lambda name, _: self._plans.get(name, b""), PLAN),
            frame.plans(lambda name, _: self._curves.get(name, b""), np.dtype(float)),
            TRACK.copy(),
        )
        self._feeding.foresee(frame, rows, facts, unforecast_m3s)
        rows, facts = rows[facts["is_given"]], facts[facts["is_given"]]
        if len(rows):
            frame.answers.append(_answers(rows, facts))
        for at in np.flatnonzero(facts["is_told"]).tolist():
            station = frame.batch.stations[frame.stations[rows[at]]]
            remark = wording.overflow(facts[at], self.book.site, station)
            frame.remarks.setdefault(int(rows[at]), {})[OVERFLOW] = remark


def _cells(frame: Frame, rows: Ints) -> Records:
    """Each row's three values, with NaN for one that it lacks."""
    batch, found = frame.batch, np.zeros((len(rows), len(READS)), CELL)
    place = np.array([places(READS, panel) for *_, panel in frame.pairs])[frame.pair_of[rows]]
    cells = frame.starts[rows, None] + np.maximum(place, 0)
    found["value"] = np.where(place >= 0, batch.values[cells], nan)
    found["bound"], found["late"] = batch.bounds[cells], frame.late[cells]
    found["doubt"] = frame.doubts[cells]
    # A pump may well run at one rate for days, so only a value out of its range has failed.
    stuck = (found["doubt"][:, PUMPED] == FAILED) & ~(
        batch.flags[cells[:, PUMPED]] & _RANGE_FLAG > 0
    )
    found["doubt"][stuck, PUMPED] = 0
    return found


def _answers(rows: Ints, facts: Records) -> Answers:
    values = np.ascontiguousarray(facts["values"])
    for_rules, hours = values.copy(), slice(HOURS, HOURS_ALL_PUMPS + 1)
    # An unknown time is far off only if the rate of filling is known.
    is_far = np.isnan(values[:, hours]) & ~np.isnan(facts["now_s"])[:, None]
    for_rules[:, hours][is_far] = FAR_OFF_H
    doubts = np.repeat(facts["doubt"].astype(np.uint8)[:, None], len(LEVEL_SIGNALS), axis=1)
    notes, shown = facts["note"].astype(np.int64), np.zeros(len(rows), np.int64)
    return Answers("storage", rows, LEVEL_SIGNALS, values, NOTES, notes, shown, for_rules, doubts)
