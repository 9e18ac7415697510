"""The state folder: one SQLite file with inbox, station states, journal and outbox."""

import sqlite3
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from minewater.errors import UserError
from minewater.events import Alarm, Event
from minewater.inputs import Input
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState, decode_state, encode_state

FORMAT = 1
DATABASE = "minewater.sqlite"
INFLUXDB = "influxdb"  # the one sink that gets every event; all others get notices

_SCHEMA = f"""
BEGIN;
CREATE TABLE inbox (seq INTEGER PRIMARY KEY, inputs BLOB NOT NULL);
CREATE TABLE stations (name TEXT PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE journal (seq INTEGER PRIMARY KEY, stored REAL NOT NULL, events BLOB NOT NULL);
CREATE INDEX journal_by_age ON journal (stored);
CREATE TABLE alarms (seq INTEGER PRIMARY KEY, alarm BLOB NOT NULL);
CREATE TABLE bookmarks (
    topic TEXT, partition INTEGER,
    next_offset INTEGER NOT NULL,  -- -1 once the site has run embedded since
    input_offset INTEGER NOT NULL, input_appended_ms INTEGER NOT NULL, input_part INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
);
CREATE TABLE sinks (name TEXT PRIMARY KEY);
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    sink TEXT NOT NULL,
    lane TEXT NOT NULL,  -- parcels of one lane go in order; '' holds readings and signals
    stored REAL NOT NULL,
    size INTEGER NOT NULL,
    events BLOB NOT NULL
);
CREATE INDEX outbox_by_sink ON outbox (sink, seq, lane, stored, size);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_encode = msgspec.msgpack.Encoder().encode
_decode_inputs = msgspec.msgpack.Decoder(list[Input]).decode
_decode_events = msgspec.msgpack.Decoder(list[Event]).decode


class Parcel(NamedTuple):
    seq: int
    lane: str
    events: list[Event]


class Backlog(NamedTuple):
    events: int
    oldest: float


class Bookmark(NamedTuple):
    """How far the console has read a partition of Kafka's events, and which input they reach."""

    next_offset: int
    input_offset: int
    input_appended_ms: int
    input_part: int


