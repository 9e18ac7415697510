"""The newest part of the record, which SQLite holds as the batches that were committed."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from minewater.core import packing
from minewater.core.batch import Batch, join, ranges
from minewater.daemon.migrations.database import old_commits
from minewater.daemon.store.cells import Table, cells_of, microseconds, ranks

COMPACTED = "compacted"  # the cursor of what is in Parquet


class Commit(NamedTuple):
    seq: int  # of its last row
    stored: float
    events: Batch[Any]


class Rows:
    """The readings and signals of some commits."""

    def __init__(self, commits: list[Commit]) -> None:
        counts = np.array([len(commit.events.rows) for commit in commits], np.int64)
        self.batch = join(commit.events for commit in commits)
        self.seqs = ranges(np.array([c.seq + 1 for c in commits], np.int64) - counts, counts)
        self.stored = np.repeat([commit.stored for commit in commits], counts)

    def in_order(self) -> NDArray[np.int64]:
        """Their numbers, in order of station, time and arrival."""
        rows = self.batch.rows
        return np.lexsort((microseconds(rows["time"]), ranks(self.batch.stations)[rows["station"]]))

    def cells(self, rows: NDArray[Any] | None = None) -> Table:
        if rows is None:
            return cells_of(self.batch, self.seqs, self.stored)
        return cells_of(self.batch.take(rows), self.seqs[rows], self.stored[rows])


def cursor(db: sqlite3.Connection, name: str) -> int:
    row = db.execute("SELECT seq FROM cursors WHERE name = ?", (name,)).fetchone()
    return int(row[0]) if row else 0


def commits(db: sqlite3.Connection, after: int, station: str | None = None) -> Iterator[Commit]:
    """With a station, batches that cannot hold it are passed over unread."""
    query = "SELECT seq, stored, events FROM recent WHERE seq > ?"
    keys: tuple[Any, ...] = (after,)
    if station is not None:
        query, keys = f"{query} AND instr(events, ?)", (after, msgspec.msgpack.encode(station))
    for seq, stored, packed in db.execute(f"{query} ORDER BY seq", keys):
        yield Commit(seq, stored, packing.decode(packed))


def uncompacted(db: sqlite3.Connection, station: str | None = None) -> Iterator[Commit]:
    after = cursor(db, COMPACTED)
    yield from map(Commit._make, old_commits(db, after))
    yield from commits(db, after, station)


def in_lots(each: Iterable[Commit], most_cells: int) -> Iterator[list[Commit]]:
    """A commit, and each rejection in it, takes as long as many cells."""
    lot, cells = [], 0
    for commit in each:
        lot.append(commit)
        cells += len(commit.events.values) + 200 * (len(commit.events.others) + 1)
        if cells >= most_cells:
            yield lot
            lot, cells = [], 0
    if lot:
        yield lot
