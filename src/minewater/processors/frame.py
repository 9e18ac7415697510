"""A batch on its way through the stages, with the tracks of all its stations in arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, compress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numba import njit
from numpy.typing import NDArray

from minewater.core.batch import FORECAST, SIGNALS, Batch, Panel, numbered
from minewater.core.inputs import Input
from minewater.core.readings import BELIEVED_AHEAD_S
from minewater.models.catalog import Catalog
from minewater.models.stored import Floats
from minewater.processors.findings import Finding, Remark
from minewater.processors.state import States
from minewater.processors.tracks import Ints, Records, Tracks
from minewater.site.file import Site

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook
    from minewater.processors.signals.flow import FlowAnswers

EARLY = 2 * SIGNALS  # marks a row from the future: rules judge it, and it is not kept
UNMEASURED = FORECAST | EARLY
MOST_PLANS = 20_000  # that a stage keeps, each for one kind of station


class Table(NamedTuple):
    records: Records
    firsts: Ints  # where each station's begin


class Inherited(NamedTuple):
    """For each cell: whether it is a formula's result, and its inputs' doubt and failed checks."""

    is_result: NDArray[np.bool_]
    doubts: NDArray[np.uint8]
    flags: NDArray[np.uint16]

    def of(self, cells: NDArray[np.bool_]) -> Inherited:
        return Inherited._make(own[cells] for own in self)


class Answers(NamedTuple):
    """A model's signals: a row for each of some readings, and a column for each name."""

    model: str
    rows: Ints
    names: Panel
    values: Floats  # NaN where it gives none
    notes: list[str]
    note_of: Ints  # which of those each row has
    first_shown: Ints  # the column from which each row is good enough to be the latest
    for_rules: Floats
    doubts: NDArray[np.uint8]  # of each of `for_rules`, as places in `evidence.DOUBTS`


class Stage:
    """One step that every batch takes. It keeps to its own fields of the state."""

    def __init__(self, book: Rulebook) -> None:
        self.book = book
        self.plan = lru_cache(MOST_PLANS)(self.make_plan)

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[tuple[str, str]]:
        """The stations and series without which it cannot give a station's signals."""
        return ()

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return ()

    def make_plan(self, station: str, names: Panel) -> bytes:
        """What its compiled code must know of the site file, for a station with these slots."""
        return b""

    def run(self, frame: Frame) -> None:
        raise NotImplementedError


