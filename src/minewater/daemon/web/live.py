"""What the page asks several times a second: is the mine watched, and what stands."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from minewater.core.events import LEVELS, Alarm
from minewater.core.quantities import RARE, THIN, is_signal
from minewater.core.times import format_duration
from minewater.core.words import rule_name, say, term
from minewater.core.words import worded as in_language
from minewater.daemon.overview import Overview, likeliest
from minewater.daemon.web import figures
from minewater.daemon.web.replies import Host
from minewater.processors.alarms.annunciator import covering_shelf
from minewater.processors.alarms.commands import why_resettable
from minewater.processors.alarms.wording import SWITCHES, explain
from minewater.processors.state import Handling, StationState
from minewater.site.built_in import DRAW_DOWN, LIMIT, LIMIT_NEAR, OVERFLOW

BEHIND_S = 15.0
STATES = {*SWITCHES} - {"surge", "change", RARE}  # the words for these three have figures in them
CRITICAL = LEVELS.index("critical")
KEPT_UP_TO_DATE = (OVERFLOW, DRAW_DOWN, LIMIT, LIMIT_NEAR)  # their stages keep rewording them


class Fault(NamedTuple):
    blinding: bool  # whether a bad reading might now raise no alarm
    text: str


def faults(host: Host, language: str = "en") -> list[Fault]:
    status = host.daemon.status()
    blinding = [status.fault, status.alarms.get("stalled")]
    if status.lag_s > BEHIND_S:
        blinding.append(say("behind", span=format_duration(status.lag_s)))
    lesser = [host.reload_fault, *host.daemon.warnings(), host.daemon.access.people.fault]
    if status.alarms.get("stalled", "") is None:
        lesser.append(say("workers-unheard"))
    return [
        Fault(texts is blinding, in_language(text, language))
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


def shelves(overview: Overview, language: str) -> list[dict[str, Any]]:
    return [own | {"title": rule_name(own["rule"], language)} for own in overview.shelves()]


def described(alarm: Alarm, overview: Overview, language: str) -> dict[str, Any]:
    """`dated` marks words that were true at the raise, and may not be now."""
    has_values = any(cause.signal not in STATES for cause in alarm.causes)
    dated = has_values and alarm.rule not in KEPT_UP_TO_DATE
    return {
        **worded(alarm, language),
        "dated": dated and alarm.state not in ("cleared", "returned"),
        "figures": figures.figures(figures.as_raised(alarm), overview, language),
        "figures_suffice": figures.say_it_all(alarm),
    }


def worded(alarm: Alarm, language: str) -> dict[str, str]:
    return {
        "title": rule_name(alarm.rule, language),
        "why": in_language(_plain_message(alarm), language),
        "action": term(alarm.action, language),
    }


def _plain_message(alarm: Alarm) -> str:
    """Earlier releases stored a signal by its name, as in "source.intrusion is 1, above 0.5"."""
    message = alarm.message
    for cause in alarm.causes:
        raw = rf"(?<![\w.]){re.escape(cause.signal)} is [-+.\de]+(, (above|below) [-+.\de]+)?"
        if cause.kind == "value" and is_signal(cause.signal) and (found := re.search(raw, message)):
            plain = explain([replace(cause, doubt=None)], raised=bool(found[1]))
            message = message.replace(found[0], plain)
    return message


def _intruder(state: StationState) -> str:
    named = "intrusion" in state.standing and THIN not in state.signals
    named = named and not state.signals.get("source.unknown", (0, 0))[1]
    return likeliest(state, "intruder") if named else ""


def _claim_on_attention(alarm: dict[str, Any]) -> tuple[object, ...]:
    status, level = alarm["status"], LEVELS.index(alarm["level"])
    waits = status == "unacknowledged" or (status == "cleared-unacknowledged" and level == CRITICAL)
    rank = 0 if waits else ("acknowledged", "cleared-unacknowledged", "shelved").index(status) + 1
    return rank, -level, status != "unacknowledged", -alarm["at"], alarm["station"]
