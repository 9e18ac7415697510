"""One reading, and the refusal of one."""

from datetime import tzinfo
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from minewater.core.quantities import Value
from minewater.core.times import (
    DAY_S,
    MINUTE_S,
    format_day,
    format_duration,
    format_time,
    site_day,
)
from minewater.core.words import say

CLOCK_SKEW_S = 5 * MINUTE_S
BELIEVED_AHEAD_S = 30.0
FORECAST_HORIZON_S = 366 * DAY_S
ENSEMBLE_OF = "temp_mean_c", "precip_mm"

Cause: TypeAlias = Literal["format", "station", "time", "future", "value", "size", "internal"]


class Reported(Struct, frozen=True):
    """A lab's result as it wrote it."""

    result: Annotated[str, Meta(max_length=200)]
    unit: Annotated[str, Meta(max_length=200)] = ""


class Details(Struct):
    """What a record may say besides its station, time and values."""

    sample_id: Annotated[str, Meta(max_length=200)] = ""
    units: dict[str, Annotated[str, Meta(max_length=200)]] = {}
    reported: dict[str, Reported] = {}


class Reading(Struct, tag="reading", omit_defaults=True):
    station: str
    time: float
    values: dict[str, Value]
    received: float = 0.0
    whole_day: bool = False  # `time` is then the start of that day at the site
    forecast: bool = False
    history: bool = False  # sent with --history
    trimmed: bool = False  # some of its values were rejected
    retained: bool = False  # by an MQTT broker, which gives it again at each connection
    retried: bool = False  # it was refused as too early, and rules judged it then
    undated: bool = False  # it was retained with no time, so `time` is only when it arrived
    # QARTOD: quantity → check → 3 for suspect or 4 for fail. What passed is left out.
    flags: dict[str, dict[str, int]] = {}
    # These are None when empty, since a million empty dicts take time to make.
    units: dict[str, str] | None = None  # of values outside the registry, where they were stated
    reported: dict[str, Reported] | None = None
    sample_id: str = ""
    issued: float | None = None  # of a forecast
    ensemble: dict[str, list[float]] | None = None  # a forecast's members, for some of its values

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        when = (
            format_day(site_day(self.time, zone))
            if self.whole_day
            else format_time(self.time, zone)
        )
        record: dict[str, Any] = {"station": self.station, "time": when, "values": self.values}
        if self.flags:
            record["flags"] = self.flags
        if self.units or self.reported or self.sample_id or self.undated:
            extras = {key: getattr(self, key) for key in ("undated", *Details.__struct_fields__)}
            record |= msgspec.to_builtins({key: own for key, own in extras.items() if own})
        if self.issued:
            record["issued"] = format_time(self.issued, zone)
        if self.ensemble:
            record["ensemble"] = self.ensemble
        return record | {"forecast": True} if self.forecast else record


class Rejected(Struct, tag="rejected", omit_defaults=True):
    """Input that was not kept. It is an input too, because a run of them is an alarm."""

    cause: Cause
    reason: str
    station: str | None = None  # only ever a station of the site
    received: float = 0.0
    quantities: tuple[str, ...] = ()  # those whose values were lost with it
    time: float | None = None  # of the reading
    # What a reading from the future said. It is not kept, but rules still judge it.
    values: dict[str, Value] = {}
    history: bool = False

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        record: dict[str, Any] = {"type": "rejected", "reason": self.reason, "cause": self.cause}
        if self.time is not None and self.values:
            record["refused"] = {"time": format_time(self.time, zone), "values": self.values}
        return record | {"station": self.station} if self.station else record


def believed(time: float, received: float) -> float:
    """How far a reading may move its station's time: one fast stamp must not make others late."""
    return time if time <= received else min(time, received + BELIEVED_AHEAD_S)


def too_early(reading: Reading, now: float, stamp: str) -> Rejected | None:
    """The refusal of a reading that is stamped too far ahead of its arrival."""
    ahead_s = reading.time - now
    if ahead_s <= (FORECAST_HORIZON_S if reading.forecast else CLOCK_SKEW_S):
        return None
    reason = say("time-ahead", stamp=stamp, span=format_duration(ahead_s))
    refusal = Rejected("future", reason, reading.station, now)
    if not reading.forecast:
        refusal.quantities, refusal.history = tuple(reading.values), reading.history
        refusal.time, refusal.values = reading.time, reading.values
    return refusal
