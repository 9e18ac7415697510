"""Reads the record's values, from Parquet and SQLite as one, beside a running daemon or not."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minewater.core.errors import Damaged
from minewater.daemon.store import amendments, parquet
from minewater.daemon.store.cells import Table, among, joined, microseconds, numbers, only
from minewater.daemon.store.parquet import EARLIER, VALUES, Span
from minewater.daemon.store.recent import COMPACTED, Rows, cursor, in_lots, uncompacted
from minewater.daemon.store.schema import opened, snapshot

log = logging.getLogger(__name__)

TABLE_CELLS = 400_000  # about the most that one table holds
SORTED_CELLS = 1_000_000  # of recent ones at a time. With more, they wait in temporary files
ALL_SEQS = 0, 2**63 - 1
ALL_TIMES = -(2**63), 2**63 - 1
MEASURED_OR_MODELLED = "reading", "signal"


class Source(NamedTuple):
    span: Span
    name: str
    folder: Path


class Survey(NamedTuple):
    """What a station has between two times, as far as can be told without reading it."""

    cells: float  # about so many
    version: Hashable  # it differs once any of them has changed


def read_history(
    folder: Path,
    stations: Collection[str] | None = None,
    series: Collection[str] | None = None,
    start: float | None = None,
    end: float | None = None,
    kinds: Collection[str] = MEASURED_OR_MODELLED,
    earlier: bool = False,
    on_damage: Callable[[str], object] = log.warning,
) -> Iterator[Table]:
    """Tables of `cells.SCHEMA`, each of one station, in order of station and time.

    No time is split between two. With `earlier`, the forms that were replaced come too, and the
    column `superseded` marks them. What a damaged file held is left out, and `on_damage` is told.
    """
    with opened(folder) as db, ExitStack() as stack:
        reader = Reader(folder, db, stack, on_damage, earlier)
        times = microseconds([-np.inf if start is None else start, np.inf if end is None else end])
        start_us, end_us = times.tolist()
        reader.take_recent(stations, start_us, end_us)
        yield from reader.values(stations, series, start_us, end_us, kinds)


def _has_series(table: Table) -> Table:
    return table["series"].is_valid().to_numpy()


@dataclass
class Reader:
    """It asks anew for each table which files there are, and so holds up no compaction."""

    folder: Path
    db: sqlite3.Connection
    stack: ExitStack = field(default_factory=ExitStack)
    on_damage: Callable[[str], object] = log.warning
    earlier: bool = False
    seqs: tuple[int, int] = ALL_SEQS  # of the files' cells: those after one, up to another
    damaged: set[str] = field(default_factory=set)  # the files that could not be read
    _rows: Rows | None = None
    _rows_of: dict[str, Table] = field(default_factory=dict)
    _spilled: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))

    def take_recent(self, stations: Collection[str] | None, start: int, end: int) -> None:
        """Take in what SQLite holds, sorted by station."""
        one = next(iter(stations)) if stations is not None and len(stations) == 1 else None
        with snapshot(self.db):
            for lot in in_lots(uncompacted(self.db, one), SORTED_CELLS):
                self._spill()
                rows = self._rows = Rows(lot)
                names, order = rows.batch.stations, rows.in_order()
                own = rows.batch.rows[order]
                asked = np.array([stations is None or name in stations for name in names], bool)
                times = microseconds(own["time"])
                wanted = asked[own["station"]] & (start <= times) & (times < end)
                edges = np.flatnonzero(np.diff(own["station"][wanted])) + 1
                runs = np.split(order[wanted], edges) if wanted.any() else []
                self._rows_of = {names[rows.batch.rows["station"][run[0]]]: run for run in runs}

    def _spill(self) -> None:
        if self._rows and self._rows_of:
            scratch = Path(self.stack.enter_context(TemporaryDirectory(prefix="minewater-")))
            table = self._rows.cells(np.concatenate(list(self._rows_of.values())))
            file, spans = parquet.write_draft(scratch, VALUES, 0, table)
            for span in spans:
                self._spilled[span.station].append(Source(span, file.name, scratch))

    def values(
        self,
        stations: Collection[str] | None,
        series: Collection[str] | None,
        start: int,
        end: int,
        kinds: Collection[str] = MEASURED_OR_MODELLED,
    ) -> Iterator[Table]:
        """As `read_history` gives them. Times are in µs."""
        for table in self.tables(stations, start, end):
            form = amendments.forms(table)
            wanted = form != amendments.REPEAT if self.earlier else form == amendments.NEWEST
            wanted &= among(table, "kind", kinds)
            wanted &= _has_series(table) if series is None else among(table, "series", series)
            if self.earlier:
                table = table.append_column("superseded", pa.array(form == amendments.EARLIER))
            if wanted.any():
                yield only(table, wanted)

    def survey(self, station: str, start: int, end: int) -> Survey:
        sources, cells, seqs = self._sources(station, start, end), 0.0, None
        for span, *_ in sources:
            inside = max(min(span.last + 1, end) - max(span.first, start), 0)
            cells += span.cells * inside / (span.last + 1 - span.first)
        if self._rows and len(rows := self._recent_rows(station, start, end)):
            starts = self._rows.batch.starts
            cells += (starts[rows + 1] - starts[rows]).sum()
            seqs = len(rows), int(self._rows.seqs[rows].max())
        return Survey(cells, (hash(frozenset(sources)), seqs))

    def extent(self, station: str) -> tuple[float, float] | None:
        """The times of a station's first and last cells, in seconds."""
        spans = [source.span for source in self._sources(station, *ALL_TIMES)]
        times = [time / 1e6 for span in spans for time in (span.first, span.last)]
        if self._rows and station in self._rows_of:
            times += self._rows.batch.rows["time"][self._rows_of[station][[0, -1]]].tolist()
        return (min(times), max(times)) if times else None

    def _recent_rows(self, station: str, start: int, end: int) -> NDArray[np.int64]:
        if not self._rows or station not in self._rows_of:
            return np.empty(0, np.int64)
        rows: NDArray[np.int64] = self._rows_of[station]
        times = microseconds(self._rows.batch.rows["time"][rows])
        return rows[slice(*times.searchsorted([start, end]))]

    def tables(self, stations: Collection[str] | None, start: int, end: int) -> Iterator[Table]:
        """With repeats and earlier forms, if those have not been compacted. Times are in µs."""
        if stations is None:
            known = [name for (name,) in self.db.execute("SELECT station FROM shards")]
            stations = [*known, *self._rows_of, *self._spilled]
        for station in sorted(set(stations)):
            since = start
            while since < end:
                table, since = self._next_table(station, since, end)
                if len(table):
                    yield table

    def _next_table(self, station: str, start: int, end: int) -> tuple[Table, int]:
        """A station's cells from `start` on, and the time that they stop before."""
        while True:
            with snapshot(self.db):
                compacted = cursor(self.db, COMPACTED)
                sources = self._sources(station, start, end)
            sources, stop = _first_few(sources, start, end)
            groups = defaultdict(list)
            for span, name, folder in sources:
                groups[folder, name].append(span.row_group)
            parts = []
            if self._rows and len(rows := self._recent_rows(station, start, stop)):
                parts.append(self._rows.cells(rows[self._rows.seqs[rows] > compacted]))
            for (folder, name), row_groups in groups.items():
                if (table := self._read(folder, name, row_groups)) is None:
                    break
                after, last = self.seqs if folder == self.folder else (compacted, ALL_SEQS[1])
                times, seq = numbers(table, "time"), numbers(table, "seq")
                wanted = (start <= times) & (times < stop) & (after < seq) & (seq <= last)
                parts.append(only(table, wanted & among(table, "station", [station])))
            else:
                return joined(parts), stop

    def _sources(self, station: str, start: int, end: int) -> list[Source]:
        query = """SELECT spans.* FROM spans CROSS JOIN parts USING (name)
            WHERE station = ? AND last >= ? AND first < ? AND last_seq > ? AND first_seq <= ?"""
        return [
            Source(Span(*span), name, self.folder)
            for name, *span in self.db.execute(query, (station, start, end, *self.seqs))
            if self.earlier or not name.startswith(EARLIER)
        ] + [source for source in self._spilled.get(station, ()) if source.span.last >= start]

    def _read(self, folder: Path, name: str, row_groups: list[int]) -> Table | None:
        """None if the file has just been replaced."""
        try:
            return parquet.read(folder, name, sorted(set(row_groups)))
        except (Damaged, FileNotFoundError) as error:
            if folder == self.folder and not parquet.is_listed(self.db, name):
                return None
            if name not in self.damaged:
                self.damaged.add(name)
                self.on_damage(f"some values are left out, because {error}")
        return joined([])


def _first_few(sources: list[Source], start: int, end: int) -> tuple[list[Source], int]:
    """As many as make one table, and the time at which the rest begin."""
    sources, cells = sorted(sources, key=lambda source: source.span.first), 0
    for number, (span, *_) in enumerate(sources):
        if cells >= TABLE_CELLS and span.first > start:
            return sources[:number], min(span.first, end)
        cells += span.cells * (span.first >= start)
    return sources, end