class Store:
    """Each method is one transaction, on disk when it returns. Use from one thread at a time."""

    def __init__(self, folder: Path, sinks: Collection[str]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._sinks = sinks
        self._lock = FileLock(folder / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(
                f"another minewater is already running on {folder}: "
                "stop it, or give this site its own state_dir"
            ) from None
        with damage_reported(folder):
            self._db = _connect(folder, "rwc")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA journal_size_limit = 67108864")
            if _format(self._db) == 0:
                self._db.executescript(_SCHEMA)
            self._hand_over()

    def close(self) -> None:
        self._db.close()
        self._lock.release()

    def states(self) -> dict[str, StationState]:
        rows = self._db.execute("SELECT name, state FROM stations")
        return {name: decode_state(state) for name, state in rows}

    def receive(self, inputs: Sequence[Input], chunk: int) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO inbox (inputs) VALUES (?)",
                ((_encode(inputs[at : at + chunk]),) for at in range(0, len(inputs), chunk)),
            )

    def next_batch(self) -> tuple[int, list[Input]] | None:
        row = self._db.execute("SELECT seq, inputs FROM inbox ORDER BY seq LIMIT 1").fetchone()
        return (row[0], _decode_inputs(row[1])) if row else None

    def commit(self, batch_seq: int, outcome: Outcome, now: float) -> None:
        """Swap a batch of inputs for all that follows from it, or do nothing at all."""
        with self._db:
            self._db.execute("DELETE FROM inbox WHERE seq = ?", (batch_seq,))
            self._record(outcome, now)

    def commit_read(
        self, topic: str, marks: dict[int, Bookmark], outcome: Outcome, now: float
    ) -> None:
        """The same, for what Kafka's workers have reported."""
        rows = [(topic, number, *mark) for number, mark in marks.items()]
        with self._db:
            self._db.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._record(outcome, now)

    def leave_kafka(self) -> None:
        with self._db:
            self._db.execute("UPDATE bookmarks SET next_offset = -1")

    def has_read_kafka(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM bookmarks").fetchone())

    def bookmarks(self, topic: str) -> dict[int, Bookmark]:
        rows = self._db.execute("SELECT * FROM bookmarks WHERE topic = ?", (topic,))
        return {number: Bookmark(*mark) for _, number, *mark in rows}

    def _record(self, outcome: Outcome, now: float) -> None:
        alarms = [event for event in outcome.events if isinstance(event, Alarm)]
        others = [event for event in outcome.events if not isinstance(event, Alarm)]
        packed = _encode(others)
        parcels = [
            (sink, f"{alarm.station}\n{alarm.rule}", now, 1, _encode([alarm]))
            for sink in self._sinks
            if sink != INFLUXDB
            for alarm in outcome.notices
        ]
        if INFLUXDB in self._sinks:
            parcels += [(INFLUXDB, "alarms", now, len(alarms), _encode(alarms))] * bool(alarms)
            parcels += [(INFLUXDB, "", now, len(others), packed)] * bool(others)

        db = self._db
        db.executemany(
            "INSERT INTO stations VALUES (?1, ?2) ON CONFLICT DO UPDATE SET state = ?2",
            ((name, encode_state(state)) for name, state in outcome.states.items()),
        )
        if others:
            db.execute("INSERT INTO journal (stored, events) VALUES (?, ?)", (now, packed))
        db.executemany("INSERT INTO alarms (alarm) VALUES (?)", ((_encode(a),) for a in alarms))
        db.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)", parcels)

    def parcels(self, sink: str, except_lanes: list[str], most_events: int) -> list[Parcel]:
        """The oldest parcels waiting for a sink."""
        query = """SELECT seq, lane, events FROM outbox
            WHERE sink = ? AND lane NOT IN (SELECT value FROM json_each(?)) ORDER BY seq"""
        parcels = []
        lanes = msgspec.json.encode(except_lanes).decode()
        with closing(self._db.execute(query, (sink, lanes))) as rows:
            for seq, lane, events in rows:
                parcels.append(Parcel(seq, lane, _decode_events(events)))
                if (most_events := most_events - len(parcels[-1].events)) <= 0:
                    break
        return parcels

    def delivered(self, seqs: list[int]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM outbox WHERE seq = ?", ((seq,) for seq in seqs))

    def backlogs(self) -> dict[str, Backlog]:
        rows = self._db.execute("SELECT sink, sum(size), min(stored) FROM outbox GROUP BY sink")
        return {sink: Backlog(size, oldest) for sink, size, oldest in rows}

    def shed(self, stored_before: float) -> int:
        """Drop old readings and signals that wait for InfluxDB, never alarms. Return how many."""
        query = "DELETE FROM outbox WHERE sink = ? AND lane = '' AND stored < ? RETURNING size"
        with self._db:
            return sum(size for (size,) in self._db.execute(query, (INFLUXDB, stored_before)))

    def prune(self, stored_before: float) -> None:
        """Drop old readings, signals and rejections from the journal. Alarms stay."""
        with self._db:
            self._db.execute("DELETE FROM journal WHERE stored < ?", (stored_before,))

    def _hand_over(self) -> None:
        """When a webhook's address is corrected, its undelivered alarms follow to the new one."""
        with self._db as db:
            known = {name for (name,) in db.execute("SELECT name FROM sinks")}
            added = sorted(set(self._sinks) - known - {INFLUXDB})
            waiting = set(self.backlogs()) - set(self._sinks) - {INFLUXDB}
            for old in sorted(waiting) if added else ():
                if old not in known:  # it has missed what came since, clears included
                    self._drop_stale(old)
                for new in added:
                    db.execute(
                        """INSERT INTO outbox SELECT NULL, ?, lane, stored, size, events
                        FROM outbox WHERE sink = ? ORDER BY seq""",
                        (new, old),
                    )
                db.execute("DELETE FROM outbox WHERE sink = ?", (old,))
            db.execute("DELETE FROM sinks")
            db.executemany("INSERT INTO sinks VALUES (?)", ((name,) for name in self._sinks))

    def _drop_stale(self, sink: str) -> None:
        standing = [[alarm] for s in self.states().values() for alarm in s.standing.values()]
        stale = [p.seq for p in self.parcels(sink, [], sys.maxsize) if p.events not in standing]
        self._db.executemany("DELETE FROM outbox WHERE seq = ?", ((seq,) for seq in stale))


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise UserError(
            f"cannot use {folder / DATABASE} ({error}): "
            "check the disk; if the file is damaged, restore it or move it aside"
        ) from None


def read_journal(folder: Path, alarms_only: bool) -> Iterator[Event]:
    """Readings, signals and rejections, then alarms. It is safe beside a running daemon."""
    if not (folder / DATABASE).exists():
        raise UserError(f"there is no journal in {folder}: `minewater run` has not run there")
    with damage_reported(folder), closing(_connect(folder, "ro")) as db:
        if not alarms_only:
            for (events,) in db.execute("SELECT events FROM journal ORDER BY seq"):
                yield from _decode_events(events)
        for (alarm,) in db.execute("SELECT alarm FROM alarms ORDER BY seq"):
            yield msgspec.msgpack.decode(alarm, type=Alarm)


def _connect(folder: Path, mode: str) -> sqlite3.Connection:
    path = (folder / DATABASE).resolve()
    db = sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, check_same_thread=False)
    found = _format(db)
    if found > FORMAT:
        raise UserError(f"{path} has format {found}, and this release reads {FORMAT}: upgrade")
    return db


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
