"""What the page asks several times a second: is the mine watched, and what stands."""

import hashlib
from typing import Any, NamedTuple

import msgspec

from minewater.core.events import LEVELS, Alarm
from minewater.core.quantities import THIN
from minewater.core.times import format_duration
from minewater.daemon.overview import Overview, likeliest
from minewater.daemon.sinks import chinese
from minewater.daemon.web.replies import Host
from minewater.processors.alarms.annunciator import shelved_until
from minewater.processors.alarms.backfill import FOUND
from minewater.processors.alarms.commands import why_resettable
from minewater.processors.state import StationState

BEHIND_S = 15.0

# The engine's message for these says only that a signal is 1, or 0.
PLAIN_ENGLISH = {
    "intrusion": "Other water is mixing in",
    "unknown-water": "The water is like no known source",
    "freshet": "The spring melt has begun",
    "weather-gap": "Too much weather data is missing",
}


class Fault(NamedTuple):
    blinding: bool  # whether a bad reading might now raise no alarm
    text: str


def faults(host: Host) -> list[Fault]:
    status = host.daemon.status()
    blinding = [status.fault, status.alarms.get("stalled")]
    if status.lag_s > BEHIND_S:
        blinding.append(f"readings have waited {format_duration(status.lag_s)} to be judged")
    lesser = [host.reload_fault, *host.daemon.warnings()]
    if status.alarms.get("stalled", "") is None:
        lesser.append("not every Kafka worker has been heard from yet")
    return [
        Fault(texts is blinding, text)
        for texts in (blinding, lesser)
        for text in dict.fromkeys(texts)
        if text
    ]


def digest(document: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(document), digest_size=8).hexdigest()


def alarms_version(overview: Overview, troubled: dict[str, StationState], language: str) -> str:
    """Changes whenever `alarms` or the shelves would, and costs far less."""
    facts = [
        (s.standing, s.handling, s.unacknowledged, s.shelves, _intruder(s))
        for s in troubled.values()
    ]
    resettable = [
        why_resettable(name, state, alarm, overview.rulebook)
        for name, state in troubled.items()
        for alarm in state.standing.values()
    ]
    return digest([language, facts, resettable])


def alarms(
    overview: Overview, troubled: dict[str, StationState], language: str
) -> list[dict[str, Any]]:
    """Worst first. Within a level, those that nobody has seen come first, and then the newest."""
    listed = [
        overview.alarm(alarm, state)
        | worded(alarm, language)
        | {"at": alarm.time, "intruder": _intruder(state) if alarm.rule == "intrusion" else ""}
        | {"own_shelf": alarm.key in state.shelves and bool(shelved_until(state, alarm))}
        for state in troubled.values()
        for alarm in (*state.standing.values(), *state.unacknowledged.values())
    ]
    return sorted(listed, key=_claim_on_attention)


def worded(alarm: Alarm, language: str) -> dict[str, str]:
    title, why, action = alarm.rule, alarm.message, alarm.action
    if language == "zh":
        title, why, action = chinese.rule_name(title), chinese.why(alarm), chinese.action(alarm)
    if alarm.rule in PLAIN_ENGLISH and alarm.causes and not alarm.message.startswith(FOUND):
        meaning = (
            chinese.RULES[alarm.rule].meaning if language == "zh" else PLAIN_ENGLISH[alarm.rule]
        )
        why = meaning if alarm.value else ""
    return {"title": title, "why": why, "action": action}


def _intruder(state: StationState) -> str:
    named = "intrusion" in state.standing and THIN not in state.signals
    named = named and not state.signals.get("source.unknown", (0, 0))[1]
    return likeliest(state, "intruder") if named else ""


def _claim_on_attention(alarm: dict[str, Any]) -> tuple[object, ...]:
    status, level = alarm["status"], LEVELS.index(alarm["level"])
    aside = status == "cleared-unacknowledged", status == "shelved"
    return *aside, -level, status == "acknowledged", -alarm["at"], alarm["station"]
