"""Feeds InfluxDB from two cursors on the record: one on alarm steps, and one on values.

A point that is written twice is the same point, so a cursor moves only after the write.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from minewater.core.errors import Damaged, UserError
from minewater.core.events import decode_alarm
from minewater.core.times import NEVER
from minewater.daemon.migrations.database import first_unsent, has_old_journal
from minewater.daemon.sinks.courier import DISK_RETRY_S, Courier
from minewater.daemon.sinks.influx_lines import Lines, alarm_lines, value_lines
from minewater.daemon.sinks.influxdb import InfluxSink
from minewater.daemon.sinks.sink import Unreachable
from minewater.daemon.store import parquet
from minewater.daemon.store.cells import Table, numbers, only, seconds
from minewater.daemon.store.outbox import INFLUXDB
from minewater.daemon.store.parquet import VALUES
from minewater.daemon.store.recent import COMPACTED, Rows, commits, cursor, in_lots
from minewater.daemon.store.record import INFLUXDB_ALARMS
from minewater.daemon.store.schema import opened, snapshot

log = logging.getLogger(__name__)

WRITE_CELLS, WRITE_STEPS = 100_000, 2000
CATCH_UP_ROWS = 2_000_000  # of the files, between one move of the cursor and the next
GATHER_S = 0.25  # a write costs some milliseconds, however small

Write = tuple[Lines | None, dict[str, int]]  # with where the cursors stand once it is made


class InfluxCourier(Courier):
    sink: InfluxSink

    def __init__(self, folder: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._folder = folder
        self._sent: dict[str, int] = {}  # ahead of the disk's cursors, if it cannot be written
        self._saved: dict[str, int] = {}
        self._writes: Iterator[Write] = iter(())
        self._write: Write | None = None

    async def turn(self) -> float:
        if self._clock() >= max(self._work_at(), self._send_at):
            try:
                await self._write_next()
            except Unreachable as error:
                self._back_off(error)
            except UserError as error:
                if not isinstance(error.__context__, sqlite3.OperationalError):
                    raise
                self._read_at = 0.0
                self._back_off(error)
        await self._record()
        due = max(self._work_at(), self._send_at)
        return due if self._sent == self._saved else min(due, self._clock() + DISK_RETRY_S)

    def _work_at(self) -> float:
        return 0.0 if self._write else self._read_at

    async def _write_next(self) -> None:
        if not self._write:
            self._read_at, self._writes = NEVER, self._unsent()
            self._write = await asyncio.to_thread(next, self._writes, None)
        while self._write:
            lines, places = self._write
            if lines and lines.text:
                self.set_aside += await self.sink.write(lines)
                self._got_through(set())
            self._sent |= places
            await self._record()
            self._write = None
            self._write = await asyncio.to_thread(next, self._writes, None)
        self._send_at = self._clock() + GATHER_S

    async def _record(self) -> None:
        if (sent := self._sent.copy()) != self._saved:
            with suppress(sqlite3.OperationalError):  # the runtime reports a full disk
                await self._disk.run(lambda store: store.record.sent(sent))
                self._saved = sent

    def _unsent(self) -> Iterator[Write]:
        """Until it has caught up. It holds no snapshot while a write is being made."""
        site = self.sink.site_name
        with opened(self._folder) as db:
            sent = {name: cursor(db, name) for name in (INFLUXDB, INFLUXDB_ALARMS)} | self._sent
            while True:
                query = "SELECT seq, alarm FROM steps WHERE seq > ? ORDER BY seq LIMIT ?"
                if steps := db.execute(query, (sent[INFLUXDB_ALARMS], WRITE_STEPS)).fetchall():
                    sent[INFLUXDB_ALARMS] = steps[-1][0]
                    yield alarm_lines(site, [decode_alarm(alarm) for _, alarm in steps]), sent
                with snapshot(db):
                    after, old_seq = sent[INFLUXDB], first_unsent(db)[0]
                    compacted = max(cursor(db, COMPACTED), old_seq)
                    if after < old_seq and has_old_journal(db):
                        self._read_at = self._clock() + DISK_RETRY_S
                        return
                    lot = next(in_lots(commits(db, after), WRITE_CELLS), [])
                    (newest,) = db.execute("SELECT max(seq) FROM recent").fetchone()
                if after < compacted:
                    last = min(after + CATCH_UP_ROWS, compacted)
                    yield from (
                        (value_lines(site, own), {}) for own in self._filed(db, after, last)
                    )
                    sent[INFLUXDB] = last
                    yield None, sent
                elif lot:
                    sent[INFLUXDB] = lot[-1].seq
                    yield value_lines(site, Rows(lot).cells()), sent
                    if lot[-1].seq == newest:
                        break
                else:
                    break
            if len(steps) == WRITE_STEPS:
                self._read_at = 0.0

    def _filed(self, db: sqlite3.Connection, after: int, last: int) -> Iterator[Table]:
        """What was compacted before it could be sent. A file's replacement is read in its turn."""
        (old_seq, since), done = first_unsent(db), set[str]()
        query = "SELECT name FROM parts WHERE last_seq > ? AND first_seq <= ? AND name LIKE ?"
        while names := {n for (n,) in db.execute(query, (after, last, f"{VALUES}/%"))} - done:
            done |= names
            for name in sorted(names):
                try:
                    table = parquet.read(self._folder, name).combine_chunks()
                except (FileNotFoundError, Damaged):  # the keeper reports it, if it is a loss
                    continue
                seq = numbers(table, "seq")
                unsent = (seq > old_seq) | (seconds(table, "stored") >= since - 1e-3)
                table = only(table, (after < seq) & (seq <= last) & unsent)
                yield from (
                    table[at : at + WRITE_CELLS] for at in range(0, len(table), WRITE_CELLS)
                )
