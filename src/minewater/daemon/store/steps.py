"""The alarm steps on record, and the search of them."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

import msgspec

from minewater.core.events import Alarm, Level, decode_alarm, episode
from minewater.core.words import worded

LAST_SEQ = 2**63 - 1

_columns = attrgetter("time", "station", "rule", "state", "level", "by", "message", "note")
_NUMBER = re.compile(r"\d+(\.\d+)?")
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
    state: str | None = None  # or `calls`, for all that call someone, or `people`, for all theirs
    anywhere: str | None = None  # as `text`, or a part of its Chinese, station, rule or person
    or_rules: str | None = None  # those that meet `anywhere` by their titles, one a line


class Tally(NamedTuple):
    station: str
    rule: str
    level: Level
    steps: int
    first: float
    last: float


_TESTS = {
    "start": "time >= :start",
    "end": "time < :end",
    "station": "station = :station",
    "rule": "rule = :rule",
    "level": "level = :level",
    "by": "person = :by COLLATE NOCASE",
    "text": "instr(folded(message || char(10) || note), folded(:text))",
    "state": """(state = :state OR (:state = 'people' AND person != '')
        OR (:state = 'calls' AND state IN ('raised', 'recurred', 'worsened')))""",
    "anywhere": """(instr(char(10) || :or_rules || char(10), char(10) || rule || char(10))
        OR instr(folded(station || ' ' || rule || ' ' || person || ' ' || message || ' ' || note),
        folded(:anywhere)) OR is_in_chinese(:anywhere, message))""",
}


def add_steps(db: sqlite3.Connection, steps: Iterable[tuple[int | None, Alarm]]) -> None:
    """With no seq, a step gets the next."""
    rows = ((seq, *_columns(alarm), episode(alarm), _encode(alarm)) for seq, alarm in steps)
    db.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def find_steps(
    db: sqlite3.Connection, search: Search, before: int = LAST_SEQ, newest_first: bool = False
) -> Iterator[tuple[int, Alarm]]:
    """In order of arrival."""
    tests, given = _where(db, search)
    order = f"ORDER BY seq{' DESC' * newest_first}"
    query = f"SELECT seq, alarm FROM steps WHERE seq < :before AND {tests} {order}"
    for seq, alarm in db.execute(query, given | {"before": before}):
        yield seq, decode_alarm(alarm)


def latest_steps(
    db: sqlite3.Connection, search: Search, before: int, most: int
) -> list[tuple[int, Alarm]]:
    """By their own times, newest first, from the one that follows the step `before`."""
    tests, given = _where(db, search)
    if before != LAST_SEQ:
        tests += " AND (time, seq) < ((SELECT time FROM steps WHERE seq = :before), :before)"
    query = f"SELECT seq, alarm FROM steps WHERE {tests} ORDER BY time DESC, seq DESC LIMIT :most"
    rows = db.execute(query, given | {"before": before, "most": most})
    return [(seq, decode_alarm(alarm)) for seq, alarm in rows]


def count_steps(db: sqlite3.Connection, search: Search) -> list[Tally]:
    tests, given = _where(db, search)
    columns = "station, rule, level"
    query = f"SELECT {columns}, count(*), min(time), max(time) FROM steps WHERE {tests}"
    return [Tally(*row) for row in db.execute(f"{query} GROUP BY {columns}", given)]


def _where(db: sqlite3.Connection, search: Search) -> tuple[str, dict[str, object]]:
    db.create_function("folded", 1, str.casefold)  # SQLite's own knows only ASCII
    db.create_function("is_in_chinese", 2, _is_in_chinese)
    given = search._asdict()
    tests = (test for key, test in _TESTS.items() if given[key] is not None)
    return " AND ".join(tests) or "1", given


def _is_in_chinese(text: str, message: str) -> bool:
    """With their numbers alike, a record's messages are few, so each is worded only once."""
    return not text.isascii() and _NUMBER.sub("0", text) in worded(_NUMBER.sub("0", message), "zh")
