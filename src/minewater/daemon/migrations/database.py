"""The state folder's tables in each format, and the way from each format to the next.

Formats 1 to 3 kept a journal of MessagePack, perhaps gigabytes of it. It is only renamed here, so
that watching starts at once. Compaction then empties it, and until then `old_commits` reads it.
"""

import sqlite3
from collections.abc import Iterator
from typing import Any

from minewater.core.batch import Batch
from minewater.core.events import decode_alarm
from minewater.daemon.migrations.inputs import decode_inputs
from minewater.daemon.migrations.names import of_alarm
from minewater.daemon.store.steps import add_steps

_STEPS = """steps (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL, station TEXT NOT NULL, rule TEXT NOT NULL, state TEXT NOT NULL,
    level TEXT NOT NULL, person TEXT NOT NULL, message TEXT NOT NULL, note TEXT NOT NULL,
    episode TEXT NOT NULL, alarm BLOB NOT NULL
)"""
# Each makes the next format of the last. One that has been released never changes.
_MIGRATIONS = (
    """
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
""",
    """
-- Inbox batches whose events are stored, though their states wait for the next checkpoint.
CREATE TABLE applied (seq INTEGER PRIMARY KEY, alarmed_states BLOB NOT NULL);
-- Who has been called for which standing alarm.
CREATE TABLE calls (
    sink TEXT, lane TEXT, id TEXT, episode TEXT NOT NULL, PRIMARY KEY (sink, lane, id)
);
-- What feeds have passed on, and how far they have read each file.
CREATE TABLE seen (
    station TEXT, forecast INTEGER, time REAL, passed_on BLOB NOT NULL, expires REAL NOT NULL,
    PRIMARY KEY (station, forecast, time)
) WITHOUT ROWID;
CREATE TABLE files (path TEXT PRIMARY KEY, mark BLOB NOT NULL);
""",
    "",  # the tables are the same, but an older release would misread the stations' states
    f"""
ALTER TABLE journal RENAME TO old_journal;
-- The part of the record that is not yet in Parquet. Each of a batch's rows has a seq of its own.
CREATE TABLE recent (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- of its last row
    stored REAL NOT NULL, size INTEGER NOT NULL, events BLOB NOT NULL
);
CREATE INDEX recent_by_age ON recent (stored, size);
CREATE TABLE rejections (seq INTEGER PRIMARY KEY, stored REAL NOT NULL, rejected BLOB NOT NULL);
CREATE INDEX rejections_by_age ON rejections (stored);
-- The Parquet files, what each holds, and those that have been replaced but not yet deleted.
CREATE TABLE parts (
    name TEXT PRIMARY KEY, shard INTEGER NOT NULL, cells INTEGER NOT NULL,
    first_seq INTEGER NOT NULL, last_seq INTEGER NOT NULL,
    first_stored REAL NOT NULL, last_stored REAL NOT NULL
);
CREATE TABLE spans (
    name TEXT NOT NULL, station TEXT NOT NULL, row_group INTEGER NOT NULL,
    first INTEGER NOT NULL, last INTEGER NOT NULL, cells INTEGER NOT NULL
);
CREATE INDEX spans_by_station ON spans (station, last);
CREATE INDEX spans_by_name ON spans (name);
CREATE TABLE shards (station TEXT PRIMARY KEY, shard INTEGER NOT NULL);
CREATE TABLE replaced (name TEXT PRIMARY KEY);
-- How far through the record compaction and InfluxDB have got.
CREATE TABLE cursors (name TEXT PRIMARY KEY, seq INTEGER NOT NULL, stored REAL NOT NULL);
CREATE TABLE growth (hour INTEGER PRIMARY KEY, free_bytes INTEGER NOT NULL);
CREATE TABLE {_STEPS};
CREATE INDEX steps_by_time ON steps (time);
CREATE INDEX steps_by_station ON steps (station);
CREATE INDEX steps_by_rule ON steps (rule);
CREATE INDEX steps_by_level ON steps (level);
CREATE INDEX steps_by_person ON steps (person COLLATE NOCASE);
CREATE INDEX steps_by_episode ON steps (episode);

-- What waited for InfluxDB is sent from the record. The journal may have dropped the oldest of it.
INSERT INTO old_journal SELECT seq - (SELECT max(seq) + 1 FROM outbox), stored, events FROM outbox
    WHERE sink = 'influxdb' AND lane = ''
    AND stored < (SELECT coalesce(min(stored), 1e12) FROM old_journal);
-- Leave numbers free for the old journal's events, none of which takes under 32 bytes.
INSERT INTO sqlite_sequence SELECT 'recent', page_count * page_size / 32
    FROM pragma_page_count, pragma_page_size WHERE EXISTS (SELECT 1 FROM old_journal);
INSERT INTO cursors SELECT 'upgrade', seq, coalesce(
    (SELECT min(stored) FROM outbox WHERE sink = 'influxdb' AND lane = ''), 1e12
) FROM sqlite_sequence WHERE name = 'recent';
INSERT INTO cursors SELECT 'influxdb', 0, stored FROM cursors WHERE stored < 1e12;
INSERT INTO cursors SELECT 'influxdb-alarms',
    max((SELECT coalesce(max(seq), 0) FROM alarms) - sum(size), 0), min(stored)
    FROM outbox WHERE sink = 'influxdb' AND lane = 'alarms' GROUP BY sink;
DELETE FROM outbox WHERE sink = 'influxdb';
-- Samples that people entered by hand, with their answers, as JSON. They are kept for good.
CREATE TABLE seeps (seq INTEGER PRIMARY KEY, seep TEXT NOT NULL);
""",
)
FORMAT = len(_MIGRATIONS)
RECORD_FORMAT = 4


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection, to: int = FORMAT) -> None:
    """Each format is reached in one transaction."""
    for number in range(format_of(db) + 1, to + 1):
        with db:
            db.executescript(f"BEGIN; {_MIGRATIONS[number - 1]} PRAGMA user_version = {number};")
            if number == RECORD_FORMAT:
                _copy_alarms(db)
                db.execute("DROP TABLE alarms")


