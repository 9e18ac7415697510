"""Readings as JSON Lines, as `Reading.to_json` gives them but quick enough for millions."""

from datetime import tzinfo
from functools import lru_cache

from msgspec import Struct, json

from minewater.core.quantities import Value
from minewater.core.readings import Reading
from minewater.core.times import local_time

# Every zone's offset is a whole number of these, and changes only between two.
STEP_S = 900
_MINUTES_AND_SECONDS = [f"{second // 60:02}:{second % 60:02}" for second in range(3600)]


class _Record(Struct, gc=False, omit_defaults=True):
    station: str
    time: str
    values: dict[str, Value]
    units: dict[str, str] | None = None


def json_lines(readings: list[Reading], zone: tzinfo) -> bytes:
    records: list[object] = []
    start = end = 0.0
    hour, second, offset = "", 0, ""
    for reading in readings:
        time = reading.time
        if not start <= time < end:
            start = time - time % STEP_S
            end, hour, second, offset = _step(start, zone)
        detailed = reading.whole_day or reading.forecast or reading.sample_id or reading.reported
        if detailed or time % 1 or time < 4e8:  # odd offsets till 1982
            records.append(reading.to_json(zone))
        else:
            stamp = f"{hour}{_MINUTES_AND_SECONDS[second + int(time - start)]}{offset}"
            records.append(_Record(reading.station, stamp, reading.values, reading.units))
    return json.Encoder().encode_lines(records)


@lru_cache(maxsize=64)
def _step(start: float, zone: tzinfo) -> tuple[float, str, int, str]:
    """Until when the hour and the offset hold, and the parts of the stamp at `start`."""
    moment = local_time(start, zone)
    stamp, second = moment.isoformat(), moment.minute * 60
    end = start + 3600 - second
    steady = local_time(end - 1, zone).utcoffset() == moment.utcoffset()
    return end if steady else start + STEP_S, stamp[:14], second, stamp[19:]
