"""The part of a station's state that every reading changes, packed for compiled code.

Each bytearray is a table of records, which the stage that owns it defines. While a batch is
applied, the tables of all its stations lie end to end in one array: see `frame.py`.
This is a stored format, records and all.
"""

from math import inf, nan
from struct import iter_unpack
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.batch import Panel, as_value
from minewater.core.quantities import Value

Records: TypeAlias = Any  # an array of records, or one of them
Ints: TypeAlias = NDArray[np.int64]


def blank(fields: list[Any], **values: float) -> Records:
    """One record as it is before any reading: zero, but for these fields."""
    record = np.zeros(1, np.dtype(fields, align=True))
    for name, value in values.items():
        record[name] = value
    return record


def floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


LATEST = blank([*floats("time", "value"), ("bound", "i8")], time=-inf, value=nan)

KEEP_GAPS = 10
UNHEARD, TOGETHER, APART = range(3)  # a quantity comes in all of its station's readings, or not
# When a station or a quantity has been heard. Only `newest` and its gaps are event times.
CADENCE = blank(
    [
        *floats("heard_at", "newest", "watched_since"),
        ("restarted_at", "f8"),  # the first start since it was last heard
        ("reading_gaps_s", "f8", KEEP_GAPS),  # the newest last, after any zeros
        ("delivery_gaps_s", "f8", KEEP_GAPS),
        ("comes", "i8"),
    ],
    **dict.fromkeys(("heard_at", "newest", "watched_since", "restarted_at"), nan),
)


class Tracks(Struct, omit_defaults=True, gc=False):
    names: Panel = ()  # the quantities that the station has sent. A name's place here is its slot
    latest: bytearray = bytearray()  # this and the next three have a record for each slot
    pace: bytearray = bytearray()
    quality: bytearray = bytearray()
    change: bytearray = bytearray()
    cadence: bytearray = bytearray()  # the station's own, and then one for each slot
    samples: bytearray = bytearray()
    tracers: bytearray = bytearray()  # a LATEST for each slot, if the source model reads any
    water: bytearray = bytearray()  # intrusion's
    surge: bytearray = bytearray()
    storage: bytearray = bytearray()
    storage_trends: bytearray = bytearray()  # from its level, and from its meter
    signal_names: Panel = ()
    signals: bytearray = bytearray()  # a LATEST for each of those names
    source_note: str = ""
    change_note: str = ""
    storage_note: str = ""
    ruled: Panel = ()  # the series that rules judge
    judged_at: bytearray = bytearray()  # a time for each of those: see `uneventful.py`

    def table(self, field: str, empty: Records, count: int = 0) -> Records:
        """A table's records, in place. With a count, blank ones are added to reach it."""
        if (missing := count - len(getattr(self, field)) // empty.itemsize) > 0:
            setattr(self, field, getattr(self, field) + empty.tobytes() * missing)
        return np.frombuffer(getattr(self, field), empty.dtype)


def by_name(names: Panel, table: bytearray) -> dict[str, tuple[float, Value]]:
    """The time and value in each LATEST that has one."""
    return {
        name: (time, as_value(value, bound) if bound else value)
        for name, (time, value, bound) in zip(names, iter_unpack("ddq", table), strict=False)
        if value == value
    }


def rearranged(table: bytearray, empty: Records, old: Panel, new: Panel) -> bytearray:
    """A table for other names. Each keeps its record, if it had one."""
    size = empty.itemsize
    kept = {name: table[size * slot : size * (slot + 1)] for slot, name in enumerate(old)}
    return bytearray().join(kept.get(name) or empty.tobytes() for name in new)
