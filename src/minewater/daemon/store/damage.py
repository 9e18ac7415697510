"""Finds damage in the state folder's database, and makes a new one of what can still be read."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from minewater.core import packing
from minewater.core.errors import Damaged
from minewater.core.events import decode_alarm, decode_events
from minewater.core.inputs import Health
from minewater.core.words import say
from minewater.daemon.migrations.database import FORMAT, format_of, migrate
from minewater.daemon.migrations.inputs import decode_inputs
from minewater.daemon.migrations.states import decode_state, decode_states
from minewater.daemon.store.database import check_present
from minewater.daemon.store.journal import decode_rejected
from minewater.daemon.store.parquet import RECORD, draft_of
from minewater.daemon.store.schema import (
    DAMAGE,
    DATABASE,
    connect,
    has_its_tables,
    locked,
    open_file,
    tables,
)
from minewater.processors.state import StationState, encode_state
from minewater.site.built_in import DAMAGED

log = logging.getLogger(__name__)

SPARE = "standing-alarms"  # a second copy of the stations that have any
LAST_ROW = 2**62

Row = tuple[Any, ...]
_TYPES: dict[str, type] = {"BLOB": bytes, "TEXT": str, "INTEGER": int, "REAL": float}
_is_whole = msgspec.msgpack.Decoder(msgspec.Raw).decode
# How to read each table's packed column. Those that matter most come first, in case the disk fills.
# The list of Parquet files is not among them: it is made again from the files.
_TABLES: dict[str, Callable[[bytes], object]] = {
    "stations": decode_state,
    "applied": decode_states,
    "inbox": decode_inputs,
    **dict.fromkeys(("bookmarks", "sinks", "calls", "files", "cursors", "replaced"), _is_whole),
    **dict.fromkeys(("steps", "alarms"), decode_alarm),
    "outbox": decode_events,
    "seeps": _is_whole,
    "recent": packing.decode,
    "old_journal": decode_inputs,
    **dict.fromkeys(("seen", "journal", "growth"), _is_whole),
    "rejections": decode_rejected,
}


def examine(folder: Path, stopped: Callable[[], bool] = lambda: False) -> str:
    """What is wrong with the database, if anything. It reads all of it, beside a running daemon."""
    try:
        check_present(folder)
        if not (folder / DATABASE).exists():
            return ""
        with closing(connect(folder, "ro")) as db:
            db.set_progress_handler(stopped, 100)
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                return " ".join(verdict.split())
            if not has_its_tables(db):
                return "its tables are not those of its format"
            for table, columns in tables(db).items():
                for row in db.execute(f"SELECT * FROM {table}") if table in _TABLES else ():
                    _check_row(table, columns, row)
    except sqlite3.OperationalError as error:  # any other is a stop, or the disk's trouble
        return str(error) * (error.sqlite_errorcode == sqlite3.SQLITE_ERROR)
    except (Damaged, *DAMAGE) as error:
        return str(error)
    return ""


def keep_spare(folder: Path, states: Mapping[str, StationState]) -> None:
    draft = folder / f"{SPARE}.new"
    draft.write_bytes(msgspec.msgpack.encode(states))
    draft.replace(folder / SPARE)


def salvage(folder: Path, now: float) -> bool:
    """If there is damage, set the file aside, and leave an alarm in the new one's inbox."""
    with locked(folder):
        if not (why := examine(folder)):
            return False
        aside = folder / time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        log.critical("%s is damaged (%s): keeping what can be read", folder / DATABASE, why)
        with TemporaryDirectory(prefix=".salvage-", dir=folder) as scratch:
            with closing(connect(Path(scratch), "rwc")) as db:
                db.execute("PRAGMA page_size = 16384")
                _copy_readable(folder, db)
                migrate(db)
                _finish(folder, db, now, why, aside)
            while aside.exists():
                aside = aside.with_name(f"{aside.name}+")
            aside.mkdir()
            for path in sorted(folder.glob(f"{DATABASE}*"), reverse=True):  # its log goes first
                path.rename(aside / path.name)
            Path(scratch, DATABASE).replace(folder / DATABASE)
    return True


def _copy_readable(folder: Path, db: sqlite3.Connection) -> None:
    """Into a database of the same format."""
    with suppress(*DAMAGE), closing(_open_damaged(folder)) as old:
        migrate(db, found if 0 < (found := format_of(old)) < FORMAT else FORMAT)
        columns = tables(db)
        for name, *_ in _rows(old, "parts") if "parts" in columns else ():
            with suppress(OSError, AttributeError):  # a kill may have left it a draft
                (folder / RECORD / name.partition("/")[0]).mkdir(exist_ok=True)
                draft_of(folder, name).replace(folder / RECORD / name)
        for table in (table for table in _TABLES if table in columns):
            with suppress(sqlite3.DatabaseError), db:
                for row in _rows(old, table):
                    with suppress(sqlite3.IntegrityError, Damaged, msgspec.DecodeError, ValueError):
                        _check_row(table, columns[table], row)
                        db.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row)


def _open_damaged(folder: Path) -> sqlite3.Connection:
    old = open_file(folder / DATABASE, "ro")
    old.execute("PRAGMA writable_schema = ON")  # or a file that was cut short gives nothing at all
    return old


def _finish(folder: Path, db: sqlite3.Connection, now: float, why: str, aside: Path) -> None:
    spare: dict[str, StationState] = {}
    with suppress(OSError, *DAMAGE):
        spare = decode_states((folder / SPARE).read_bytes())
    (kept,) = db.execute("SELECT count(*) FROM stations").fetchone()
    message = say("state-damaged", why=why, folder=aside.name, kept=kept)
    report = msgspec.msgpack.encode([Health(now, DAMAGED, message, news=True)])
    last = "SELECT coalesce(max(seq), 0) FROM (SELECT seq FROM inbox UNION SELECT seq FROM applied)"
    with db:
        rows = ((name, encode_state(state)) for name, state in spare.items())
        db.executemany("INSERT OR IGNORE INTO stations VALUES (?, ?)", rows)
        db.execute(f"INSERT INTO inbox VALUES (({last}) + 1, ?)", (report,))


def _check_row(table: str, columns: list[tuple[str, str]], row: Row) -> None:
    for (name, kind), cell in zip(columns, row, strict=False):
        if not isinstance(cell, _TYPES[kind]):
            raise Damaged(f"a row of {table} has lost its {name}")
        if isinstance(cell, bytes):
            _TABLES[table](cell)


def _rows(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """One at a time, since a query that meets a bad page gives nothing more."""
    if table == "seen":  # it has no row numbers to skip by
        with suppress(sqlite3.DatabaseError):
            yield from db.execute("SELECT * FROM seen")
        return

    def following(number: int) -> list[Row] | None:
        query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
        with suppress(sqlite3.DatabaseError):
            return db.execute(query, (number,)).fetchall()
        return None

    last = 0
    while (found := following(last)) != [] and last < LAST_ROW:
        if found is None or found[0][0] <= last:
            last = _past_damage(last, lambda number: following(number) is not None)
        else:
            last = found[0][0]
            yield found[0][1:]


def _past_damage(bad: int, is_readable: Callable[[int], bool]) -> int:
    """The first row number after `bad` from which reading can go on."""
    good = bad + 1
    while good < LAST_ROW and not is_readable(good):
        bad, good = good, min(good + 2 * (good - bad), LAST_ROW)
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (bad, middle) if is_readable(middle) else (middle, good)
    return good
