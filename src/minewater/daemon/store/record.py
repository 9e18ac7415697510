"""Writes to the record's tables, on the store's thread. Compaction does the slow work elsewhere."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from minewater.core import packing
from minewater.core.batch import Batch
from minewater.core.errors import Damaged
from minewater.core.events import Alarm, decode_alarm
from minewater.core.readings import Rejected
from minewater.daemon.migrations.database import drop_old_commits
from minewater.daemon.store import growth, parquet
from minewater.daemon.store.outbox import INFLUXDB, Backlog
from minewater.daemon.store.parquet import EARLIER, RECORD, VALUES, Described
from minewater.daemon.store.recent import COMPACTED, cursor
from minewater.daemon.store.steps import add_steps

log = logging.getLogger(__name__)

INFLUXDB_ALARMS = "influxdb-alarms"
MOST_REJECTIONS = 100_000  # or a flood of bad input would fill the disk for good
PRUNE_STEPS = 500  # looked at in one call
# Free room that the file keeps; then what may be moved at a time, since an alarm may be waiting.
SPARE_BYTES, SHRINK_BYTES, REBUILT_BYTES = 2**21, 2**24, 2**27


class Change(NamedTuple):
    """What one turn of compaction has made ready."""

    added: Sequence[Described] = ()
    replaced: Sequence[str] = ()
    last_seq: int = 0  # of the commits that the new files hold
    commits: int = 0
    rejections: Sequence[tuple[float, Rejected]] = ()


class Record:
    """`add` joins the caller's transaction. Each other method is one of its own."""

    def __init__(self, db: sqlite3.Connection, folder: Path, to_influxdb: bool) -> None:
        self._db, self._to_influxdb = db, to_influxdb
        self._pruned_to = (-float("inf"), 0)
        with db:
            self._adopt(folder)
            if to_influxdb:  # it is given what comes from now on
                ends = (INFLUXDB, self._last("recent")), (INFLUXDB_ALARMS, self._last("steps"))
                db.executemany("INSERT OR IGNORE INTO cursors VALUES (?, ?, 0)", ends)

    def add(self, events: Batch[Any], now: float) -> None:
        if alarms := events.each(Alarm):
            if self._to_influxdb:  # note when the first to wait came
                query = "UPDATE cursors SET stored = ? WHERE name = ? AND seq >= ?"
                self._db.execute(query, (now, INFLUXDB_ALARMS, self._last("steps")))
            add_steps(self._db, ((None, alarm) for alarm in alarms))
            rest = [(at, one) for at, one in events.others if not isinstance(one, Alarm)]
            events = events.having(others=rest)
        if events:
            seq, packed = self._last("recent") + max(len(events.rows), 1), packing.encode(events)
            row = seq, now, len(packed), packed
            self._db.execute("INSERT INTO recent VALUES (?, ?, ?, ?)", row)

    def apply(self, change: Change) -> None:
        """The moment at which new files take the place of commits, and of older files."""
        names = [(name,) for name in change.replaced]
        with self._db as db:
            db.executemany("DELETE FROM parts WHERE name = ?", names)
            db.executemany("DELETE FROM spans WHERE name = ?", names)
            db.executemany("INSERT OR IGNORE INTO replaced VALUES (?)", names)
            self._list(change.added)
            if change.commits:
                query = "UPDATE cursors SET stored = ? WHERE name = ?"
                if waiting := self._unsent_since():
                    db.execute(query, (waiting, INFLUXDB))
                db.execute("REPLACE INTO cursors VALUES (?, ?, 0)", (COMPACTED, change.last_seq))
                db.execute("DELETE FROM recent WHERE seq <= ?", (change.last_seq,))
                drop_old_commits(db, change.commits)
            rows = ((stored, msgspec.msgpack.encode(one)) for stored, one in change.rejections)
            db.executemany("INSERT INTO rejections VALUES (NULL, ?, ?)", rows)
            query = "DELETE FROM rejections WHERE seq <= (SELECT max(seq) FROM rejections) - ?"
            db.execute(query, (MOST_REJECTIONS,))

    def forget(self, deleted: Iterable[str]) -> None:
        with self._db as db:
            db.executemany("DELETE FROM replaced WHERE name = ?", ((name,) for name in deleted))

    def sent(self, places: dict[str, int]) -> None:
        """Move InfluxDB's cursors."""
        with self._db as db:
            db.executemany("UPDATE cursors SET seq = ?2 WHERE name = ?1", places.items())

    def backlogs(self) -> dict[str, Backlog]:
        """What InfluxDB has yet to get."""
        steps = self._last("steps") - cursor(self._db, INFLUXDB_ALARMS)
        rows = self._last("recent") - cursor(self._db, INFLUXDB)
        times = [self._unsent_since(), self._stored(INFLUXDB_ALARMS) if steps > 0 else None]
        waiting = [time for time in times if time is not None]
        behind = self._to_influxdb and waiting
        return {INFLUXDB: Backlog(rows + steps, min(waiting))} if behind else {}

    def days_left(self, now: float, free_bytes: int, warned: bool) -> float | None:
        return growth.days_left(self._db, now, free_bytes, warned)

    def shrink(self) -> None:
        """Give some of the file's free pages back to the disk."""
        pragmas = "page_size", "page_count", "freelist_count", "auto_vacuum"
        size, pages, free, can = (self._db.execute(f"PRAGMA {p}").fetchone()[0] for p in pragmas)
        if free * size > SPARE_BYTES and can:
            self._db.executescript(f"PRAGMA incremental_vacuum({SHRINK_BYTES // size})")
        elif free * size > SPARE_BYTES and (pages - free) * size < REBUILT_BYTES:
            self._db.execute("VACUUM")  # an older release made it so that it cannot shrink

    def prune_values(self, before: float, unsent_before: float) -> tuple[float, bool]:
        """Drop what was stored before a time, but what InfluxDB lacks only before another.

        Return the time that the files should be cut to, and whether InfluxDB loses anything.
        """
        unsent = self._unsent_since() if self._to_influxdb else None
        cut = before if unsent is None else min(before, max(unsent, unsent_before))
        with self._db as db:
            db.execute("DELETE FROM recent WHERE stored < ?", (cut,))
            db.execute("DELETE FROM rejections WHERE stored < ?", (before,))
        return cut, unsent is not None and unsent < cut

    def prune_steps(self, before: float, spent: Callable[[list[Alarm]], list[bool]]) -> None:
        """Many may have to stay, so each call looks at the next few, round and round."""
        query = """SELECT time, seq, alarm FROM steps WHERE (time, seq) > (?, ?) AND time < ?
            AND +seq <= ? ORDER BY time, seq LIMIT ?"""
        sent = cursor(self._db, INFLUXDB_ALARMS) if self._to_influxdb else self._last("steps")
        rows = self._db.execute(query, (*self._pruned_to, before, sent, PRUNE_STEPS)).fetchall()
        self._pruned_to = rows[-1][:2] if len(rows) == PRUNE_STEPS else (-float("inf"), 0)
        verdicts = spent([decode_alarm(alarm) for *_, alarm in rows]) if rows else []
        with self._db as db:
            seqs = [(row[1],) for row, verdict in zip(rows, verdicts, strict=True) if verdict]
            db.executemany("DELETE FROM steps WHERE seq = ?", seqs)

    def _unsent_since(self) -> float | None:
        """When the oldest value that InfluxDB lacks was stored, or at least not before when."""
        sent, db = cursor(self._db, INFLUXDB), self._db
        if sent < max(cursor(db, COMPACTED), cursor(db, "upgrade")):
            return self._stored(INFLUXDB)
        query = "SELECT stored FROM recent WHERE seq > ? ORDER BY seq LIMIT 1"
        return next((stored for (stored,) in db.execute(query, (sent,))), None)

    def _stored(self, name: str) -> float | None:
        query = "SELECT stored FROM cursors WHERE name = ?"
        return next((stored for (stored,) in self._db.execute(query, (name,))), None)

    def _last(self, table: str) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?"
        return int(self._db.execute(query, (table,)).fetchone()[0])

    def _list(self, files: Sequence[Described]) -> None:
        for file, spans in files:
            self._db.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", file)
            rows = ((file.name, *span) for span in spans)
            self._db.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)", rows)
            shards = ((span.station, file.shard) for span in spans)
            self._db.executemany("INSERT OR IGNORE INTO shards VALUES (?, ?)", shards)

    def _adopt(self, folder: Path) -> None:
        """List the files that a damaged database has forgotten, and number on from them."""
        db = self._db
        known = {n for (n,) in db.execute("SELECT name FROM parts UNION SELECT name FROM replaced")}
        for place in (VALUES, EARLIER):
            for path in (folder / RECORD / place).glob("*.parquet"):
                if (name := f"{place}/{path.name}") not in known:
                    try:
                        self._list([parquet.describe(folder, name)])
                    except (Damaged, OSError) as error:
                        log.warning("%s is left out of the record: %s", path, error)
        (last,) = db.execute("SELECT coalesce(max(last_seq), 0) FROM parts").fetchone()
        if last > cursor(db, COMPACTED):
            db.execute("REPLACE INTO cursors VALUES (?, ?, 0)", (COMPACTED, last))
        for table, names in (
            ("recent", (COMPACTED, "upgrade", INFLUXDB)),
            ("steps", (INFLUXDB_ALARMS,)),
        ):
            if (seq := max(cursor(db, name) for name in names)) > self._last(table):
                db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
                db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, seq))
