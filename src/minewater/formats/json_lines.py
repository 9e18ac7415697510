"""A batch as JSON, as each event's `to_json` gives it but quick enough for millions."""

from collections.abc import Iterator
from datetime import tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct, defstruct, json
from numpy.typing import NDArray

from minewater.core.batch import FORECAST, SIGNALS, UNDATED, WHOLE_DAY, Batch, Panel
from minewater.core.times import format_time, local_time

# Since 1982, every zone's offset is a whole number of these, and changes only between two.
STEP_S, REGULAR_FROM = 900, 4e8
FEWEST_ALIKE = 8  # rows of one panel that repay making a type for them
_MINUTES_AND_SECONDS = [f"{second // 60:02}:{second % 60:02}" for second in range(3600)]


class _Reading(Struct, gc=False, omit_defaults=True):
    station: str
    time: str
    values: Struct
    units: dict[str, str] | None = None


class _Signals(Struct, gc=False, omit_defaults=True, tag="signals"):
    station: str
    time: str
    values: Struct
    note: str = ""


def json_lines(batch: Batch[Any], zone: tzinfo, readings: bool = True) -> bytes:
    return json.Encoder().encode_lines(json_records(batch, zone, readings))


def json_records(batch: Batch[Any], zone: tzinfo, readings: bool = True) -> list[Any]:
    """For msgspec to encode. Without `readings`, only the other events."""
    rows, records = batch.rows, np.full(len(batch.rows), None)
    is_signals = rows["marks"] & SIGNALS > 0
    wanted = is_signals | readings
    plain = wanted & (rows["marks"] & (WHOLE_DAY | FORECAST | UNDATED) == 0)
    plain &= np.array([not (own.sample_id or own.reported) for own in batch.extras])[rows["extra"]]
    plain &= np.array(['"' not in "".join(own) for own in batch.panels], bool)[rows["panel"]]
    marked = np.flatnonzero(batch.bounds | batch.flags)
    plain[np.searchsorted(batch.starts, marked, "right") - 1] = False
    kinds = 2 * rows["panel"] + is_signals
    counts = np.bincount(kinds[plain], minlength=2 * len(batch.panels))
    plain &= counts[kinds] >= FEWEST_ALIKE

    stations = np.array(batch.stations, object)
    units = np.array([own.units for own in batch.extras], object)
    notes = np.array([own.note for own in batch.extras], object)
    for kind in np.flatnonzero(counts >= FEWEST_ALIKE).tolist():
        own, panel = np.flatnonzero(plain & (kinds == kind)), batch.panels[kind // 2]
        columns = (batch.values[batch.starts[own] + n].data for n in range(len(panel)))
        made = map(
            _Signals if kind % 2 else _Reading,
            stations[rows["station"][own]].tolist(),
            format_times(rows["time"][own], zone),
            map(_values_type(panel), *columns) if panel else [{}] * len(own),
            (notes if kind % 2 else units)[rows["extra"][own]].tolist(),
        )
        records[own] = np.fromiter(made, object, len(own))
    if (rest := wanted & ~plain).any():
        records[rest] = [event.to_json(zone) for event in batch.take(rest)]
    if batch.others:
        places = [before for before, _ in batch.others]
        records = np.insert(records, places, [event.to_json(zone) for _, event in batch.others])
        wanted = np.insert(wanted, places, True)
    return list(records[wanted].tolist())


@lru_cache(maxsize=1024)
def _values_type(panel: Panel) -> Any:
    """A struct is made and encoded in a third of a dict's time."""
    names = {f"value_{number}": name for number, name in enumerate(panel)}
    return defstruct("Values", list(names), rename=names, gc=False)


def format_times(times: NDArray[np.float64], zone: tzinfo) -> list[str]:
    distinct, which = np.unique(times, return_inverse=True)
    return list(np.fromiter(_stamps(distinct, zone), object, len(distinct))[which].tolist())


def _stamps(times: NDArray[np.float64], zone: tzinfo) -> Iterator[str]:
    start = end = 0.0
    hour, second, offset = "", 0, ""
    for time in times.tolist():
        if time % 1 or time < REGULAR_FROM:
            yield format_time(time, zone)
            continue
        if not start <= time < end:
            start = time - time % STEP_S
            end, hour, second, offset = _step(start, zone)
        yield f"{hour}{_MINUTES_AND_SECONDS[second + int(time - start)]}{offset}"


@lru_cache(maxsize=1024)
def _step(start: float, zone: tzinfo) -> tuple[float, str, int, str]:
    """Until when the hour and the offset hold, and the parts of the stamp at `start`."""
    moment = local_time(start, zone)
    stamp, second = moment.isoformat(), moment.minute * 60
    end = start + 3600 - second
    steady = local_time(end - 1, zone).utcoffset() == moment.utcoffset()
    return end if steady else start + STEP_S, stamp[:14], second, stamp[19:]