class Frame:
    """Stations go by their places in `batch.stations`. Those with the same settings, rules and
    slots are of one kind, so that what follows from the site file is worked out once for all."""

    def __init__(self, batch: Batch[Input], states: States, book: Rulebook) -> None:
        self.states, self._book = states, book
        self.answers: list[Answers] = []
        self.rescheduled: list[str] = []  # the stations whose timers a stage has moved
        self.flows: dict[int, FlowAnswers] = {}  # by row
        self.findings: dict[int, list[Finding]] = {}  # by row
        self.remarks: dict[int, dict[str, Remark]] = {}  # on its `answers`, by row and rule
        self.load(batch)

    def load(self, batch: Batch[Input], inherited: Inherited | None = None) -> None:
        """Start again with another batch. No table may have been changed yet."""
        self.before = self.states.look_up(batch.stations)
        self._tracks = list(map(attrgetter("tracks"), self.before))
        self._columns: dict[str, list[Any]] = {}
        self._tables: dict[str, tuple[bytearray, list[int], Table]] = {}
        alike = map(self._book.first_alike.get, batch.stations)
        self.kinds, self.kind_of = numbered(zip(alike, self.column("names"), strict=True))
        self._columns["names"] = self.by_station(lambda _, names: names)  # one copy for all
        self.slot_counts = np.array([len(names) for _, names in self.kinds], int)[self.kind_of]
        self._use(batch)
        self.slots = self.by_cell(lambda _, names, own: places(own, names))  # -1 if it has none
        self.late = np.zeros(len(batch.values), bool)  # older than its quantity's latest
        self.origins = np.arange(len(batch.rows))  # which of this batch's rows each row is
        self.inherited = inherited
        self.gaps_s = np.empty(0)  # how far apart each cell's quantity is usually measured
        self.leans = np.empty((0, 2), np.int64)  # for each row, a bit a slot: up, and down
        self.measured_before = np.empty(0)  # the time of each latest value, before the batch

    def _use(self, batch: Batch[Input]) -> None:
        self.batch, self.rows, self.starts = batch, batch.rows, batch.starts
        self.stations = np.ascontiguousarray(batch.rows["station"], np.int64)  # of each row
        self.times = np.minimum(batch.rows["time"], batch.rows["received"] + BELIEVED_AHEAD_S)
        self.widths = batch.starts[1:] - batch.starts[:-1]
        self.row_of = np.arange(len(batch.rows)).repeat(self.widths)  # each cell
        self.doubts = np.zeros(len(batch.values), np.uint8)
        self.rested_s = np.zeros(len(batch.values))  # how long its quantity has read the same
        count = len(batch.panels)
        keys = self.kind_of[self.stations] * count + batch.rows["panel"]
        pairs, self.pair_of = numbered(keys.tolist())
        # Each kind of station and panel that meet in a row.
        self.pairs = [(*self.kinds[n // count], batch.panels[n % count]) for n in pairs]

    def keep(self, cells: NDArray[np.bool_]) -> None:
        """Drop the other cells, and the rows that have none left."""
        batch, rows, panels = self.batch, self.rows.copy(), list(self.batch.panels)
        counts = np.bincount(self.row_of[cells], minlength=len(rows))
        for row in np.flatnonzero((counts > 0) & (counts < self.widths)):
            own = cells[self.starts[row] : self.starts[row + 1]]
            panels.append(tuple(compress(panels[rows["panel"][row]], own)))
            rows["panel"][row] = len(panels) - 1
        before = [0, *np.cumsum(counts > 0).tolist()]
        others = [(before[at], other) for at, other in batch.others]
        arrays = rows[counts > 0], batch.values[cells], batch.bounds[cells]
        self._use(Batch(batch.stations, panels, batch.extras, *arrays, None, others))
        self.slots, self.late = self.slots[cells], self.late[cells]
        self.origins = self.origins[counts > 0]
        self.inherited = self.inherited and self.inherited.of(cells)

    def marked(self, marks: int) -> NDArray[np.bool_]:
        return np.asarray(self.rows["marks"] & marks > 0)

    def by_station(self, of_kind: Callable[[str, Panel], Any]) -> list[Any]:
        found = [of_kind(*kind) for kind in self.kinds]
        return list(map(found.__getitem__, self.kind_of.tolist()))

    def by_row(self, of_pair: Callable[[str, Panel, Panel], int]) -> Ints:
        return np.array([of_pair(*pair) for pair in self.pairs], np.int64)[self.pair_of]

    def by_cell(self, of_pair: Callable[[str, Panel, Panel], Iterable[int]]) -> Ints:
        found = np.array([number for pair in self.pairs for number in of_pair(*pair)], np.int64)
        firsts = _edges(len(panel) for *_, panel in self.pairs)
        return runs(found, firsts[self.pair_of], self.widths)

    def plans(self, plan: Callable[[str, Panel], bytes], kind: np.dtype[Any]) -> Table:
        parts = [plan(*own) for own in self.kinds]
        firsts = _edges(map(len, parts)) // kind.itemsize
        return Table(np.frombuffer(bytearray().join(parts), kind), firsts[self.kind_of])

    def column(self, field: str) -> list[Any]:
        """A field of each station's tracks. Changes to the list are kept."""
        if field not in self._columns:
            self._columns[field] = list(map(attrgetter(field), self._tracks))
        return self._columns[field]

    def table(self, field: str, empty: Records, counts: Ints) -> Table:
        """One table of all the stations, each with at least so many records. Changes are kept."""
        if field not in self._tables:
            parts = self.column(field)
            size, blank = empty.itemsize, empty.tobytes()
            held = np.fromiter(map(len, parts), np.int64, len(parts)) // size
            for station in (held < counts).nonzero()[0].tolist():
                parts[station] = parts[station] + blank * int(counts[station] - held[station])
            firsts, packed = np.zeros(len(parts) + 1, np.int64), bytearray().join(parts)
            np.maximum(held, counts).cumsum(out=firsts[1:])
            table = Table(np.frombuffer(packed, empty.dtype), firsts)
            self._tables[field] = packed, (firsts * size).tolist(), table
        return self._tables[field][2]

    def live_tracks(self, station: int) -> Tracks:
        """One station's tracks, as windows on the tables."""
        own = {field: column[station] for field, column in self._columns.items()}
        for field, (packed, edges, _) in self._tables.items():
            own[field] = memoryview(packed)[edges[station] : edges[station + 1]]
        tracks: Tracks = self._tracks[station]
        return replace(tracks, **own)

    def put_back(self, wake_at: Floats) -> None:
        """Give each station its part of the tables."""
        for field, (packed, edges, _) in self._tables.items():
            self._columns[field] = list(map(packed.__getitem__, map(slice, edges, edges[1:])))
        tracks = map(Tracks, *map(self.column, Tracks.__struct_fields__))
        self.states.put_back(self.batch.stations, tracks, wake_at.tolist())


@njit(cache=True, nogil=True)
def runs(source: NDArray[Any], firsts: Ints, counts: Ints) -> NDArray[Any]:
    """So many items from each first, one run after another."""
    found, at = np.empty(counts.sum(), source.dtype), 0
    for run, first in enumerate(firsts):
        for place in range(first, first + counts[run]):
            found[at] = source[place]
            at += 1
    return found


def _edges(sizes: Iterable[int]) -> Ints:
    return np.array([*accumulate(sizes, initial=0)], np.int64)


@lru_cache(maxsize=MOST_PLANS)
def places(some: Panel, among: Panel) -> list[int]:
    """Where each name is, or -1."""
    place_of = {name: place for place, name in enumerate(among)}
    return [place_of.get(name, -1) for name in some]
