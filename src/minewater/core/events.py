"""What the engine says. Events are stored in this form, so a change here needs a migration."""

import hashlib
import json
from datetime import tzinfo
from typing import Any, Literal, TypeAlias

from msgspec import Struct, msgpack
from msgspec.structs import asdict, replace

from minewater.core.quantities import Value, format_value, is_signal
from minewater.core.readings import Reading, Rejected
from minewater.core.series.display import Display, display
from minewater.core.times import format_time
from minewater.core.words import coded

Level: TypeAlias = Literal["advisory", "warning", "critical"]
AlarmState: TypeAlias = Literal[
    "raised",
    "cleared",  # it no longer stands
    "returned",  # its condition has gone, but it is latched and stands until it is reset
    "recurred",  # it was standing, and there is news: it needs acknowledging again
    "worsened",  # the same, at a higher level
    "escalated",  # nobody acknowledged it, so it has gone to the next role
    "acknowledged",
    "shelved",
    "unshelved",  # its shelf, or its station's maintenance, has ended and it still stands
]
# Why a value is not good evidence. `processors/evidence.py` says what follows from each.
Doubt: TypeAlias = Literal[
    "failed",  # outside its sensor's range, implausible, or frozen
    "partial",  # a model's answer from part of a sample, or from days with no weather
    "late",  # older than the newest
    "undated",  # retained by an MQTT broker, with no time of its own
    "fast-clock",  # stamped in the future
    "slow-clock",  # stamped in the past, but new
    "no-forecast",  # a figure for the days ahead, where the weather or its forecast has lapsed
    "usual-weather",  # the same, for days that the site never has a forecast of
]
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


class Cause(Struct, omit_defaults=True):
    """A value that a condition of a rule judged."""

    signal: str
    time: float  # of the reading
    value: Value  # as measured
    side: Literal["above", "below"]
    limit: float
    # What was compared with the limit: the value, its change over `span_s`, its ratio to the
    # baseline of `span_s`, or how many of the last `among` values were past the limit.
    kind: Literal["value", "rate", "ratio", "count"] = "value"
    figure: float | None = None  # that change, ratio or count
    span_s: float | None = None
    among: int | None = None
    doubt: Doubt | None = None
    shown_in: str | None = None  # the unit that people see. `value` and `limit` are in the standard
    station: str | None = None  # where it was measured, if not at the alarm's station

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        record = {name: value for name, value in asdict(self).items() if value is not None}
        return record | {"time": format_time(self.time, zone)}

    @property
    def display(self) -> Display:
        return display(self.signal, self.shown_in or "")

    @property
    def shown(self) -> str:
        """A model's fourth digit means nothing."""
        return self.display.text(self.value, self.limit, digits=3 * is_signal(self.signal))

    @property
    def shown_limit(self) -> float:
        plain = self.kind == "value" or (self.kind == "count" and not self.span_s)
        return self.limit if self.kind == "ratio" else self.display.number(self.limit, not plain)

    @property
    def shown_figure(self) -> float:
        return (
            self.display.number(self.figure or 0, True) if self.kind == "rate" else self.figure or 0
        )


class Onset(Struct, omit_defaults=True):
    """How an alarm was raised."""

    time: float
    message: str
    causes: tuple[Cause, ...] = ()

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        causes = [cause.to_json(zone) for cause in self.causes]
        return {"time": format_time(self.time, zone), "message": self.message, "causes": causes}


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
    unit: str = ""
    causes: tuple[Cause, ...] = ()  # the message's facts, for a rule on signals
    role: str = ""  # who must act now
    earlier_roles: tuple[str, ...] = ()  # who had it before it was escalated
    raised_id: str = ""  # on a later step, the id of the raise
    by: str = ""  # the operator, on a step that one took
    note: str = ""
    until: float | None = None  # the end of a shelf
    rule_version: str = ""
    model_version: str = ""
    serial: str = ""  # tells one observation from the others of its rule and station
    worst: tuple[Cause, ...] = ()  # values since the raise that were worse than its causes
    onset: Onset | None = None  # on a clear, whose own time, message and causes are the end's
    returned_at: float | None = None  # while it stands latched, when its condition went

    @property
    def key(self) -> str:
        """What it stands under at its station. No rule's id has a line break."""
        return f"{self.rule}\n{self.serial}" if self.serial else self.rule

    @property
    def is_observation(self) -> bool:
        """A permit's alarms have serials too, but each of them is about a signal."""
        return bool(self.serial) and not self.signal

    def to_json(self, zone: tzinfo) -> dict[str, Any]:
        record: dict[str, Any] = {"type": "alarm"} | asdict(self)
        del record["serial"], record["returned_at"]
        record["time"], record["phrases"] = format_time(self.time, zone), coded(self.message)
        record["until"] = self.until and format_time(self.until, zone)
        record["causes"] = [cause.to_json(zone) for cause in self.causes]
        record["worst"] = [cause.to_json(zone) for cause in self.worst]
        record["onset"] = self.onset and self.onset.to_json(zone)
        return record


# A Reading is an event once it has been applied: it is what the journal and InfluxDB keep.
Event: TypeAlias = Reading | Signals | Alarm | Rejected

decode_events = msgpack.Decoder(list[Event]).decode
decode_alarm = msgpack.Decoder(Alarm).decode


def alarm_id(site: str, station: str, key: str, state: AlarmState, time: float) -> str:
    """The same transition has the same id on any machine, after any restart."""
    facts = json.dumps([site, station, key, state, round(time * 1e6)])
    return hashlib.sha256(facts.encode()).hexdigest()[:32]


def rule_of(key: str) -> str:
    """The rule's id in the key of an alarm, a shelf or a condition's watch."""
    return key.partition("\n")[0]


def episode(alarm: Alarm) -> str:
    """What all the steps from one raise to its clear share."""
    return alarm.raised_id or alarm.id


def clear_of(raised: Alarm, time: float, message: str) -> Alarm:
    """For an alarm that does not stand in the engine's state."""
    own_id = alarm_id(raised.site, raised.station, raised.key, "cleared", time)
    facts: dict[str, Any] = {"time": time, "message": message, "value": None, "causes": ()}
    return replace(raised, id=own_id, state="cleared", raised_id=raised.id, **facts)


def describe(event: Event, zone: tzinfo) -> str:
    """One line for people."""
    if isinstance(event, Rejected):
        return f"rejected: {event.reason}"
    if isinstance(event, Alarm):
        who = f" by {event.by}" if event.by and event.by not in event.message else ""
        to = f" to {event.role}" if event.state == "escalated" else ""
        what = f"{event.level.upper()} {event.rule} {event.state}{who}{to}: {event.message}"
        what = " ".join(what.split())  # a note may have line breaks
    else:
        remark = event.note if isinstance(event, Signals) else "forecast" * event.forecast
        what = "  ".join(f"{name}={format_value(value)}" for name, value in event.values.items())
        what += f"  ({remark})" if remark else ""
    return f"{event.to_json(zone)['time']}  {event.station}  {what}"
