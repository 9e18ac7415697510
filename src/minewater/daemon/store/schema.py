"""The state folder's database: how to open it, and how damage to it shows."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import msgspec
from filelock import FileLock, Timeout

from minewater.core.errors import Damaged, UserError
from minewater.daemon.migrations.database import FORMAT, format_of, lend_tables, migrate

DATABASE = "minewater.sqlite"

# What reading a damaged file can raise. An OperationalError is one too, but is the disk's trouble.
DAMAGE = sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError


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
        if (found := format_of(db)) > FORMAT:
            raise UserError(f"{path} has format {found}, and this release reads {FORMAT}: upgrade")
        on_failure.pop_all()
    return db


@contextmanager
def opened(folder: Path, steps: bool = False) -> Iterator[sqlite3.Connection]:
    """To read the record, and with `steps` its alarms too. It never holds up the daemon."""
    if not (folder / DATABASE).exists():
        raise UserError(f"there is no journal in {folder}: `minewater run` has not run there")
    with damage_reported(folder), closing(connect(folder, "ro")) as db:
        lend_tables(db, steps)
        yield db


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """All that is read inside it is of one moment."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    path = folder / DATABASE
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(
            f"cannot use {path} ({error}): check the disk and its permissions"
        ) from None
    except (Damaged, *DAMAGE) as error:
        raise Damaged(
            f"{path} is damaged ({error}): restore it, or let `minewater run` keep what can be read"
        ) from None


def tables(db: sqlite3.Connection) -> dict[str, list[tuple[str, str]]]:
    """Each one's columns, with their types."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    columns = "SELECT name, type FROM pragma_table_info(?)"
    return {row[0]: db.execute(columns, row).fetchall() for row in db.execute(query)}


def has_its_tables(db: sqlite3.Connection) -> bool:
    """Whether it has all that its format should. Anyone may have added one of their own."""
    with closing(sqlite3.connect(":memory:")) as model:
        migrate(model, max(format_of(db), 0))
        expected, found = tables(model), tables(db)
    return all(found.get(name) == expected[name] for name in expected) and bool(
        expected or not found
    )
