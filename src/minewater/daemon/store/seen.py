"""What feeds have already passed on, so that a file or answer that is read again adds nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from minewater.core.quantities import Value
from minewater.core.readings import Reading

Place = tuple[str, bool, float]  # a station, whether it is a forecast, and a time
Values = dict[str, list[Value]]  # each quantity's, in the order of the rows

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Values).decode


class Seen:
    """`note` and `save_file_cursor` join the transaction that stores the readings."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def unseen(self, readings: Sequence[Reading], amends: bool = True) -> list[Reading]:
        """Those that are new, or that amend what was passed on.

        Rows of one station and time go together or not at all, since any may be the breach.
        """
        fresh = {}
        for place, values in _merged(readings).items():
            seen = self._seen(place)
            fresh[place] = {
                n for n, v in values.items() if n not in seen or (amends and seen[n] != v)
            }
        return [
            reading if amends else replace(reading, values=_only(reading.values, names))
            for reading in readings
            if (names := fresh[_place(reading)]) and (amends or names & reading.values.keys())
        ]

    def note(self, readings: Sequence[Reading], expires: float) -> None:
        rows = [
            (*place, _encode(self._seen(place) | values), expires)
            for place, values in _merged(readings).items()
        ]
        self._db.executemany("REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", rows)

    def _seen(self, place: Place) -> Values:
        query = "SELECT passed_on FROM seen WHERE station = ? AND forecast = ? AND time = ?"
        row = self._db.execute(query, place).fetchone()
        return _decode(row[0]) if row else {}

    def file_cursors(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT path, mark FROM files"))

    def save_file_cursor(self, path: str, cursor: bytes) -> None:
        self._db.execute("REPLACE INTO files VALUES (?, ?)", (path, cursor))

    def prune(self, now: float, paths: Sequence[str]) -> None:
        with self._db as db:
            db.execute("DELETE FROM seen WHERE expires < ?", (now,))
            db.executemany("DELETE FROM files WHERE path = ?", ((path,) for path in paths))


def _place(reading: Reading) -> Place:
    return reading.station, reading.forecast, reading.time


def _merged(readings: Sequence[Reading]) -> dict[Place, Values]:
    merged: dict[Place, Values] = defaultdict(dict)
    for reading in readings:
        for name, value in reading.values.items():
            merged[_place(reading)].setdefault(name, []).append(value)
    return merged


def _only(values: dict[str, Value], names: set[str]) -> dict[str, Value]:
    return {name: value for name, value in values.items() if name in names}
