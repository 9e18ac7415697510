"""The state folder's database: its tables, its format versions, and how to open it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from minewater.core.errors import UserError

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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Only one process may write a state folder."""
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another minewater is already running on {folder}: "
            "stop it, or give this site its own state_dir"
        ) from None
    try:
        yield
    finally:
        lock.release()


def open_file(path: Path, mode: str) -> sqlite3.Connection:
    address = quote(bytes(path.resolve()))  # SQLite refuses what `as_uri` makes of a Windows share
    return sqlite3.connect(f"file:{address}?mode={mode}", uri=True, check_same_thread=False)


def connect(folder: Path, mode: str) -> sqlite3.Connection:
    path = (folder / DATABASE).resolve()
    db = open_file(path, mode)
    with ExitStack() as on_failure:
        on_failure.callback(db.close)
        if (found := _format(db)) > FORMAT:
            raise UserError(f"{path} has format {found}, and this release reads {FORMAT}: upgrade")
        on_failure.pop_all()
    return db


def migrate(db: sqlite3.Connection, to: int = FORMAT) -> None:
    for number in range(_format(db), to):
        db.executescript(
            f"BEGIN; {_MIGRATIONS[number]} PRAGMA user_version = {number + 1}; COMMIT;"
        )


def tables(db: sqlite3.Connection) -> dict[str, list[tuple[str, str]]]:
    """Each one's columns, with their types."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    columns = "SELECT name, type FROM pragma_table_info(?)"
    return {row[0]: db.execute(columns, row).fetchall() for row in db.execute(query)}


def has_its_tables(db: sqlite3.Connection) -> bool:
    """Whether it has all that its format should. Anyone may have added one of their own."""
    with closing(sqlite3.connect(":memory:")) as model:
        migrate(model, max(_format(db), 0))
        expected, found = tables(model), tables(db)
    return all(found.get(name) == expected[name] for name in expected) and bool(
        expected or not found
    )


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
