"""An alarm's values for the page: the one that raised it, the worst, and the one now."""

from functools import cache
from typing import Any

from msgspec.structs import replace

from minewater.core.events import Alarm, Cause
from minewater.core.quantities import Value, is_share, is_signal
from minewater.core.series.display import Display
from minewater.core.words import series_name
from minewater.daemon.overview import Overview
from minewater.processors.alarms.wording import SWITCHES, explain
from minewater.processors.alarms.worst import is_alike, worst_like
from minewater.site.built_in import BUILT_IN

# A built-in rule's signal is a verdict, not a value. For these, the flow is what people follow.
ON_FLOW = ("surge", "unexplained-flow")
FLOW = "flow_m3s"

_BUILT_IN = {rule.id for rule in BUILT_IN}


def as_raised(alarm: Alarm) -> Alarm:
    """A cleared alarm, with the time, words and values of its raise."""
    if not (onset := alarm.onset):
        return alarm
    value = onset.causes[0].value if onset.causes else None
    facts = {"time": onset.time, "message": onset.message, "causes": onset.causes, "value": value}
    return replace(alarm, state="raised", **facts)


def figures(alarm: Alarm, overview: Overview, language: str) -> list[dict[str, Any]]:
    """One for each series that has held the alarm."""
    if alarm.rule in ON_FLOW:
        return [{"label": series_name(FLOW, language), "unit": overview.site.display(FLOW).unit}]
    return [
        {
            "label": series_name(cause.signal, language),
            "station": cause.station,
            "unit": cause.display.unit,
            "side": cause.side,
            "limit": _limit(cause),
            "raised": _figure(cause) if cause in alarm.causes else None,
            "worst": _figure(worst_like(alarm, cause) or cause),
        }
        for cause in _series(alarm)
    ]


def say_it_all(alarm: Alarm) -> bool:
    """Whether the figures leave its message nothing to add."""
    plain = all(cause.kind == "value" and not cause.doubt for cause in alarm.causes)
    all_shown = bool(alarm.causes) and all(cause in _series(alarm) for cause in alarm.causes)
    return all_shown and plain and alarm.message == explain(alarm.causes, True)


def latest(alarms: list[Alarm], overview: Overview) -> dict[str, list[dict[str, Any] | None]]:
    """The values now, in the order of `figures`, by the alarm's id."""

    @cache
    def values_at(station: str) -> dict[str, tuple[float, Value]]:
        state = overview.state(station)
        return {**state.measured, **state.signals}

    def now(
        station: str, signal: str, shown: Display, limit: float | None
    ) -> dict[str, Any] | None:
        if not (found := values_at(station).get(signal)):
            return None
        text = shown.text(found[1], limit, 3 * is_signal(signal))
        return {"text": _as_percent(signal, text), "at": found[0]}

    flow = overview.site.display(FLOW)
    return {
        alarm.id: [now(alarm.station, FLOW, flow, None)]
        if alarm.rule in ON_FLOW
        else [now(c.station or alarm.station, c.signal, c.display, c.limit) for c in _series(alarm)]
        for alarm in alarms
    }


def _series(alarm: Alarm) -> list[Cause]:
    """Those that raised it, and any other of a group that has breached since, but no switch."""
    if alarm.rule in _BUILT_IN or alarm.state in ("cleared", "returned"):
        return []
    later = (own for own in alarm.worst if not any(is_alike(own, c) for c in alarm.causes))
    return [cause for cause in (*alarm.causes, *later) if cause.signal not in SWITCHES]


def _figure(cause: Cause) -> dict[str, Any]:
    return {"text": _as_percent(cause.signal, cause.shown), "at": cause.time}


def _limit(cause: Cause) -> str:
    """Empty unless it is the value itself that is held against the limit."""
    plain = cause.kind == "value" and not cause.span_s
    return _as_percent(cause.signal, f"{cause.shown_limit:.7g}") if plain else ""


def _as_percent(signal: str, text: str) -> str:
    return f"{100 * float(text):.6g}%" if is_share(signal) else text
