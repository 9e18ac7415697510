"""The alarm steps on record, and the search of them."""

import sqlite3
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

import msgspec

from minewater.core.events import Alarm, decode_alarm, episode

LAST_SEQ = 2**63 - 1

_columns = attrgetter("time", "station", "rule", "state", "level", "by", "message", "note")
_encode = msgspec.msgpack.Encoder().encode


class Search(NamedTuple):
    """A step must meet all that are given."""

    start: float | None = None
    end: float | None = None  # the first time that is left out
    station: str | None = None
    rule: str | None = None
    level: str | None = None
    by: str | None = None  # in any case of letters
    text: str | None = None  # a part of its message or note, in any case of letters


_TESTS = {
    "start": "time >= :start",
    "end": "time < :end",
    "station": "station = :station",
    "rule": "rule = :rule",
    "level": "level = :level",
    "by": "person = :by COLLATE NOCASE",
    "text": "instr(folded(message || char(10) || note), folded(:text))",
}


def add_steps(db: sqlite3.Connection, steps: Iterable[tuple[int | None, Alarm]]) -> None:
    """With no seq, a step gets the next."""
    rows = ((seq, *_columns(alarm), episode(alarm), _encode(alarm)) for seq, alarm in steps)
    db.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def find_steps(
    db: sqlite3.Connection, search: Search, before: int = LAST_SEQ, newest_first: bool = False
) -> Iterator[tuple[int, Alarm]]:
    db.create_function("folded", 1, str.casefold)  # SQLite's own knows only ASCII
    given = {key: value for key, value in search._asdict().items() if value is not None}
    tests = " AND ".join(["seq < :before", *map(_TESTS.__getitem__, given)])
    query = f"SELECT seq, alarm FROM steps WHERE {tests} ORDER BY seq{' DESC' * newest_first}"
    for seq, alarm in db.execute(query, given | {"before": before}):
        yield seq, decode_alarm(alarm)
