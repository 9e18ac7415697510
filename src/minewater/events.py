"""What the engine says. Events are stored in this form, so a change here needs a migration."""

import hashlib
import json
from datetime import tzinfo
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from minewater.quantities import Value, format_value
from minewater.readings import Reading, Rejected
from minewater.times import format_time

Level: TypeAlias = Literal["advisory", "warning", "critical"]
AlarmState: TypeAlias = Literal["raised", "cleared"]
LEVELS: tuple[Level, ...] = ("advisory", "warning", "critical")

# Alarms about the daemon, or about input that names no known station, stand here.
SITE_STATION = "(site)"


class Signals(Struct, tag="signals", omit_defaults=True):
    station: str
    time: float
    values: dict[str, float]
    note: str = ""  # what the model lacked, in words

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        record = {
            "type": "signals",
            "station": self.station,
            "time": format_time(self.time, zone),
            "values": self.values,
        }
        return record | {"note": self.note} if self.note else record


class Alarm(Struct, tag="alarm", omit_defaults=True):
    """One transition of one rule at one station."""

    id: str
    site: str
    station: str
    rule: str
    state: AlarmState
    level: Level
    time: float
    message: str
    action: str = ""
    signal: str | None = None
    value: Value | None = None

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return {"type": "alarm", **fields, "time": format_time(self.time, zone)}


# A Reading is an event once it has been applied: it is what the journal and InfluxDB keep.
Event: TypeAlias = Reading | Signals | Alarm | Rejected


def alarm_id(site: str, station: str, rule: str, state: AlarmState, time: float) -> str:
    """The same transition has the same id on any machine, after any restart."""
    key = json.dumps([site, station, rule, state, round(time * 1e6)])
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def describe(event: Event, zone: tzinfo) -> str:
    """One line for people."""
    if isinstance(event, Rejected):
        return f"rejected: {event.reason}"
    if isinstance(event, Alarm):
        what = f"{event.level.upper()} {event.rule} {event.state}: {event.message}"
    else:
        remark = event.note if isinstance(event, Signals) else "forecast" * event.forecast
        what = "  ".join(f"{name}={format_value(value)}" for name, value in event.values.items())
        what += f"  ({remark})" if remark else ""
    return f"{event.to_json(zone)['time']}  {event.station}  {what}"
