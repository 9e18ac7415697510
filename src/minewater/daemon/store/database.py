"""The state folder: one SQLite file with inbox, station states, recent record and outbox."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from minewater.core import packing
from minewater.core.batch import Batch, batch_of
from minewater.core.errors import Damaged
from minewater.core.events import Alarm, episode
from minewater.core.inputs import Input
from minewater.daemon.migrations.database import migrate
from minewater.daemon.migrations.inputs import decode_inputs
from minewater.daemon.migrations.states import decode_state, decode_states
from minewater.daemon.store.outbox import INFLUXDB, Addressee, Backlog, Outbox, episodes
from minewater.daemon.store.record import Record
from minewater.daemon.store.schema import DATABASE, connect, damage_reported, locked
from minewater.daemon.store.seen import Seen
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState, encode_state
from minewater.site.last_good import LAST_GOOD

SMALLEST_PAGE_BYTES = 512

_encode = packing.encode


# A feed's record of what it has passed on, written in the same transaction as those inputs.
Receipt = Callable[["Store"], None]


class Entry(NamedTuple):
    """A row of the inbox."""

    seq: int
    inputs: Batch[Input]


class Bookmark(NamedTuple):
    """How far the console has read a partition of Kafka's events, and which input they reach."""

    next_offset: int
    input_offset: int
    input_appended_ms: int
    input_part: int


