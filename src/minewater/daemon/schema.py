"""The state folder's database: its tables, its format versions, and how to open it."""

import sqlite3
from pathlib import Path
from urllib.parse import quote

from minewater.errors import UserError

DATABASE = "minewater.sqlite"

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
)
FORMAT = len(_MIGRATIONS)


def connect(folder: Path, mode: str) -> sqlite3.Connection:
    path = (folder / DATABASE).resolve()
    address = quote(bytes(path))  # SQLite refuses what `as_uri` makes of a Windows share
    db = sqlite3.connect(f"file:{address}?mode={mode}", uri=True, check_same_thread=False)
    found = _format(db)
    if found > FORMAT:
        raise UserError(f"{path} has format {found}, and this release reads {FORMAT}: upgrade")
    return db


def migrate(db: sqlite3.Connection) -> None:
    for number in range(_format(db), FORMAT):
        db.executescript(
            f"BEGIN; {_MIGRATIONS[number]} PRAGMA user_version = {number + 1}; COMMIT;"
        )


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
