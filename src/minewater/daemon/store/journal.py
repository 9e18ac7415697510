"""Reads the state folder's journal, beside a running daemon or without one."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from minewater.core.errors import UserError
from minewater.core.events import Alarm, Event, Signals, decode_alarm, decode_events
from minewater.core.readings import Reading
from minewater.daemon.store.database import damage_reported
from minewater.daemon.store.schema import DATABASE, connect
from minewater.processors import renaming

LAST_SEQ = 2**63 - 1
STEPS_A_PAGE = 5000

_decode_values = msgspec.msgpack.Decoder(Reading | Signals).decode
_pack = msgspec.msgpack.encode
# In msgpack, an event opens with a count and these two fields. No UTF-8 text holds these bytes.
_EVENT = re.compile(rb"\xa4type(?:\xa7(?:reading|signals)\xa7station|\xa8rejected\xa5cause)")
_TAG_BYTES = len(_pack("type") + _pack("reading"))  # "signals" is as long


@contextmanager
def opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection, which never holds up the daemon's writes."""
    if not (folder / DATABASE).exists():
        raise UserError(f"there is no journal in {folder}: `minewater run` has not run there")
    with damage_reported(folder), closing(connect(folder, "ro")) as db:
        yield db


def read_journal(folder: Path, alarms_only: bool) -> Iterator[Event]:
    """Readings, signals and rejections, then alarms."""
    with opened(folder) as db:
        if not alarms_only:
            for (events,) in db.execute("SELECT events FROM journal ORDER BY seq"):
                yield from map(_renamed, decode_events(events))
        for (alarm,) in db.execute("SELECT alarm FROM alarms ORDER BY seq"):
            yield renaming.of_alarm(decode_alarm(alarm))


def alarm_steps(
    folder: Path, station: str | None, before: int, most: int
) -> list[tuple[int, Alarm]]:
    """The steps that were recorded before a place in the journal, newest first, with theirs."""
    query = "SELECT seq, alarm FROM alarms WHERE seq < ? AND instr(alarm, ?) ORDER BY seq DESC"
    mark = _pack("station") if station is None else _station_mark(station)
    with opened(folder) as db:
        rows = db.execute(f"{query} LIMIT ?", (before, mark, most))
        return [(seq, renaming.of_alarm(decode_alarm(alarm))) for seq, alarm in rows]


def raised(folder: Path, after: int) -> tuple[int, list[Alarm]]:
    """The place that the next steps in the journal reach, and the raises among them."""
    query = "SELECT seq, alarm FROM alarms WHERE seq > ? ORDER BY seq LIMIT ?"
    with opened(folder) as db:
        (last,) = db.execute("SELECT coalesce(max(seq), 0) FROM alarms").fetchone()
        rows = db.execute(query, (after, STEPS_A_PAGE)).fetchall()
    alarms = (decode_alarm(alarm) for _, alarm in rows)
    return rows[-1][0] if rows else last, [alarm for alarm in alarms if alarm.state == "raised"]


def events_of(station: str, row: bytes) -> Iterator[Reading | Signals]:
    """One station's part of a journal row. Decoding the others' too would cost far more."""
    mark, end = _station_mark(station), 0
    while (found := row.find(mark, end)) >= 0:
        tag, following = found - _TAG_BYTES, _EVENT.search(row, found)
        end = _start(row, following.start()) if following else len(row)
        if _EVENT.match(row, tag):  # and not a rejection that names the station
            event = _decode_values(row[_start(row, tag) : end])
            yield renaming.of_reading(event) if isinstance(event, Reading) else event


def _start(row: bytes, tag: int) -> int:
    """An event's count of fields is one byte from 0x80, or for a kind with many, three."""
    return tag - (1 if row[tag - 1] >= 0x80 else 3)


def _renamed(event: Event) -> Event:
    return renaming.of_reading(event) if isinstance(event, Reading) else event


def _station_mark(station: str) -> bytes:
    return _pack("station") + _pack(station)