class Store:
    """Each method is one transaction, on disk when it returns. Use from one thread at a time."""

    def __init__(self, folder: Path, sinks: Mapping[str, Addressee]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as held, damage_reported(folder):
            held.enter_context(locked(folder))
            check_present(folder)
            self._db = held.enter_context(closing(connect(folder, "rwc")))
            self._db.execute("PRAGMA page_size = 16384")  # of a new file: most rows are large
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA journal_size_limit = 67108864")
            self._db.execute("PRAGMA wal_autocheckpoint = 250")  # an alarm may be waiting on it
            self._db.execute("PRAGMA secure_delete = FAST")  # or it writes zeros over the inbox
            migrate(self._db)
            self.seen = Seen(self._db)
            self.record = Record(self._db, folder, INFLUXDB in sinks)
            self.outbox = Outbox(self._db, sinks)
            self.outbox.hand_over(self._alarmed, time.time())
            self.close = held.pop_all().close

    def states(self) -> dict[str, StationState]:
        """As of the last checkpoint."""
        rows = self._db.execute("SELECT name, state FROM stations")
        return {name: decode_state(state) for name, state in rows}

    def receive(
        self, inputs: Sequence[Input], chunk: int, receipts: Iterable[Receipt] = ()
    ) -> list[Entry]:
        inputs = batch_of(inputs)
        parts = [inputs[at : at + chunk] for at in range(0, len(inputs), chunk)]
        insert = "INSERT INTO inbox (inputs) VALUES (?)"
        with self._transaction() as db:
            for receipt in receipts:
                receipt(self)
            return [Entry(db.execute(insert, (_encode(p),)).lastrowid or 0, p) for p in parts]

    def unapplied(self) -> list[Entry]:
        query = "SELECT * FROM inbox WHERE seq > (SELECT coalesce(max(seq), 0) FROM applied)"
        rows = self._db.execute(f"{query} ORDER BY seq")
        return [Entry(seq, decode_inputs(inputs)) for seq, inputs in rows]

    def commit(self, last_seq: int, outcome: Outcome, now: float) -> None:
        """Store all that follows from the inbox up to there, or nothing.

        Of states, it stores only those that alarmed. With no alarm it need not wait for the disk:
        if it is lost, the inbox gives it again.
        """
        told = outcome.events.each(Alarm) + outcome.notices
        alarmed = {alarm.station: outcome.states[alarm.station] for alarm in told}
        with self._transaction(durable=bool(told)) as db:
            db.execute("INSERT INTO applied VALUES (?, ?)", (last_seq, _encode(alarmed)))
            self._record(outcome, now)

    def since_checkpoint(self) -> Iterator[tuple[Batch[Input], dict[str, StationState]]]:
        """Each batch that was committed since, with the states that it stored."""
        query = "SELECT inputs, alarmed_states FROM inbox LEFT JOIN applied USING (seq)"
        rows = self._db.execute(f"{query} WHERE seq <= (SELECT max(seq) FROM applied) ORDER BY seq")
        for inputs, alarmed in rows:
            yield decode_inputs(inputs), decode_states(alarmed) if alarmed else {}

    def checkpoint(self, outcome: Outcome, now: float) -> None:
        """Swap the committed batches for the states that they led to."""
        with self._transaction() as db:
            db.execute("DELETE FROM inbox WHERE seq <= (SELECT max(seq) FROM applied)")
            db.execute("DELETE FROM applied")
            self._save(outcome.states)
            self._record(outcome, now)

    def commit_read(
        self, topic: str, marks: dict[int, Bookmark], outcome: Outcome, now: float
    ) -> None:
        """Store what Kafka's workers have reported, and how far that reaches."""
        rows = [(topic, number, *mark) for number, mark in marks.items()]
        with self._db:
            self._db.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._save(outcome.states)
            self._record(outcome, now)

    def add_seep(self, seep: dict[str, object]) -> int:
        """Return its number."""
        with self._transaction() as db:
            text = msgspec.json.encode(seep).decode()
            return db.execute("INSERT INTO seeps (seep) VALUES (?)", (text,)).lastrowid or 0

    def leave_kafka(self) -> None:
        with self._db:
            self._db.execute("UPDATE bookmarks SET next_offset = -1")

    def has_read_kafka(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM bookmarks").fetchone())

    def bookmarks(self, topic: str) -> dict[int, Bookmark]:
        rows = self._db.execute("SELECT * FROM bookmarks WHERE topic = ?", (topic,))
        return {number: Bookmark(*mark) for _, number, *mark in rows}

    @contextmanager
    def _transaction(self, durable: bool = True) -> Iterator[sqlite3.Connection]:
        if not durable:
            self._db.execute("PRAGMA synchronous = NORMAL")
        try:
            with self._db as db:
                yield db
        finally:
            if not durable:
                self._db.execute("PRAGMA synchronous = FULL")

    def _save(self, states: dict[str, StationState]) -> None:
        self._db.executemany(
            "INSERT INTO stations VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET state = ?2",
            ((name, encode_state(state)) for name, state in states.items()),
        )

    def _alarmed(self, stations: Iterable[str] | None = None) -> dict[str, StationState]:
        """Those stations, or all, each up to date as far as its alarms go."""
        query = "SELECT name, state FROM stations WHERE name = ?"
        states = (
            self.states()
            if stations is None
            else {
                name: decode_state(state)
                for one in stations
                for name, state in self._db.execute(query, (one,))
            }
        )
        for (alarmed,) in self._db.execute("SELECT alarmed_states FROM applied ORDER BY seq"):
            states |= decode_states(alarmed)
        return states

    def _record(self, outcome: Outcome, now: float) -> None:
        self.record.add(batch_of(outcome.events), now)
        self.outbox.post_notices(outcome.notices, now)

    def backlogs(self) -> dict[str, Backlog]:
        return self.outbox.backlogs() | self.record.backlogs()

    def prune_alarms(self, before: float) -> None:
        """Drop old steps from the record, but none of an alarm that stands or is undelivered."""

        def spent(old: list[Alarm]) -> list[bool]:
            standing = episodes(self._alarmed({alarm.station for alarm in old}).values())
            waits = self.outbox.waits()
            return [episode(alarm) not in standing and not waits(alarm) for alarm in old]

        self.record.prune_steps(before, spent)


def check_present(folder: Path) -> None:
    """SQLite would take a file that has been emptied or removed for a new one."""
    if (path := folder / DATABASE).exists():
        if path.stat().st_size < SMALLEST_PAGE_BYTES:
            raise Damaged("the file is empty")
    elif any(folder.glob(f"{LAST_GOOD}*")):
        raise Damaged("the file has gone")
