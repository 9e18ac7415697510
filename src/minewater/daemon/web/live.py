"""What the page asks several times a second: is the mine watched, and what stands."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from minewater.core.events import LEVELS, Alarm
from minewater.core.quantities import THIN
from minewater.core.times import format_duration
from minewater.daemon.overview import Overview, likeliest
from minewater.daemon.sinks import chinese
from minewater.daemon.web import figures
from minewater.daemon.web.replies import Host
from minewater.processors.alarms.annunciator import covering_shelf
from minewater.processors.alarms.backfill import FOUND
from minewater.processors.alarms.commands import why_resettable
from minewater.processors.state import Handling, StationState

BEHIND_S = 15.0
CRITICAL = LEVELS.index("critical")
KEPT_UP_TO_DATE = ("overflow", "limit")  # their stages word them again with each reading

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
    lesser = [host.reload_fault, *host.daemon.warnings(), host.daemon.access.people.fault]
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


def listed(troubled: dict[str, StationState]) -> Iterator[tuple[Alarm, StationState]]:
    for state in troubled.values():
        for alarm in (*state.standing.values(), *state.unacknowledged.values()):
            yield alarm, state


def alarms(
    overview: Overview, troubled: dict[str, StationState], language: str
) -> list[dict[str, Any]]:
    """Those that wait for someone come first. Then the worst, and then the newest."""
    rows = [_row(overview, alarm, state, language) for alarm, state in listed(troubled)]
    return sorted(rows, key=_claim_on_attention)


def _row(overview: Overview, alarm: Alarm, state: StationState, language: str) -> dict[str, Any]:
    raised, shelf = figures.as_raised(alarm), covering_shelf(state, alarm)
    own = {
        "at": raised.time,
        "gone_at": alarm.time if alarm.state == "cleared" else alarm.returned_at,
        "intruder": _intruder(state) if alarm.rule == "intrusion" else "",
        "acknowledged_note": state.handling.get(alarm.key, Handling()).acknowledged_note,
        "shelf": shelf and {"by": shelf.by, "note": shelf.note},
        "own_shelf": alarm.key in state.shelves and bool(shelf),
    }
    return overview.alarm(alarm, state) | described(raised, overview, language) | own


def described(alarm: Alarm, overview: Overview, language: str) -> dict[str, Any]:
    """`dated` marks words that were true at the raise, and may not be now."""
    words = worded(alarm, language)
    dated = alarm.causes and alarm.rule not in (*PLAIN_ENGLISH, *KEPT_UP_TO_DATE)
    return {
        **words,
        "dated": bool(dated) and alarm.state not in ("cleared", "returned"),
        "figures": figures.figures(alarm, overview),
        "figures_suffice": figures.say_it_all(alarm),
    }


def title_of(rule_id: str, language: str) -> str:
    return chinese.rule_name(rule_id) if language == "zh" else rule_id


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
    waits = status == "unacknowledged" or (status == "cleared-unacknowledged" and level == CRITICAL)
    rank = 0 if waits else ("acknowledged", "cleared-unacknowledged", "shelved").index(status) + 1
    return rank, -level, status != "unacknowledged", -alarm["at"], alarm["station"]