def lend_tables(db: sqlite3.Connection, steps: bool) -> None:
    """Let a reader see an older format as today's, through temporary tables."""
    if format_of(db) >= RECORD_FORMAT:
        return
    db.execute("CREATE TEMP VIEW old_journal AS SELECT * FROM journal")
    db.execute(f"CREATE TEMP TABLE {_STEPS}")
    for name in ("recent", "rejections", "parts", "spans", "shards", "cursors"):
        start = _MIGRATIONS[RECORD_FORMAT - 1].partition(f"CREATE TABLE {name} ")[2]
        db.execute(f"CREATE TEMP TABLE {name} {start.partition(';')[0]}")
    if steps:
        with db:
            _copy_alarms(db)


def _copy_alarms(db: sqlite3.Connection) -> None:
    rows = db.execute("SELECT seq, alarm FROM alarms ORDER BY seq")
    add_steps(db, ((seq, of_alarm(decode_alarm(alarm))) for seq, alarm in rows))


def has_old_journal(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM old_journal LIMIT 1").fetchone())


def old_commits(db: sqlite3.Connection, seq: int) -> Iterator[tuple[int, float, Batch[Any]]]:
    """What is left of the old journal, numbered on from `seq`."""
    for stored, packed in db.execute("SELECT stored, events FROM old_journal ORDER BY seq"):
        events = decode_inputs(packed)
        yield (seq := seq + max(len(events.rows), 1)), stored, events


def drop_old_commits(db: sqlite3.Connection, count: int) -> None:
    first = "SELECT seq FROM old_journal ORDER BY seq LIMIT ?"
    db.execute(f"DELETE FROM old_journal WHERE seq IN ({first})", (count,))


def first_unsent(db: sqlite3.Connection) -> tuple[int, float]:
    """The old journal's last seq, and when the first of it that InfluxDB lacked was stored."""
    row = db.execute("SELECT seq, stored FROM cursors WHERE name = 'upgrade'").fetchone()
    return row or (0, 0.0)
