"""Moves the record from SQLite to Parquet, merges small files, and cuts out what has expired.

A turn has three steps, and may be killed in any:
1. `Compactor` writes drafts, which nobody reads.
2. `Record.apply` lists them in the place of what they hold, in one transaction.
3. `settle` deletes the files that were replaced, and only then moves the drafts beside the others.
"""

import math
import os
import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from minewater.core.errors import Damaged
from minewater.core.readings import Rejected
from minewater.core.times import HOUR_S
from minewater.daemon.migrations.database import has_old_journal
from minewater.daemon.store import parquet
from minewater.daemon.store.amendments import EARLIER as REPLACED
from minewater.daemon.store.amendments import NEWEST, forms
from minewater.daemon.store.cells import Table, codes, joined, numbers, only, seconds
from minewater.daemon.store.parquet import DRAFTS, EARLIER, RECORD, VALUES, Described, File
from minewater.daemon.store.recent import Rows, in_lots, uncompacted
from minewater.daemon.store.record import Change
from minewater.daemon.store.schema import opened, snapshot

# SQLite's part is compacted at any of these. Every read of the record goes through all of it.
RECENT_BYTES, RECENT_COMMITS, RECENT_S = 2**21, 1000, HOUR_S
# While this much comes in a second, compaction leaves the cores to the engine, up to a limit.
FLOOD_BYTES, MOST_WAITING_BYTES = 2**22, 2**28
LOT_CELLS = 2_000_000
# So many stations share files: a small site has few files, and a large one reads few for a station.
SHARD_STATIONS = 16
FULL_CELLS = 400_000  # what a merge aims at. A file of half that is merged no more
MERGED_FILES = 16  # of about one size


