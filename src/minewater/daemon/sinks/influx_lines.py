"""Writes the record's cells and alarm steps in InfluxDB's line protocol."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from influxdb_client import Point
from numba import njit
from numpy.typing import NDArray

from minewater.core.batch import BOUND_SIGNS, as_value
from minewater.core.events import Alarm
from minewater.core.quantities import as_number
from minewater.daemon.store.cells import Table, changes, codes, numbers, only

_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_WHEN_GIVEN = ("role", "by", "note", "raised_id")
_NUMBER_BYTES = 26  # room for any number, or for a time, with what stands around it


class Lines(NamedTuple):
    text: bytes
    ends: NDArray[np.int64]  # of each line: an alarm's may have line breaks inside it

    def halves(self) -> tuple["Lines", "Lines"]:
        cut = self.ends[(half := len(self.ends) // 2) - 1]
        return Lines(self.text[:cut], self.ends[:half]), Lines(
            self.text[cut:], self.ends[half:] - cut
        )


def alarm_lines(site: str, alarms: Sequence[Alarm]) -> Lines:
    lines = []
    for alarm in alarms:
        tags = {key: getattr(alarm, key) for key in ("station", "rule", "state", "level")}
        fields: dict[str, Any] = {"id": alarm.id, "message": alarm.message, "action": alarm.action}
        fields |= {key: text for key in _WHEN_GIVEN if (text := getattr(alarm, key))}
        fields |= {} if alarm.value is None else {"value": float(as_number(alarm.value))}
        fields |= {"value.reported": alarm.value} if isinstance(alarm.value, str) else {}
        point = {"measurement": "alarms", "tags": tags | {"site": site}, "fields": fields}
        point["time"] = round(alarm.time * 1e6) * 1000  # type: ignore[assignment]
        lines.append(f"{Point.from_dict(point).to_line_protocol()}\n".encode())
    return Lines(b"".join(lines), np.cumsum([len(line) for line in lines]))


def value_lines(site: str, table: Table) -> Lines:
    """Fields are always floats, or types would conflict. A bound's text is in a field beside it."""
    table = only(table, np.isfinite(table["value"].to_numpy()))
    (stations, station), (kinds, kind) = codes(table, "station"), codes(table, "kind")
    (names, series), values = codes(table, "series"), numbers(table, "value")
    firsts = np.flatnonzero(changes(numbers(table, "seq")))
    keys, site = [name.translate(_ESCAPES) for name in names], site.translate(_ESCAPES)
    words = ["", *(f"{key}=" for key in keys), *(f"{one}s,site={site},station=" for one in kinds)]
    words += [f"{name.translate(_ESCAPES)} " for name in stations]
    heads = kind[firsts] + 1 + len(keys), station[firsts] + 1 + len(keys) + len(kinds)

    more = np.zeros(len(values), np.int32)  # the word that follows each value
    if min(table["bound"].null_count, table["flag"].null_count) < len(table):
        (signs, bound), flags, values = codes(table, "bound"), numbers(table, "flag"), values.copy()
        for at in np.flatnonzero((bound >= 0) | (flags > 0)).tolist():
            key, more[at] = keys[series[at]], len(words)
            words.append(f",{key}.flag={flags[at]}" if flags[at] else "")
            if bound[at] >= 0:
                reported = as_value(values[at], BOUND_SIGNS.index(signs[bound[at]]))
                words[-1] += f',{key}.reported="{reported}"'
                values[at] = as_number(reported)

    # Most numbers have six decimals at most, and are quick to write. Arrow writes the others.
    millionths = np.rint(values.clip(-1e9, 1e9) * 1e6)
    is_long = millionths / 1e6 != values
    long = pa.array(values[is_long]).cast(pa.string())
    texts = pa.concat_arrays([pa.array(words), long])
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1)
    number = np.zeros(len(values), np.int32)
    number[is_long] = np.arange(len(words), len(texts))
    sizes = np.diff(offsets)
    room = sum(int(sizes.take(own).sum()) for own in (*heads, series + 1, more))
    text = np.empty(room + _NUMBER_BYTES * (len(values) + len(firsts)), np.uint8)
    cells = series + 1, millionths.astype(np.int64), number, more
    rows = *heads, numbers(table, "time")[firsts], np.append(firsts, len(values))
    ends = _write(text, np.frombuffer(texts.buffers()[2], np.uint8), offsets, *cells, *rows)
    return Lines(text[: ends[-1] if len(ends) else 0].tobytes(), ends)


@njit(cache=True, nogil=True)
def _write(
    out: Any,
    words: Any,
    offsets: Any,
    key: Any,
    millionths: Any,
    number: Any,
    more: Any,
    measurement: Any,
    station: Any,
    time_us: Any,
    starts: Any,
) -> Any:
    """Return where each line ends."""
    ends, at = np.empty(len(time_us), np.int64), 0
    for row in range(len(time_us)):
        at = _word(out, at, words, offsets, measurement[row])
        at = _word(out, at, words, offsets, station[row])
        for cell in range(starts[row], starts[row + 1]):
            at = _word(out, at, words, offsets, key[cell])
            if number[cell]:
                at = _word(out, at, words, offsets, number[cell])
            else:
                at = _decimal(out, at, millionths[cell], 6)
            at = _word(out, at, words, offsets, more[cell])
            out[at] = ord(",")
            at += 1
        out[at - 1] = ord(" ")
        at = _decimal(out, at, time_us[row], 0)
        out[at], out[at + 1], out[at + 2], out[at + 3] = ord("0"), ord("0"), ord("0"), ord("\n")
        ends[row] = at = at + 4
    return ends


@njit(cache=True, nogil=True, inline="always")
def _word(out: Any, at: int, words: Any, offsets: Any, number: int) -> int:
    first, count = np.uint64(offsets[number]), offsets[number + 1] - offsets[number]
    for place in range(np.uint64(count)):  # unsigned, so that no index is tested for its sign
        out[np.uint64(at) + place] = words[first + place]
    return at + count  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, inline="always")
def _decimal(out: Any, at: int, whole: int, decimals: int) -> int:
    """Write whole / 10**decimals, with no zeros at the end of its fraction."""
    if whole < 0:
        out[at], at = ord("-"), at + 1
    left, ten = np.uint64(abs(whole)), np.uint64(10)
    while decimals and left % ten == 0:
        left, decimals = left // ten, decimals - 1
    digits, rest = 1, left // ten
    while rest:
        digits, rest = digits + 1, rest // ten
    end = at + max(digits, decimals + 1) + (decimals > 0)
    for place in range(end - 1, at - 1, -1):
        if decimals and place == end - 1 - decimals:
            out[place] = ord(".")
        else:
            out[place], left = np.uint64(ord("0")) + left % ten, left // ten
    return end