class Unreadable(Exception):
    """A file of the record is damaged, or has gone."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(why)
        self.name = name


class Compactor:
    """One turn's first step. It only reads the database, so it needs no lock."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self._folder, self._db = folder, db
        self._added: list[Described] = []
        self._replaced: list[str] = []

    def turn(self, now: float, expired: float = -math.inf, slack_s: float = 0) -> Change | None:
        """Do what is most needed. A file may be `slack_s` past `expired` before it is rewritten."""
        query = "SELECT total(size), total(size * (stored BETWEEN ?1 - 1 AND ?1)) FROM recent"
        ((waiting, just_come),) = self._db.execute(query, (now,))
        if just_come >= FLOOD_BYTES and waiting < MOST_WAITING_BYTES:
            return None
        files = [File(*row) for row in self._db.execute("SELECT * FROM parts ORDER BY first_seq")]
        self._replaced = [file.name for file in files if file.last_stored < expired]
        for file in (f for f in files if f.first_stored + slack_s < expired <= f.last_stored):
            table = self._read(file.name)
            self._rewrite([file], only(table, seconds(table, "stored") >= expired))
            break
        if not self._replaced and (small := _to_merge(files)):
            self._rewrite(small, joined([self._read(file.name) for file in small]))
        if self._replaced:
            return Change(self._added, self._replaced)
        return self.compact() if self._is_due(now) else None

    def _is_due(self, now: float) -> bool:
        query = "SELECT total(size), count(*), coalesce(min(stored), ?) FROM recent"
        ((size, count, oldest),) = self._db.execute(query, (now,))
        due = size >= RECENT_BYTES or count >= RECENT_COMMITS or abs(now - oldest) >= RECENT_S
        return due or has_old_journal(self._db)

    def compact(self) -> Change | None:
        """The oldest of what SQLite holds."""
        with snapshot(self._db):
            if not (lot := next(in_lots(uncompacted(self._db), LOT_CELLS), [])):
                return None
        rejections = [(one.stored, r) for one in lot for r in one.events.each(Rejected)]
        rows, last_seq, count = Rows(lot), lot[-1].seq, len(lot)
        del lot
        order = rows.in_order()
        shards = self._shards(rows.batch.stations)[rows.batch.rows["station"][order]]
        for shard in np.unique(shards).tolist():
            self._take_in(shard, rows.cells(order[shards == shard]))
        return Change(self._added, self._replaced, last_seq, count, rejections)

    def repair(self, name: str) -> Change:
        """Keep a file's readable row groups, and a copy of it as it was found."""
        (file,) = map(File._make, self._db.execute("SELECT * FROM parts WHERE name = ?", (name,)))
        query, tables = "SELECT DISTINCT row_group FROM spans WHERE name = ?", []
        for (group,) in self._db.execute(query, (name,)).fetchall():
            with suppress(Damaged, FileNotFoundError):
                tables.append(parquet.read(self._folder, name, [group]))
        if (path := self._folder / RECORD / name).exists():
            aside = self._folder / time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
            aside.mkdir(exist_ok=True)
            try:
                os.link(path, aside / path.name)  # a failing disk may not let it be copied
            except OSError:
                shutil.copyfile(path, aside / path.name)
        self._rewrite([file], joined(tables))
        return Change(self._added, self._replaced)

    def _shards(self, stations: list[str]) -> Table:
        known = dict(self._db.execute("SELECT station, shard FROM shards"))
        for name in stations:
            known.setdefault(name, len(known) // SHARD_STATIONS)
        return np.array([known[name] for name in stations], np.int64)

    def _take_in(self, shard: int, new: Table) -> None:
        """An older file is rewritten only if one of its own values is replaced."""
        earlier, first_seq = [], numbers(new, "seq").min()
        for name in self._overlapping(new):
            both = joined([self._read(name), new])
            form, is_new = forms(both), numbers(both, "seq") >= first_seq
            new = only(both, is_new & (form <= REPLACED))
            if (beaten := ~is_new & (form == REPLACED)).any():
                earlier.append(only(both, beaten))
                self._replaced.append(name)
                self._write(VALUES, shard, only(both, ~is_new & ~beaten))
        form = forms(new)
        self._write(VALUES, shard, only(new, form == NEWEST))
        if earlier or (form == REPLACED).any():
            self._write(EARLIER, shard, joined([*earlier, only(new, form == REPLACED)]))

    def _overlapping(self, new: Table) -> list[str]:
        """The files whose times at a station take in one of the new times there."""
        (names, stations), times = codes(new, "station"), numbers(new, "time")
        query = "SELECT name, first, last FROM spans WHERE station = ? AND last >= ?"
        edges, found = np.flatnonzero(np.diff(stations)) + 1, set()
        for station, own in zip(stations[[0, *edges]], np.split(times, edges), strict=True):
            for name, first, last in self._db.execute(query, (names[station], int(own[0]))):
                if name.startswith(VALUES) and own.searchsorted(first) < own.searchsorted(last + 1):
                    found.add(name)
        return sorted(found)

    def _read(self, name: str) -> Table:
        try:
            return parquet.read(self._folder, name)
        except (Damaged, FileNotFoundError) as error:
            raise Unreadable(name, str(error)) from None

    def _rewrite(self, files: list[File], table: Table) -> None:
        self._replaced += [file.name for file in files]
        self._write(files[0].name.partition("/")[0], files[0].shard, table)

    def _write(self, place: str, shard: int, table: Table) -> None:
        if len(table):
            self._added.append(parquet.write_draft(self._folder, place, shard, table))


def _to_merge(files: list[File]) -> list[File]:
    """Files of about one size, so that a value is written only a few times."""
    tiers: dict[tuple[bool, int, int], list[File]] = defaultdict(list)
    for file in (file for file in files if file.cells < FULL_CELLS / 2):
        size = int(math.log(FULL_CELLS / file.cells, MERGED_FILES))
        (tier := tiers[file.name.startswith(VALUES), file.shard, size]).append(file)
        if len(tier) >= MERGED_FILES or sum(one.cells for one in tier) >= FULL_CELLS:
            return tier
    return []


def settle(folder: Path) -> list[str]:
    """Make the folders agree with the database. Return the replaced files, which have now gone.

    Windows refuses while a file is being read, and then this is tried again.
    """
    with opened(folder) as db:
        replaced = [name for (name,) in db.execute("SELECT name FROM replaced")]
        for name in replaced:
            (folder / RECORD / name).unlink(missing_ok=True)
        drafts = list((folder / RECORD / DRAFTS).glob("*"))
        for draft in drafts:
            name = draft.name.replace("-", "/", 1)
            if parquet.is_listed(db, name):
                (folder / RECORD / name).parent.mkdir(exist_ok=True)
                draft.replace(folder / RECORD / name)
            else:
                draft.unlink()
    for place in (VALUES, EARLIER) if replaced or drafts else ():
        parquet.sync_folder(folder / RECORD / place)
    return replaced


def unreadable(folder: Path, day: int, stopped: Callable[[], bool]) -> Iterator[Unreadable]:
    """Look for every file, and read the newest and the day's thirtieth of the rest."""
    with opened(folder) as db:
        rows = db.execute("SELECT name, rowid FROM parts ORDER BY last_seq DESC").fetchall()
        for place, (name, number) in enumerate(rows):
            if stopped():
                return
            try:
                if place < 50 or number % 30 == day % 30:
                    parquet.read(folder, name)
                else:
                    parquet.opened(folder, name).close()
            except (Damaged, FileNotFoundError) as error:
                if parquet.is_listed(db, name):
                    yield Unreadable(name, str(error))
